import pytest
from fastapi.testclient import TestClient
from sqlalchemy import StaticPool, create_engine
from sqlalchemy.orm import Session

from parcels.api import app
from parcels.database import open_session
from parcels.models import Base

BOOK = {"recipient": "Ada", "grams": 400}


@pytest.fixture
def client(monkeypatch):
    """A client of the service, on an empty database in memory."""
    engine = create_engine(
        "sqlite://", poolclass=StaticPool, connect_args={"check_same_thread": False}
    )
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        monkeypatch.setitem(app.dependency_overrides, open_session, lambda: session)
        yield TestClient(app)
    engine.dispose()


def test_a_parcel_that_was_sent_can_be_looked_up(client):
    assert client.post("/parcels", json=BOOK).status_code == 201
    assert client.get("/parcels/1").json() == {"id": 1, **BOOK}


def test_a_parcel_must_weigh_something(client):
    assert client.post("/parcels", json=BOOK | {"grams": 0}).status_code == 422


def test_an_unknown_parcel_is_not_found(client):
    assert client.get("/parcels/1").status_code == 404
