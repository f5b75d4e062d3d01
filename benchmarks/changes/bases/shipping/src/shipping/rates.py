"""What a parcel costs."""

import math
from dataclasses import dataclass

ZONES = {"home": 400, "europe": 900, "world": 1700}


@dataclass(frozen=True)
class Parcel:
    grams: int
    zone: str


def billable_kilos(grams: int) -> int:
    """Every kilo that is begun counts.

    >>> billable_kilos(1001)
    2
    """
    return math.ceil(grams / 1000)


def price(parcel: Parcel) -> int:
    if parcel.zone not in ZONES:
        raise KeyError(f"no such zone: {parcel.zone}")
    return ZONES[parcel.zone] + 150 * billable_kilos(parcel.grams)


def insured(value: int) -> int:
    return max(value // 100, 200)
