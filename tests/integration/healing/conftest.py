import pytest

from pytest_verel.system import environment_digest


@pytest.fixture(autouse=True)
def _no_editable_installs(monkeypatch):
    """Or each `Runner` in this process would list all of this repository, for no test's sake."""
    monkeypatch.setattr(environment_digest, "editable_folders", lambda interpreter: ())
