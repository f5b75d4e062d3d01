import pytest

from verel_hooks import api


@pytest.fixture(autouse=True)
def _by_words_alone(_own_machine, monkeypatch):
    monkeypatch.setenv("VEREL_MEMORY_EMBEDDINGS", "off")


@pytest.fixture
def memory(folder):
    return api.memory(folder.root)
