def with_tax(cents: int) -> int:
    return cents * 120 // 100
