import json
from pathlib import Path

import pytest
from checks import assert_costs

from shipping.rates import Parcel, insured, price

QUOTES = json.loads((Path(__file__).parent / "data" / "quotes.json").read_text())


@pytest.mark.parametrize("quote", QUOTES, ids=lambda quote: quote["zone"])
def test_published_quotes(quote):
    assert price(Parcel(quote["grams"], quote["zone"])) == quote["cents"]


def test_price_of_a_heavy_parcel(parcel):
    assert_costs(price(parcel), 1350)


def test_unknown_zone():
    with pytest.raises(KeyError, match="no such zone"):
        price(Parcel(1, "moon"))


def test_insurance():
    for value, cents in [(0, 200), (50000, 500), (99999, 999)]:
        assert insured(value) == cents
