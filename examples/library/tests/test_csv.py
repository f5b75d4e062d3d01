from datetime import UTC, datetime

from importer import due_date

OPENING = datetime(2020, 1, 1, tzinfo=UTC)


def test_old_rows():
    assert due_date("2001-01-01") < OPENING


def test_new_rows():
    assert due_date("2030-01-01") > OPENING
