from prices import with_tax


def test_a_fifth_is_added() -> None:
    assert with_tax(500) == 600
