import pytest

from shipping.rates import Parcel


@pytest.fixture
def parcel():
    return Parcel(2500, "europe")
