"""Refuse a commit that its caller may not make.

A client reconciles for itself and sends the result. So the journal must be seen to stay whole, and
each slot to keep one live value. The caller's role and the conflict policy must allow what the
commit does, and only a key that the server trusts may give a proof.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

from pytest_verel.errors import ForbiddenError, VerelError
from pytest_verel.memory import index_keys
from pytest_verel.memory.callers import authority_of, with_role
from pytest_verel.memory.conflict_policy import AUTHORITY, RECENCY, policy_in, policy_of
from pytest_verel.memory.journal import Entry, digests_of
from pytest_verel.memory.records import Kind, Record, Status
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.slots import Slots
from pytest_verel.memory.stores.protocol import Commit, Row
from pytest_verel.receipts.envelope import Flaw, ReceiptError
from verel_hooks.servers.http.proposal import Proposal
from verel_hooks.servers.http.roles import WRITER, Caller, Right


def source_of(caller: Caller, writer: ScopeWriter) -> str | None:
    """The name that the caller must write under, or None if it may choose."""
    role = caller.highest_role_in(writer.scope)
    may_choose = role == WRITER and policy_of(writer).mode == RECENCY
    return None if may_choose else with_role(caller.name, role)


def check_commit(
    caller: Caller, writer: ScopeWriter, slots: Slots, head: Entry | None, commit: Commit
) -> None:
    scope, entry = writer.scope, Entry(commit.position, commit.entry)
    records, source = _records_in(commit, entry, head, scope), source_of(caller, writer)
    policy = cache(partial(policy_of, writer))  # read late, so that a damaged one can be set again

    def protects(live: Record) -> bool:
        return policy().protects(live, source or "")

    proposal = Proposal(records, commit.removed, _stored(writer, records, slots), slots, protects)
    _check_consistency(proposal, commit.position)
    rights = proposal.rights()
    if _removes_policy(writer, commit):
        rights.add(Right.SET_POLICY)
    for right in (right for right in reversed(Right) if right in rights):
        caller.require(scope, right)
    _check_names(proposal, source, may_decide=Right.DECIDE in caller.rights_in(scope))
    if any(map(protects, proposal.overruled())) and policy().mode == AUTHORITY:
        raise ForbiddenError(f"{source!r} has too little authority to overrule that value")
    needs_trust = bool(proposal.newly_proven())
    if WRITER in caller.roles_in(scope):
        is_guarded = proposal.touches_protected() or policy().mode != RECENCY
        needs_trust = Right.ERASE in rights or (Right.DECIDE in rights and is_guarded)
    _check_signature(writer, entry, must_be_trusted=needs_trust)


def _records_in(commit: Commit, entry: Entry, head: Entry | None, scope: str) -> list[Record]:
    records = {row.id: Record.parse(row.body, row.id) for row in commit.rows}
    in_scope = (record for record in records.values() if record.scope == scope)
    rows = [Row(record.id, index_keys.labels_of(record), record.body) for record in in_scope]
    accounted = entry.fields.get("stored"), entry.fields.get("erased")
    is_whole = len(rows) == len(commit.rows) and digests_of(rows) == digests_of(commit.rows)
    if not (is_whole and entry.follows(head, scope)):
        raise VerelError("the change is malformed")
    if accounted != (digests_of(rows), [*commit.removed]):
        raise VerelError("the change is not what its entry says")
    return [*records.values()]


def _stored(writer: ScopeWriter, records: Sequence[Record], slots: Slots) -> dict[str, Record]:
    """These records as they are stored, those that they replace, and the rest of their slots."""
    names = {name for r in records if r.slot for name in slots.named(r.subject, r.predicate).labels}
    ids = {name for record in records for name in (record.id, record.replaces) if name}
    return {record.id: record for record in writer.find(*names, *map(index_keys.of_id, ids))}


def _removes_policy(writer: ScopeWriter, commit: Commit) -> bool:
    policies = writer.rows(index_keys.of_kind(Kind.POLICY)) if commit.removed else []
    return any(row.id in commit.removed for row in policies)


def _check_consistency(proposal: Proposal, position: int) -> None:
    for record in (new for old, new in proposal.pairs if old is None):
        if record.position != position:  # by which the latest policy and value are known
            raise VerelError("the change is malformed")
        if record.kind is Kind.POLICY:
            policy_in(record)
    live = (r for r in proposal.after.values() if r.slot and r.status is Status.LIVE)
    counts = Counter(map(proposal.slot_key, live))
    if max(counts.values(), default=0) > 1:
        raise VerelError("the change would leave a slot with two live values")


def _check_names(proposal: Proposal, source: str | None, *, may_decide: bool) -> None:
    """A caller that could choose its name could corroborate itself, or borrow authority."""
    for name in proposal.names(may_decide=may_decide):
        if source and name != source:
            raise ForbiddenError(
                f"this token writes as {source!r}, and not as {name!r:.320}: "
                "upgrade the client, if it is older than the server"
            )
        if not source and authority_of(name):
            raise ForbiddenError(f"only the server may add a role to a name: {name!r:.320}")


def _check_signature(writer: ScopeWriter, entry: Entry, *, must_be_trusted: bool) -> None:
    try:
        entry.check(writer.trust)
    except ReceiptError as error:
        if error.flaw is not Flaw.UNKNOWN_KEY:
            raise ForbiddenError(f"the change is refused: {error}") from None
        if must_be_trusted:
            raise ForbiddenError(
                "to erase, verify or change a protected value, the server must trust your key: "
                "give what `verel key show` prints to `verel key trust` there"
            ) from None
