import pytest
from support.projects import needs_sandbox
from support.scripted_model import BILLING, TICKET


@pytest.fixture(autouse=True)
def _bytecode(keep_bytecode):
    keep_bytecode("hypothesis")


@pytest.fixture
def shop(project):
    needs_sandbox()
    return project.write({"billing.py": BILLING, "ticket.md": TICKET})
