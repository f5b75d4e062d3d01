from shop.cart import order_number, total


def test_total() -> None:
    assert total([250, 100]) == 350


def test_order_numbers_differ() -> None:
    assert order_number("a") != order_number("b")
