"""What a store must do. It knows nothing of trust, slots or text: it keeps rows and a journal."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from pytest_verel.errors import SettingsError, StoreError
from pytest_verel.system.paths import typed

#: The layout of a store's own tables or keys.
LAYOUT = 1
#: The same, with encrypted rows. A release that would add plain ones refuses it.
ENCRYPTED_LAYOUT = 2
CONNECT_SECONDS, ANSWER_SECONDS = 5, 60


@dataclass(frozen=True)
class Row:
    id: str
    #: Hexadecimal, as the id is.
    labels: tuple[str, ...]
    body: str
    recalled: float = 0


@dataclass(frozen=True)
class Commit:
    #: Where its entry belongs in the scope's journal, from 1.
    position: int
    entry: str
    rows: Sequence[Row] = ()
    removed: Sequence[str] = ()


class Store(Protocol):
    """Each call is atomic, and raises `StoreError` if it cannot be done."""

    @property
    def address(self) -> str:
        """For messages, so it holds no password."""

    def scopes(self) -> list[str]: ...

    def find(self, scope: str, labels: Sequence[str] | None, limit: int | None = None) -> list[Row]:
        """The rows that have any of the labels, or all. A limit favours rare labels, and many."""

    def journal(self, scope: str, start: int | None) -> list[tuple[int, str]]:
        """The entries from that position on, or else the last one."""

    def commit(self, scope: str, commit: Commit) -> bool:
        """Store all of it for good. False, and nothing stored, unless its position is the next."""

    def touch(self, scope: str, ids: Sequence[str], time: float) -> None:
        """Set `recalled`."""

    def scrub(self) -> None:
        """Rewrite whatever files may still hold removed rows."""


@runtime_checkable
class SearchesByMeaning(Protocol):
    def similar(self, scope: str, query: str, limit: int) -> dict[str, float]:
        """How near the query is to live rows, from 0 to 1, by their ids."""


def rarity(rows_with_it: int) -> float:
    return 1 / math.log(1 + max(rows_with_it, 1))


def best(rows: Iterable[Row], labels: Collection[str] | None, limit: int | None) -> list[Row]:
    """`find`, for a store that cannot rank."""
    if labels is None:
        return list(rows)
    matches = [(row, shared) for row in rows if (shared := set(row.labels).intersection(labels))]
    counts = Counter(label for _, shared in matches for label in shared)
    matches.sort(key=lambda match: -sum(rarity(counts[label]) for label in match[1]))
    return [row for row, _ in matches[:limit]]


def layout_for(key_id: str | None) -> int:
    return ENCRYPTED_LAYOUT if key_id else LAYOUT


def check_layout(version: object, address: str, key_id: str | None = None) -> None:
    if str(version) != str(layout_for(key_id)):
        raise StoreError(f"the memory at {address} is from a later pytest-verel: upgrade")


def public(url: str) -> str:
    """Return the URL without its user, password and options."""
    return re.sub(r"(?s)(?<=://).*@|\?.*", "", url)


def path_of(address: str) -> Path:
    if "://" in address:
        raise SettingsError(
            f"{public(address)} is no path. Choose its kind of store with VEREL_MEMORY_BACKEND"
        )
    return typed(address).absolute()


def check_home_of(path: Path) -> None:
    """Raise if the parent folder is missing, so that a typo does not look like an empty store."""
    if not path.parent.is_dir():
        raise unusable(str(path), f"there is no folder {path.parent}")


def unusable(address: str, error: object) -> StoreError:
    return StoreError(f"the memory at {address} cannot be used: {' '.join(str(error).split())}")
