import hashlib


def total(prices: list[int]) -> int:
    """What a cart costs, in cents."""
    return sum(prices)


def order_number(customer: str) -> str:
    # bandit objects to MD5. The line is older than the change, so it is debt and does not gate.
    return hashlib.md5(customer.encode()).hexdigest()[:8]
