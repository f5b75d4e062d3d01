"""The two ways from candidate to verified, and whether a fact is fit to act on."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_verel.bus.digests import digest
from pytest_verel.bus.vocabulary import Verdict
from pytest_verel.errors import VerelError
from pytest_verel.memory import index_keys, reconciling
from pytest_verel.memory.held_out import REFUSED, REFUTED, VERIFIED, HeldOut
from pytest_verel.memory.records import DAY, Kind, Record, Status
from pytest_verel.memory.scope_writer import MemoryChange, ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.messages.text import count, read_timestamp, some_of
from pytest_verel.receipts import verify
from pytest_verel.receipts.authenticate import SignedStatement, authenticate
from pytest_verel.system.base_commit import accepted_tip
from pytest_verel.system.change import differences
from pytest_verel.system.inputs import Checkout

RECEIPT, HELD_OUT = "receipt", "held-out cases"
_MAX_BASES = 20


@dataclass(frozen=True)
class VerificationResult:
    record: Record
    outcome: str
    reason: str


@dataclass(frozen=True)
class Bar:
    """What a value must meet to be acted on."""

    belief: float
    days: float
    #: It need not be verified.
    candidates: bool


@dataclass(frozen=True)
class _ProofSource:
    by: str
    basis: str
    time: float
    #: The outcome for a record, and why.
    judge: Callable[[Record], tuple[str, str]]


def by_receipt(
    writer: ScopeWriter, slots: Slots, file: Path, checkout: Checkout | None
) -> list[VerificationResult]:
    """Judge the records that a receipt names. `checkout` is the scope's own project."""
    claim = authenticate(verify.read_receipt(file), writer.trust)
    finished = time.time()
    if "run" in claim.predicate:  # a session's, and so about files
        _check_files(claim, file, checkout)
        finished = read_timestamp(claim.predicate["run"]["finishedOn"]).timestamp()
    upheld, refuted = _facts_in(claim)

    def judge(record: Record) -> tuple[str, str]:
        if record.digest in refuted:
            return REFUTED, "its test failed"
        if claim.verdict is Verdict.FAIL or not claim.graders_checked:
            return REFUSED, "the receipt is not of a run that passed"
        if "run" in claim.predicate and not claim.complete:
            return REFUSED, "the receipt is of an incomplete run"
        return VERIFIED, f"the receipt of {claim.key_id} names it"

    records = writer.find(*map(index_keys.of_fact, [*upheld, *refuted]))
    source = _ProofSource(RECEIPT, digest(claim.predicate), finished, judge)
    return [*_judge_records(writer, slots, records, source)]


def by_cases(writer: ScopeWriter, slots: Slots, cases: HeldOut) -> list[VerificationResult]:
    records = writer.parsed(writer.store.find(writer.scope, None))
    if leak := next((r for r in records if cases.is_leaked_by(r.body)), None):
        raise VerelError(
            f"record {leak.id} holds the canary, so the cases have leaked: replace them"
        )
    unseen = cases.without(record.text for record in records if record.kind is Kind.FAILURE)
    covered = [record for record in records if record.is_current and unseen.covers(record)]
    source = _ProofSource(HELD_OUT, cases.digest, time.time(), unseen.judge)
    return [*_judge_records(writer, slots, covered, source)]


def objections(writer: ScopeWriter, current: Sequence[Record], bar: Bar) -> Iterator[str]:
    """Why a slot's value should not be acted on."""
    if (live := reconciling.live_in(current)) is None:
        yield "unknown: nothing is remembered there"
        return
    if rivals := [record.id for record in current if record != live and not record.has_expired]:
        yield f"disputed: by {', '.join(rivals)}. A person decides: verel memory confirm|reject ID"
    is_verified = writer.is_verified(live)
    last = float(live.proof["time"]) if live.proof and is_verified else live.affirmed
    if (age := (time.time() - last) / DAY) > bar.days:
        yield f"stale: last {'verified' if is_verified else 'stated'} {count(int(age), 'day')} ago"
    if not (is_verified or bar.candidates):
        yield "weak: it is a candidate, and not verified"
    elif live.belief < bar.belief:
        yield f"weak: its belief is {live.belief:.2f}, and {bar.belief:g} is needed"


def _check_files(claim: SignedStatement, receipt: Path, checkout: Checkout | None) -> None:
    """Require the graded files, all merged: any edit could mark a test or make one fail."""
    if checkout is None:
        raise VerelError("a session's receipt counts only for its own project's scope")
    verify.check_project(claim, checkout)
    files = verify.check_files(claim, checkout, receipt)
    if accepted := checkout.repository and accepted_tip(checkout.repository):
        edited, deleted = differences(checkout, files, accepted)
        if changed := edited | deleted:
            raise VerelError(
                "a change can neither verify nor refute a fact until it is merged, and the "
                f"default branch lacks the change to {some_of(changed, 3)}"
            )


def _facts_in(claim: SignedStatement) -> tuple[Collection[str], Collection[str]]:
    match claim.predicate:
        case {"facts": {"upheld": [*upheld], "refuted": [*refuted]}}:
            return upheld, refuted
        case {"context": {"facts": [*named]}}:
            return [*map(str, named)], []
    return [], []


def _judge_records(
    writer: ScopeWriter, slots: Slots, records: Sequence[Record], source: _ProofSource
) -> Iterator[VerificationResult]:
    for record in (record for record in records if not (record.retracts or record.has_expired)):
        outcome, reason = source.judge(record)
        try:
            if outcome != REFUSED:
                record = _apply(writer, slots, record, outcome, source)
        except _RefusedError as refusal:
            outcome, reason = REFUSED, str(refusal)
        yield VerificationResult(record, outcome, reason)


class _RefusedError(Exception):
    pass


def _apply(
    writer: ScopeWriter, slots: Slots, judged: Record, outcome: str, source: _ProofSource
) -> Record:
    slot = slots.named(judged.subject, judged.predicate)

    def decide() -> MemoryChange:
        history = writer.find(index_keys.of_subject(judged.subject))
        record = next((r for r in history if r.id == judged.id and r.is_current), None)
        if record is None:
            raise _RefusedError("it was retired meanwhile")
        if outcome == REFUTED:
            refuted = record.contradicted(source.by).but(proof=None, refuted=source.time)
            return MemoryChange(REFUTED, [refuted])
        if source.by == RECEIPT and _is_spent(source, record, history):
            raise _RefusedError("it was refuted or retired after that run: make a new receipt")
        if record.proof and source.basis in record.bases and writer.is_verified(record):
            return MemoryChange(VERIFIED, [record])  # showing a receipt again makes it no fresher
        record = writer.proven(record, source.by, source.basis, source.time)
        if source.by == RECEIPT:
            record = record.but(bases=(*record.bases, source.basis)[-_MAX_BASES:])
        if record.status is Status.LIVE or slot.confirm:
            return MemoryChange(VERIFIED, [record])
        superseded = reconciling.supersede(record, writer.find(*slot.labels))
        return MemoryChange(VERIFIED, superseded.records)

    return writer.change(decide).records[0]


def _is_spent(source: _ProofSource, record: Record, history: Sequence[Record]) -> bool:
    """Whether the receipt predates a refutation or replacement, and so must not count again."""
    twins = [each for each in history if each.digest == record.digest]
    used = {basis for each in twins if each.retired or not each.proof for basis in each.bases}
    return source.basis in used or any(source.time < each.refuted for each in twins)
