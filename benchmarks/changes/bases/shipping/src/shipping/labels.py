"""What is printed on a parcel."""

from shipping.rates import Parcel


def postcode(text: str) -> str:
    """As the sorting machine wants it.

    >>> postcode(" ab1 2cd")
    'AB12CD'
    """
    return text.replace(" ", "").upper()


def label(name: str, parcel: Parcel) -> str:
    return f"{name.title()}\n{parcel.zone} / {parcel.grams} g\n"


def check_digit(number: str) -> int:
    return sum(int(digit) * place for place, digit in enumerate(number, 1)) % 11
