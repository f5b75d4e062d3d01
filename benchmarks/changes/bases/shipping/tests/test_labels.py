import unittest
from pathlib import Path

from shipping.labels import check_digit, label
from shipping.rates import Parcel


def test_label(parcel):
    expected = (Path(__file__).parent / "golden" / "label.txt").read_text()
    assert label("ada lovelace", parcel) == expected


def test_label_names_the_zone():
    assert "home" in label("bo", Parcel(1, "home"))


class CheckDigits(unittest.TestCase):
    def test_of_one_digit(self):
        self.assertEqual(check_digit("7"), 7)

    def test_wraps_at_eleven(self):
        self.assertEqual(check_digit("1234"), 8)
