import pytest
from scripted_model import BILLING, TICKET
from support import needs_sandbox


@pytest.fixture
def shop(project):
    needs_sandbox()
    return project.write({"billing.py": BILLING, "ticket.md": TICKET})
