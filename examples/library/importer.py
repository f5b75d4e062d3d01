from datetime import UTC, datetime


def due_date(cell: str) -> datetime:
    return datetime.fromisoformat(cell).replace(tzinfo=UTC)
