from datetime import UTC, datetime

from clock import now


def test_overdue():
    assert datetime(2001, 1, 1, tzinfo=UTC) < now()


def test_renewable():
    assert datetime(2999, 1, 1, tzinfo=UTC) > now()
