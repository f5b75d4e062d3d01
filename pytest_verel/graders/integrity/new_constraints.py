"""Recognise an old test whose data a new migration's constraint refuses."""

import re

from pytest_verel.graders.integrity.file_versions import BASE, NOW, Versions
from pytest_verel.system.paths import is_migration

#: The constraint or the column, as PostgreSQL, MySQL and SQLite name it.
_VIOLATED = re.compile(
    r"""IntegrityError: .*?(?:(?:constraint|column|key) ["'](?:\w+\.)?|failed: (?:.*\.)?)(\w+)""",
    re.IGNORECASE,
)


def refusing_migration(versions: Versions, failure: str) -> str | None:
    """Return the new migration that names what the failure violates."""
    if not (violated := _VIOLATED.match(failure)):
        return None
    name = re.compile(rf"\b{violated[1].removesuffix('_id')}(_id)?\b")
    new = (p for p in sorted(versions.changed) if p.endswith(".py") and not versions.has(BASE, p))
    texts = ((path, versions.text(NOW, path)) for path in new)
    return next((p for p, text in texts if is_migration(p, text) and name.search(text)), None)
