import pytest

from verel_hooks import api


@pytest.fixture
def memory(folder):
    return api.memory(folder.root)
