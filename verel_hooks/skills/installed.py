"""The skills that a project knows. A record in memory names each by the digest of its file."""

import json
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.digests import canonical, digest, sha256
from pytest_verel.bus.models import Report, Suite
from pytest_verel.bus.vocabulary import GraderKind, Verdict
from pytest_verel.errors import VerelError
from pytest_verel.memory import index_keys, reconciling, trusting, writing
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.records import Record
from pytest_verel.memory.slots import Slot
from pytest_verel.messages.text import count
from pytest_verel.receipts.library import attest_report, build_gate_receipt, gate
from pytest_verel.system.files import write_atomically
from verel_hooks.project.result_entries import SkillJson
from verel_hooks.skills.models import Skill, SkillSpec

_PREDICATE, _SOURCE = "is the skill", "tool-smith"
_NAMED = re.compile(r"\(sha256:([0-9a-f]{64})\)$")
_MAX_SIMILAR = 3


@dataclass(frozen=True)
class InstalledSkill:
    """A skill in this project. Its `name` here need not be that of its function."""

    name: str
    skill: Skill
    #: Empty for a candidate.
    syscalls: Sequence[str]
    is_verified: bool
    receipt: str | None

    def data(self) -> SkillJson:
        return {
            "name": self.name,
            "capability": self.skill.capability,
            "digest": self.skill.digest,
            "trust": "verified" if self.is_verified else "candidate",
            "syscalls": list(self.syscalls),
            "receipt": self.receipt,
        }


class InstalledSkills:
    def __init__(self, home: MemoryEnvironment) -> None:
        assert home.checkout
        self._home, self._folder = home, home.checkout.state_folder() / "skills"

    def named(self, name: str) -> InstalledSkill:
        record = reconciling.live_in(self._home.writer.find(*Slot(name, _PREDICATE).labels))
        if record is None:
            raise VerelError(f"there is no skill named {name!r:.80}: see `verel skill list`")
        return self._load(record)

    def records(self) -> list[Record]:
        found = self._home.writer.find(index_keys.of_term("skill"))
        return [record for record in found if record.is_live and record.predicate == _PREDICATE]

    def available(self) -> list[InstalledSkill]:
        """Return the skills whose files are present and intact."""
        found = []
        for record in self.records():
            with suppress(VerelError):
                found.append(self._load(record))
        return found

    def similar(self, spec: SkillSpec) -> list[InstalledSkill]:
        """Return the skills worth trying: one of the same name, and those that share words."""
        terms = {*index_keys.query_terms(f"{spec.name} {spec.capability}")}

        def likeness(found: InstalledSkill) -> tuple[bool, int]:
            theirs = index_keys.query_terms(f"{found.name} {found.skill.capability}")
            return found.name == spec.name, len(terms.intersection(theirs))

        alike = [found for found in self.available() if any(likeness(found))]
        return sorted(alike, key=likeness, reverse=True)[:_MAX_SIMILAR]

    def keep(self, name: str, skill: Skill) -> InstalledSkill | None:
        """Store a skill as a candidate. Return None if a verified skill has that name."""
        current = self._home.writer.find(*Slot(name, _PREDICATE).labels)
        if any(record.proof for record in current):
            return None
        self._claim(name, skill, [])
        return self.named(name)

    def admit(self, spec: SkillSpec, skill: Skill, syscalls: Sequence[str]) -> InstalledSkill:
        """Store a skill that passed its cases, and verify it in memory with a receipt."""
        record = self._claim(spec.name, skill, syscalls)
        report = Report(
            name="cases",
            grader=GraderKind.TEST,
            verdict=Verdict.PASS,
            summary=f"{count(len(spec.cases), 'case')} passed in the sandbox",
            suite=Suite(
                tool="pytest", files={"cases": digest([c.model_dump() for c in spec.cases])}
            ),
        )
        reports = [attest_report(report, inputs_digest=skill.digest)]
        bound = {"facts": [record.digest], "skill": skill.digest, "id": secrets.token_hex(8)}
        receipt = build_gate_receipt(gate(reports, ["cases"]).verdict, reports, subject=bound)
        file = self._receipt_of(record)
        write_atomically(file, receipt.model_dump_json(indent=2).encode())
        trusting.by_receipt(self._home.writer, self._home.slots, file, None)
        return self.named(spec.name)

    def _claim(self, name: str, skill: Skill, syscalls: Sequence[str]) -> Record:
        content = canonical({"version": 1, "skill": skill.model_dump(), "syscalls": list(syscalls)})
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / f"{sha256(content)}.json", content)
        text = f"{skill.capability} (sha256:{sha256(content)})"
        record = writing.record_of(self._home, Slot(name, _PREDICATE), text, _SOURCE)
        return writing.remember(self._home, record).records[0]

    def _load(self, record: Record) -> InstalledSkill:
        named = _NAMED.search(record.text)
        if not (named and (file := self._folder / f"{named[1]}.json").exists()):
            raise VerelError(f"this machine lacks the code of {record.subject}: build or import it")
        if sha256(content := file.read_bytes()) != named[1]:
            raise VerelError(
                f"{record.subject} is refused: {file} has been tampered with. Build it again"
            )
        try:
            match json.loads(content):
                case {"version": 1, "skill": skill, "syscalls": [*syscalls]}:
                    receipt = self._receipt_of(record)
                    verified = self._home.writer.is_verified(record)
                    path = str(receipt) if receipt.exists() else None
                    return InstalledSkill(record.subject, Skill(**skill), syscalls, verified, path)
        except (ValueError, TypeError):
            pass
        raise VerelError(f"{file} is from a later pytest-verel: upgrade")

    def _receipt_of(self, record: Record) -> Path:
        return self._folder / f"{record.digest[:16]}.receipt.json"
