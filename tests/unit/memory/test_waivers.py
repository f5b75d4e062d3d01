"""Reading `verel-waivers.toml`."""

from pathlib import Path

import pytest

from pytest_verel.errors import SettingsError
from pytest_verel.memory.waivers import NAME, parse_waivers

GOOD = '[[waiver]]\nfingerprint = "0123456789abcdef"\nreason = "r"\n'


@pytest.mark.parametrize(
    ("rest", "problem"),
    [
        ('[[waiver]]\nfingerprint = "b\n', "5: "),
        ('[[waiver]]\nreason = "r"\n', "4: this waiver needs `fingerprint`"),
        ('[[waiver]]\nfingerprint = "01234567"', "5: a fingerprint has 16 characters"),
        ('[[waiver]]\nreasn = "r"', "5: unknown key 'reasn'. Did you mean"),
        ('expires = "2030-01-01"', "4: `expires` must be a date"),
        ('[[quarantine]]\ntest = "t"\nreason = "r"', "4: this quarantine needs `expires`"),
        ("[quarantine]", r"4: write it as \[\[quarantine\]\]"),
        ("# caf\xe9", "4: this is not UTF-8"),
    ],
)
def test_a_malformed_file_names_its_line(rest, problem):
    with pytest.raises(SettingsError, match=f"^{NAME}:{problem}"):
        parse_waivers(Path(NAME), (GOOD + rest).encode("latin-1"))
