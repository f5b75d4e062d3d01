"""Memory as a library. The commands, the fixture and the MCP tools are thin over it."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from pytest_verel.bus.error_as_dict import returning_results
from pytest_verel.errors import VerelError
from pytest_verel.memory import (
    answering,
    attestations,
    auditing,
    conflict_policy,
    decisions,
    erasing,
    index_keys,
    learning,
    listing,
    recalling,
    reconciling,
    results,
    trusting,
    writing,
)
from pytest_verel.memory.consolidation import consolidate
from pytest_verel.memory.encryption import migration
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.held_out import HeldOut
from pytest_verel.memory.prompting import advice_on
from pytest_verel.memory.records import LONGEST_TEXT, Kind, Record, checked
from pytest_verel.memory.scope_writer import MemoryChange
from pytest_verel.memory.writing import amount, texts_of
from pytest_verel.receipts.keyring import Keyring
from pytest_verel.receipts.keys import ED25519
from pytest_verel.receipts.names import DEFAULT_FOLDER, RECEIPT
from pytest_verel.receipts.verify import read_receipt

_PathLike = str | os.PathLike[str]
_SOURCE = "api"
_as_result = returning_results("memory")


class Memory:
    """One scope of a store. Get one from `verel_hooks.api.memory`, or the `verel_memory` fixture.

    Each method returns a plain dictionary, whose `error` is None or else says what went wrong.
    """

    def __init__(
        self, opener: Callable[[], MemoryEnvironment], keyring: Keyring | None = None
    ) -> None:
        """With a `keyring`, an attestation is checked even if the memory cannot be opened."""
        self._env, self._keyring = cache(opener), keyring

    @_as_result
    def remember(
        self,
        subject: str,
        predicate: str,
        text: str,
        *,
        source: str = _SOURCE,
        event: bool = False,
        when: Iterable[str] = (),
        expires_in_days: float | None = None,
    ) -> results.ChangeResult:
        """Claim a slot's value, or note an event. `when` makes it a rule for failures."""
        env = self._env()
        slot = writing.slot_of(env, subject, predicate)
        record = writing.record_of(
            env, slot, text, source, event=event, when=when, days=expires_in_days
        )
        return self._of(writing.remember(env, record))

    @_as_result
    def update(
        self, subject: str, predicate: str, text: str, *, source: str = _SOURCE
    ) -> results.ChangeResult:
        """Correct a slot's value. Unlike `remember`, it leaves an empty slot empty."""
        env = self._env()
        return self._of(writing.update(env, writing.slot_of(env, subject, predicate), text, source))

    @_as_result
    def learn(self, text: str, *, source: str = _SOURCE) -> results.LearnResult:
        """Have a model split free text into facts, and claim each."""
        return {"changes": [*map(self._of_learned, learning.learn(self._env(), text, source))]}

    @_as_result
    def remember_failure(
        self, text: str, *, fixed_in: Iterable[str], source: str = _SOURCE
    ) -> results.ChangeResult:
        """Note a failure that the gate did not see, and the files that fixed it."""
        env = self._env()
        return self._of(writing.remember(env, writing.failure_of(env, text, fixed_in, source)))

    @_as_result
    def forget(
        self, subject: str, predicate: str, *, source: str = _SOURCE
    ) -> results.ChangeResult:
        """Retract a slot's value. History keeps it."""
        env = self._env()
        return self._of(writing.forget(env, writing.slot_of(env, subject, predicate), source))

    @_as_result
    def contradict(
        self, subject: str, predicate: str, *, source: str = _SOURCE
    ) -> results.ChangeResult:
        """Doubt a slot's value, with no other to offer."""
        env = self._env()
        decide = partial(reconciling.contradict, env.source(source))
        return self._of(writing.in_slot(env, writing.slot_of(env, subject, predicate), decide))

    @_as_result
    def confirm(self, id: str, *, by: str) -> results.ChangeResult:
        """For a person: apply a flagged change, or stand by a live value against its rivals."""
        env = self._env()
        decide = partial(reconciling.confirm, person=env.source(by, "name"))
        return self._of(writing.by_id(env, checked("id", id), decide))

    @_as_result
    def reject(self, id: str) -> results.ChangeResult:
        """For a person: throw out a flagged change, or a live record of any kind."""
        return self._of(writing.by_id(self._env(), checked("id", id), reconciling.reject))

    @_as_result
    def recall(
        self,
        query: str,
        *,
        limit: int = 5,
        budget: int = 2000,
        history: bool = False,
        related: bool = False,
        answer: bool = False,
    ) -> results.RecallResult:
        """The critical facts and the best matches. `text` is fenced, and within `budget` tokens.

        `related` follows values that are subjects. With `answer`, a model answers from the records.
        """
        asked = _query(query, limit, budget, history=history, related=related)
        return answering.recall(self._env(), asked, answer=answer)

    @_as_result
    def safe_recall(
        self,
        query: str,
        *,
        limit: int = 5,
        budget: int = 2000,
        related: bool = False,
        answer: bool = False,
        min_belief: float = 0.7,
        max_age_days: float = 90,
        allow_candidates: bool = False,
    ) -> results.SafeRecallResult:
        """Recall values, and withhold them all unless each passes `check_before_act`."""
        asked = _query(query, limit, budget, related=related)
        bar = _bar(min_belief, max_age_days, allow_candidates)
        return answering.safe_recall(self._env(), asked, bar, answer=answer)

    @_as_result
    def get(self, subject: str, predicate: str) -> results.RecordResult:
        """A slot's live `record`, which is None if the slot is empty."""
        env = self._env()
        current = env.writer.find(*writing.slot_of(env, subject, predicate).labels)
        return {"record": env.data(live) if (live := reconciling.live_in(current)) else None}

    @_as_result
    def list(
        self,
        subject: str | None = None,
        *,
        history: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> results.ListResult:
        """The live values and events, of all subjects or of one, in the order of their names."""
        env = self._env()
        about = None if subject is None else env.storable("subject", subject)
        return self._page(listing.listed(env, about, history=history), limit, offset)

    @_as_result
    def stats(self) -> results.StatsResult:
        """How many records the scope has, and how many changes, of each sort."""
        return listing.stats(self._env())

    @_as_result
    def history(self, subject: str) -> results.RecordsResult:
        """Every record that a subject has had, the oldest first."""
        env = self._env()
        return {"records": [*map(env.data, env.about(env.storable("subject", subject)))]}

    @_as_result
    def pending(self) -> results.RecordsResult:
        """The flagged changes, each with the `live` record that it would change."""
        env = self._env()
        flags = listing.pending(env.writer)
        return {
            "records": [
                env.data(f) | {"live": env.data(live) if live else None} for f, live in flags
            ]
        }

    @_as_result
    def check_before_act(
        self,
        subject: str,
        predicate: str,
        *,
        min_belief: float = 0.7,
        max_age_days: float = 90,
        allow_candidates: bool = False,
    ) -> results.CheckResult:
        """`safe` is false, with `reasons`, if the value is unknown, disputed, stale or weak."""
        env = self._env()
        current = env.writer.find(*writing.slot_of(env, subject, predicate).labels)
        bar = _bar(min_belief, max_age_days, allow_candidates)
        reasons = [*trusting.objections(env.writer, current, bar)]
        live = reconciling.live_in(current)
        return {"safe": not reasons, "reasons": reasons, "record": env.data(live) if live else None}

    @_as_result
    def policy(self) -> results.PolicyResult:
        """The scope's conflict policy, and the `record` that set it."""
        return self._of_policy(conflict_policy.record_of(self._env().writer))

    @_as_result
    def set_policy(
        self, mode: str, ranking: Iterable[str] = (), *, by: str = _SOURCE
    ) -> results.PolicyResult:
        """For a person: choose `recency`, `review`, or `authority` with the sources, best first."""
        env = self._env()
        names = [env.storable("source", name) for name in texts_of("ranking", ranking)]
        chosen = checked("policy", mode).lower(), names, env.source(by, "name")
        return self._of_policy(conflict_policy.set_policy(env.writer, *chosen))

    @_as_result
    def record_decision(
        self,
        summary: str,
        *,
        query: str | None = None,
        records: Iterable[str] = (),
        source: str = _SOURCE,
    ) -> results.DecisionResult:
        """Sign a decision with its facts: the `records` with these ids, and what `query` recalls.

        With neither, the summary is the query.
        """
        env = self._env()
        summary, source = env.storable("summary", summary, LONGEST_TEXT), env.source(source)
        facts = decisions.stored_with_ids(env, texts_of("records", records))
        if query is not None or not facts:
            critical, best = recalling.find(env, _query(summary if query is None else query), [])
            facts += [*critical, *best]
        decision = decisions.record(env, summary, facts, source)
        cited = decisions.stored_with_ids(env, decisions.fact_ids(decision))
        return {"record": env.data(decision), "facts": [*map(env.data, cited)]}

    @_as_result
    def explain_decision(self, id: str) -> results.ExplainResult:
        """A decision, its facts as they stood, and what has become of them."""
        return decisions.explain(self._env(), checked("id", id))

    @_as_result
    def decisions(self, *, limit: int | None = None, offset: int = 0) -> results.ListResult:
        """The recorded decisions, the newest first."""
        found = self._env().writer.find(index_keys.of_kind(Kind.DECISION))
        return self._page(found[::-1], limit, offset)

    @_as_result
    def attest(
        self, subject: str, predicate: str, *, source: str = _SOURCE
    ) -> results.AttestResult:
        """Sign a `receipt` of a slot's value and its trust. It is None if the slot is empty."""
        env = self._env()
        slot = writing.slot_of(env, subject, predicate)
        return attestations.attest(env, slot, env.source(source))

    @_as_result
    def verify_attestation(
        self, receipt: _PathLike | dict[str, Any], *, keys: Iterable[_PathLike] = ()
    ) -> results.AttestationResult:
        """Check a receipt, or its file, with the trusted keys and these. No store is read."""
        files = keys if isinstance(keys, Iterable) and not isinstance(keys, str) else [keys]
        trust = (self._keyring or self._env().writer.keyring).trust(map(_path, files), [ED25519])
        envelope = receipt if isinstance(receipt, dict) else read_receipt(_path(receipt))
        return attestations.verify(envelope, trust)

    @_as_result
    def verify(
        self, receipt: _PathLike | None = None, *, cases: _PathLike | None = None
    ) -> results.RulingsResult:
        """Judge the records that a receipt names, or that held-out cases cover."""
        env = self._env()
        if cases is None:
            folder = env.checkout.folder if env.checkout else Path()
            file = _path(receipt or folder / DEFAULT_FOLDER)
            file = file / RECEIPT if file.is_dir() or not receipt else file
            own = env.checkout if env.fix_records else None
            rulings = trusting.by_receipt(env.writer, env.slots, file, own)
        elif receipt is None:
            held_out = HeldOut.read(_path(cases), env.checkout)
            rulings = trusting.by_cases(env.writer, env.slots, held_out)
        else:
            raise VerelError("give a receipt or cases, and not both")
        return {
            "rulings": [
                {"record": env.data(each.record), "outcome": each.outcome, "reason": each.reason}
                for each in rulings
            ]
        }

    @_as_result
    def consolidate(self, *, across_scopes: bool = False) -> results.ConsolidateResult:
        """Derive and revise rules and principles. A model, if there is one, words their advice."""
        env = self._env()
        advise = partial(advice_on, env.model()) if env.has_model else lambda place, texts: ""
        absorbed = writing.store_fixes(env)
        steps = consolidate(env.writer, advise, across_scopes=across_scopes)
        told = [
            results.StepJson(action=action, record=env.data(record)) for action, record in steps
        ]
        return {"failures": absorbed, "steps": told}

    @_as_result
    def embed(self) -> results.EmbedResult:
        """Download the embedding model if need be, and embed the live records that lack it."""
        return {"embedded": writing.embed_all(self._env())}

    @_as_result
    def expire(self, *, erase_after_days: float | None = None) -> results.ExpireResult:
        """Retire what has expired, and perhaps erase all that has been retired for so long."""
        writer = self._env().writer
        days = None if erase_after_days is None else amount("the days", erase_after_days)
        expired = sum(record.has_expired for record in erasing.expire(writer).records)
        erased: Sequence[str] = ()
        if days is not None:
            erased = erasing.erase(writer, lambda: erasing.retired_before(writer, days))[0].erased
        receipt = erasing.receipt(writer, None, erased, 0) if erased else None
        return {"expired": expired, "erased": len(erased), "receipt": receipt}

    @_as_result
    def erase(self, subject: str) -> results.EraseResult:
        """Remove a subject for good, with its history. `mentions` are others that name it."""
        env = self._env()
        return erasing.erase_subject(env, env.storable("subject", subject))

    @_as_result
    def audit(
        self, *, head: str | None = None, receipt: _PathLike | None = None
    ) -> results.AuditResult:
        """Check the journal and the records, and perhaps a known head or a receipt."""
        writer = self._env().writer
        contents = auditing.contents_of(writer)
        problems = [*auditing.problems(writer, contents, head)]
        if receipt is not None:
            problems += erasing.flaws_of(read_receipt(_path(receipt)), writer, contents.entries)
        return {
            "intact": not problems,
            "problems": problems,
            "scope": writer.scope,
            "entries": len(contents.entries),
            "records": len(contents.rows),
            "head": contents.entries[-1].digest if contents.entries else None,
        }

    @_as_result
    def export(self) -> results.ExportResult:
        """All that the scope holds, retired records and the journal included."""
        env = self._env()
        contents = auditing.contents_of(env.writer)
        records = [*env.writer.parsed(contents.rows), *env.unstored_fixes()]
        return {
            "scope": env.writer.scope,
            "records": [env.data(record) | {"proof": record.proof} for record in records],
            "journal": [entry.fields for entry in contents.entries],
        }

    @_as_result
    def encrypt(self, *, new_key: bool = False) -> migration.EncryptionResult:
        """Encrypt every scope of the store. `new_key` replaces the key of an encrypted one."""
        return migration.encrypt(self._env().writer.store, new_key=new_key)

    @_as_result
    def decrypt(self) -> migration.EncryptionResult:
        """Turn an encrypted store back into a plain one."""
        return migration.decrypt(self._env().writer.store)

    def _of(self, change: MemoryChange) -> results.ChangeResult:
        records = map(self._env().data, change.records)
        return {"outcome": change.outcome, "record": next(records, None), "affected": [*records]}

    def _of_learned(self, learned: learning.Learned) -> results.LearnedChange:
        return {
            **self._of(learned.change),
            "subject": learned.slot.subject,
            "predicate": learned.slot.predicate,
            "ambiguity": learned.ambiguity,
        }

    def _of_policy(self, record: Record | None) -> results.PolicyResult:
        policy = conflict_policy.policy_in(record) if record else conflict_policy.ConflictPolicy()
        data = self._env().data(record) if record else None
        return {"mode": policy.mode, "ranking": [*policy.ranking], "record": data}

    def _page(
        self, records: Sequence[Record], limit: int | None, offset: int
    ) -> results.ListResult:
        rest = records[int(amount("the offset", offset)) :]
        shown = rest if limit is None else rest[: int(amount("the limit", limit, least=1))]
        return {"records": [*map(self._env().data, shown)], "omitted": len(rest) - len(shown)}


def _query(
    text: str, limit: int = 5, budget: int = 2000, *, history: bool = False, related: bool = False
) -> recalling.Query:
    sizes = int(amount("the limit", limit, least=1)), int(amount("the budget", budget, least=1))
    return recalling.Query(checked("query", text, 5 * LONGEST_TEXT), *sizes, history, related)


def _bar(belief: float, days: float, candidates: bool) -> trusting.Bar:
    return trusting.Bar(amount("the belief", belief), amount("the age in days", days), candidates)


def _path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise VerelError(f"a path is needed, not {given!r:.80}")
    return Path(given)
