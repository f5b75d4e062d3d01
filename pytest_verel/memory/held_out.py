"""Cases that the writer of a record has not seen. No message ever quotes one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import sha256
from pytest_verel.bus.fact_words import name_key, telling_words
from pytest_verel.errors import SettingsError
from pytest_verel.memory.records import Record
from pytest_verel.messages.text import count
from pytest_verel.system import text_files, toml_files
from pytest_verel.system.inputs import Checkout

VERIFIED, REFUTED, REFUSED = "verified", "refuted", "refused"
_SHORTEST_CANARY, _FEWEST_HITS = 16, 2
_SHAPES = ({"failure"}, {"failure", "advice"}, {"subject", "predicate", "text"})


@dataclass(frozen=True)
class HeldOutCase:
    #: A rule that applies to this failure must mention the advice. With none, no rule may apply.
    failure: str = ""
    advice: str = ""
    #: Or else, the true value of a slot.
    subject: str = ""
    predicate: str = ""
    text: str = ""


@dataclass(frozen=True)
class HeldOut:
    digest: str
    canary: str
    cases: Sequence[HeldOutCase]

    @classmethod
    def read(cls, file: Path, checkout: Checkout | None) -> "HeldOut":
        if checkout and file.resolve().is_relative_to(checkout.root):
            raise SettingsError(f"{file} lies in the project, where any writer can read it")
        content = text_files.read(file).encode()
        match toml_files.parse(file, content):
            case {"version": 1, "canary": str(canary), "case": [*cases], **rest} if not rest:
                held = cls(sha256(content), canary.strip(), [*dict.fromkeys(_cases(file, cases))])
            case _:
                raise SettingsError(
                    f"{file} must hold `version = 1`, a `canary` and [[case]] tables"
                )
        if len(held.canary) < _SHORTEST_CANARY or not held.canary.replace("-", "").isalnum():
            raise SettingsError(
                f"{file}: the canary must be {_SHORTEST_CANARY} random letters or more"
            )
        search = ("grep", "--untracked", "-liF", "-e", held.canary)
        if checkout and checkout.repository and (files := checkout.repository.ask(*search)):
            first = files.splitlines()[0]
            raise SettingsError(f"{first} holds the canary, so the cases have leaked: replace them")
        return held

    def is_leaked_by(self, text: str) -> bool:
        return self.canary.casefold() in text.casefold()

    def without(self, failures: Iterable[str]) -> "HeldOut":
        """Drop the cases whose failure is in memory, since a rule may have been made from them."""
        seen = {tuple(telling_words(failure)) for failure in failures}
        unseen = [
            c for c in self.cases if not c.failure or (*telling_words(c.failure),) not in seen
        ]
        return replace(self, cases=unseen)

    def covers(self, record: Record) -> bool:
        return bool(self._met_by(record))

    def judge(self, record: Record) -> tuple[str, str]:
        """The outcome, and why."""
        met = self._met_by(record)
        if not record.when:
            if any(case.text.strip() == record.text for case in met):
                return VERIFIED, "it is the value that the cases have"
            return REFUTED, "it is not the value that the cases have"
        said, cases = record.text.casefold(), count(len(met), "case")
        if wrong := sum(not (case.advice and case.advice.casefold() in said) for case in met):
            return REFUTED, f"it is wrong in {wrong} of the {cases} that it applies to"
        if len(met) < _FEWEST_HITS:
            return REFUSED, f"it applies to {cases}, and {_FEWEST_HITS} are needed"
        if len(met) == sum(bool(case.failure) for case in self.cases):
            return REFUSED, "it applies to every case. Add one to which it must not"
        return VERIFIED, f"it is right in all {cases} that it applies to"

    def _met_by(self, record: Record) -> list[HeldOutCase]:
        if record.when:
            return [case for case in self.cases if record.applies_to(telling_words(case.failure))]
        return [
            c for c in self.cases if (name_key(c.subject), name_key(c.predicate)) == record.slot
        ]


def _cases(file: Path, tables: Sequence[Any]) -> Iterable[HeldOutCase]:
    for number, table in enumerate(tables, 1):
        is_whole = isinstance(table, dict) and table.keys() in _SHAPES
        if not (
            is_whole and all(isinstance(text, str) and text.strip() for text in table.values())
        ):
            raise SettingsError(
                f"{file}: case {number} needs a `failure` and perhaps its `advice`, "
                "or else a `subject`, a `predicate` and a `text`"
            )
        yield HeldOutCase(**table)
