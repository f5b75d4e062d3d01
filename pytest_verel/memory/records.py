"""What memory holds. A record is never edited in place: each change stores a new copy."""

import secrets
import time
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError
from typing_extensions import Self

from pytest_verel.bus.fact_words import fact_digest, name_key
from pytest_verel.errors import StoreError, VerelError
from pytest_verel.messages.str_enum import StrEnum

DAY = 86_400
GLOBAL = "global"
LONGEST_NAME, LONGEST_TEXT = 300, 4000
_HALF_LIFE = 30 * DAY
_LATER = "later_version"


class Kind(StrEnum):
    FACT = "fact"
    RULE = "rule"
    PRINCIPLE = "principle"
    # These two happened, so they coexist, and nothing supersedes them.
    EVENT = "event"
    FAILURE = "failure"
    # These three claim nothing. Their status is `LOGGED`, and recall does not find them.
    DECISION = "decision"
    ATTESTATION = "attestation"
    POLICY = "policy"


LOGGED_KINDS = (Kind.DECISION, Kind.ATTESTATION, Kind.POLICY)
#: The kinds that are the value of a slot.
VALUE_KINDS = (Kind.FACT, Kind.RULE, Kind.PRINCIPLE)


class Status(StrEnum):
    LIVE = "live"
    #: It waits for a person, or for proof.
    FLAGGED = "flagged"
    SUPERSEDED = "superseded"
    RETRACTED = "retracted"
    REJECTED = "rejected"
    EXPIRED = "expired"
    LOGGED = "logged"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    #: Only the logged kinds need version 2, so earlier releases can still read the rest.
    version: Literal[1, 2] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(6), pattern=r"^[0-9a-f]{12}$")
    #: Once it is erased, nobody can test a guess against the digests in the journal.
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    scope: str
    kind: Kind = Kind.FACT
    subject: str
    predicate: str
    text: str
    source: str
    status: Status = Status.LIVE
    #: The journal's entry that first stored it. Machines' clocks cannot order records.
    position: int = 0
    created: float = Field(default_factory=time.time, ge=0, lt=1e11)
    #: When a source last said so.
    affirmed: float = Field(default_factory=time.time, ge=0, lt=1e11)
    retired: float | None = Field(default=None, ge=0, lt=1e11)
    expires: float | None = Field(default=None, ge=0, lt=1e11)
    #: Who corroborates it, and who contradicts it. Each counts once.
    supporters: tuple[str, ...] = ()
    doubters: tuple[str, ...] = ()
    #: The record that it replaced, or would replace.
    replaces: str | None = None
    #: It is a request to retract that record.
    retracts: bool = False
    #: The flagged records that dispute it.
    rivals: tuple[str, ...] = ()
    #: A signed statement. It counts only where its key is trusted.
    proof: dict[str, str | int] | None = None
    #: The digests of the receipts that have verified it, and when evidence last went against it.
    bases: tuple[str, ...] = ()
    refuted: float = 0

    #: A rule applies to a failure that has all of the first words, and none of the second.
    when: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    #: The files that a fix changed, or the one that a derived record points to.
    places: tuple[str, ...] = ()
    #: The records that it was derived from, and the failures that went against it.
    evidence: tuple[str, ...] = ()
    counterexamples: tuple[str, ...] = ()

    #: What a logged kind holds besides its text.
    details: dict[str, Any] | None = None

    #: What it is found by: the stems of its words, and its embedding.
    terms: str = ""
    vector: str | None = None
    #: When it was last recalled. Reading is no change, so this is outside the journal.
    recalled: float = Field(default=0, exclude=True)

    @model_validator(mode="after")
    def _is_logged_wholly_or_not_at_all(self) -> Self:
        if self.version == 2 and self.kind not in LOGGED_KINDS:
            raise PydanticCustomError(_LATER, "only the logged kinds have version 2 so far")
        signs = self.version == 2, self.status is Status.LOGGED, self.details is not None
        if {*signs} != {self.kind in LOGGED_KINDS}:
            raise ValueError("its kind does not suit its version, status or details")
        return self

    @classmethod
    def logged(cls, kind: Kind, scope: str, text: str, source: str) -> Self:
        """A decision, an attestation or a policy. Its subject is its id, by which it is erased."""
        name = secrets.token_hex(6)
        return cls(
            version=2,
            id=name,
            scope=scope,
            kind=kind,
            subject=name,
            predicate=kind,
            text=text,
            source=source,
            status=Status.LOGGED,
            supporters=(source,),
            details={},
        )

    @classmethod
    def parse(cls, body: str, name: str, recalled: float = 0) -> Self:
        try:
            record = cls.model_validate_json(body)
            return record if record.recalled == recalled else record.but(recalled=recalled)
        except ValidationError as error:
            if any(p["loc"] == ("version",) or p["type"] == _LATER for p in error.errors()):
                raise StoreError(f"record {name} is from a later pytest-verel: upgrade") from None
            raise StoreError(f"record {name} is damaged: see `verel memory audit`") from None

    @property
    def body(self) -> str:
        return self.model_dump_json(exclude={"details"} if self.version == 1 else None)

    @property
    def slot(self) -> tuple[str, str] | None:
        """At most one record in a slot is live."""
        if self.kind not in VALUE_KINDS:
            return None
        return name_key(self.subject), name_key(self.predicate)

    @property
    def gist(self) -> str:
        return f"{self.subject} {self.predicate}: {self.text}"

    @property
    def digest(self) -> str:
        return fact_digest(self.subject, self.predicate, self.text, self.when, self.unless)

    @property
    def is_current(self) -> bool:
        return self.status in (Status.LIVE, Status.FLAGGED)

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    @property
    def is_live(self) -> bool:
        return self.status is Status.LIVE and not self.has_expired

    @property
    def belief(self) -> float:
        """Laplace's rule of succession. Time and recall have no part in it."""
        return (len(self.supporters) + 1) / (len(self.supporters) + len(self.doubters) + 2)

    @property
    def reachability(self) -> float:
        idle = max(time.time() - max(self.affirmed, self.recalled), 0)
        return float(0.5 ** (idle / _HALF_LIFE))

    def applies_to(self, words: Collection[str]) -> bool:
        has_all = bool(self.when) and all(word in words for word in self.when)
        return has_all and not any(word in words for word in self.unless)

    def but(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def corroborated(self, source: str) -> Self:
        supporters, doubters = joined(self.supporters, source), without(self.doubters, source)
        return self.but(supporters=supporters, doubters=doubters, affirmed=time.time())

    def contradicted(self, source: str) -> Self:
        return self.but(doubters=joined(self.doubters, source))

    def retire(self, status: Status) -> Self:
        status = Status.EXPIRED if self.has_expired else status
        return self.but(status=status, retired=time.time(), rivals=(), vector=None)


def joined(items: tuple[str, ...], item: str) -> tuple[str, ...]:
    return items if item in items else (*items, item)


def without(items: tuple[str, ...], item: str) -> tuple[str, ...]:
    return tuple(each for each in items if each != item)


def checked(
    what: str, value: object, longest: int = LONGEST_NAME, *, verbatim: bool = False
) -> str:
    """Validate a user's text, and return it as it is stored."""
    if not isinstance(value, str):
        raise VerelError(f"the {what} must be a string, not {type(value).__name__}")
    if not value.strip():
        raise VerelError(f"the {what} is empty")
    if len(value) > longest:
        raise VerelError(f"the {what} has {len(value):,} characters, and the limit is {longest:,}")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in value):
        raise VerelError(f"the {what} holds a null byte, or bytes that are not UTF-8")
    return value if verbatim else unicodedata.normalize("NFC", value.strip())


def in_order(records: Iterable[Record]) -> list[Record]:
    """Sort records, the oldest first."""
    return sorted(records, key=lambda record: (record.position, record.created, record.id))
