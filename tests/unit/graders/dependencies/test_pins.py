"""Each way to pin a package is read."""

import pytest

from pytest_verel.graders.dependencies.pins import holds_pins, read_pins

LOCK = '[[package]]\nname = "my-rates"\nversion = "{}"\n'


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements.txt", "My_Rates[fast] == {} ; python_version > '3' \\\n  --hash=sha256:0"),
        ("requirements/dev.in", "my-rates>={},<9  # why"),
        ("dev-constraints.txt", "my.rates~={}"),
        ("requirements.txt", "my-rates @ git+https://example.invalid/rates@v{}"),
        ("requirements.txt", "-e git+https://example.invalid/rates@v{}#egg=my_rates"),
        ("setup.cfg", "[options]\ninstall_requires =\n    my-rates>={}"),
        ("setup.py", 'setup(install_requires=["my-rates=={}"])'),
        ("environment.yml", "dependencies:\n  - my-rates={}"),
        ("pyproject.toml", '[project]\ndependencies = ["my-rates (>={})"]'),
        ("pyproject.toml", '[project.optional-dependencies]\nall = ["my-rates=={}"]'),
        ("pyproject.toml", '[dependency-groups]\ndev = ["my-rates=={}"]'),
        ("pyproject.toml", '[tool.poetry.group.dev.dependencies]\nmy-rates.version = "^{}"'),
        ("pyproject.toml", '[tool.uv.sources]\nmy-rates = {{git = "x", tag = "v{}"}}'),
        ("Pipfile", '[dev-packages]\nmy-rates = "=={}"'),
        ("Pipfile.lock", '{{"default": {{"my-rates": {{"version": "=={}"}}}}}}'),
        *((f"{tool}.lock", LOCK) for tool in ("uv", "poetry", "pdm")),
        ("uv.lock", LOCK.format(1) + 'source = {{git = "https://example.invalid/rates#{}"}}'),
        ("pylock.toml", LOCK.replace("package", "packages")),
    ],
)
def test_another_version_is_another_pin(path, text):
    old, new = (read_pins([(path, text.format(version))]) for version in ("1.0", "2.0"))
    assert holds_pins(path)
    assert {name for name in old | new if old[name] != new[name]} == {"my-rates"}


def test_a_pin_is_the_same_in_any_spelling():
    files = [("requirements.txt", "My_Rates == 1.0.0  # was 0.9"), ("uv.lock", LOCK.format("1.0"))]
    assert read_pins(files) == {"my-rates": {"==1"}}


@pytest.mark.parametrize("text", ["[[", "package = 3", "[[package]]"])
def test_a_damaged_file_pins_nothing(text):
    assert read_pins([("uv.lock", text), ("Pipfile.lock", text)]) == {}
