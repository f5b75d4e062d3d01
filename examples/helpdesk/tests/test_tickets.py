import pytest

from tickets.models import Ticket


@pytest.fixture
def mine(client, django_user_model):
    """A ticket of the user who is logged in."""
    user = django_user_model.objects.create(username="ada")
    client.force_login(user)
    return Ticket.objects.create(reporter=user, subject="No sound")


@pytest.fixture
def theirs(django_user_model):
    user = django_user_model.objects.create(username="bob")
    return Ticket.objects.create(reporter=user, subject="No picture")


def test_users_see_only_their_own_tickets(client, mine, theirs):
    assert client.get("/tickets/").json() == {"tickets": [{"id": mine.id, "subject": "No sound"}]}


def test_a_closed_ticket_leaves_the_list(client, mine):
    assert client.post(f"/tickets/{mine.id}/close/").status_code == 204
    assert client.get("/tickets/").json() == {"tickets": []}


def test_only_the_reporter_closes_a_ticket(client, mine, theirs):
    assert client.post(f"/tickets/{theirs.id}/close/").status_code == 403
