"""The health of a project's memory. Only a store on this machine's disk is opened."""

import os
from pathlib import Path

from pytest_verel.errors import VerelError
from pytest_verel.memory import auditing, index_keys, listing
from pytest_verel.memory.conflict_policy import policy_of
from pytest_verel.memory.database import is_of_an_earlier_schema, memory_file, trouble_with
from pytest_verel.memory.encryption import key_id_of, why_it_refuses_records
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.scope_writer import ScopeWriter
from pytest_verel.memory.stores import BACKEND
from pytest_verel.messages.text import count
from pytest_verel.system.inputs import Checkout
from verel_hooks.manage.doctor_status import OK, WARN, CheckResult
from verel_hooks.project.open_memory import memory_environment

#: Past so many changes or live records an audit takes seconds, so it is left to the command.
_MOST_AUDITED = 2000


def check_failure_memory(project: Checkout) -> CheckResult:
    file = memory_file(project)
    if not file.exists():
        return OK, "empty so far"
    trouble = trouble_with(file)
    return (WARN, trouble) if trouble else (OK, str(file))


def check_store(project: Checkout) -> CheckResult:
    """Nothing here stops the gate, so trouble is only a warning."""
    try:
        env = memory_environment(project.folder)
        writer, backend = env.writer, os.environ.get(BACKEND, "").strip().lower()
        is_own = writer.store.address == str(memory_file(project))
        where = "with failure memory" if is_own else f"at {writer.store.address}"
        about = f"the scope {writer.scope}, {where}"
        if backend not in ("", "local"):
            return OK, f"{about}, which is not tried. See `verel memory stats`"
        facts, troubles = _health(env)
    except VerelError as error:
        return WARN, str(error)
    return WARN if troubles else OK, "; ".join([about, *facts, *troubles])


def _health(env: MemoryEnvironment) -> tuple[list[str], list[str]]:
    writer = env.writer
    facts = [count(len(env.slots.declared), "declared slot")] if env.slots.declared else []
    if is_of_an_earlier_schema(Path(writer.store.address)):  # the doctor must not migrate it
        return [*facts, "from an earlier release, and upgraded when it is next used"], []
    key, head = key_id_of(writer.store), writer.head()
    expired = sum(record.has_expired for record in writer.find(index_keys.EXPIRING))
    facts += [count(live := len(writer.rows(index_keys.LIVE)) - expired, "live record")]
    facts += [f"encrypted with the key {key}" if key else "not encrypted"]
    facts += [f"conflict policy {policy_of(writer).mode}", _matching(env)]
    troubles = []
    if why := why_it_refuses_records(writer.store):
        troubles.append(f"it takes no record while it is not encrypted. {why}")
    if waiting := len(listing.pending(writer)):
        troubles.append(
            f"{count(waiting, 'change')} for a person to decide: `verel memory pending`"
        )
    if head and max(head.position, live) > _MOST_AUDITED:
        facts.append("too large to audit here: run `verel memory audit`")
    elif problem := _first_problem(writer):
        troubles.append(f"{problem}. See `verel memory audit`")
    elif head:
        facts.append("journal intact")
    return facts, troubles


def _first_problem(writer: ScopeWriter) -> str | None:
    return next(auditing.problems(writer, auditing.contents_of(writer), None), None)


def _matching(env: MemoryEnvironment) -> str:
    if env.embedder is None:
        return "recall by words"
    return "recall by meaning" + ("" if env.embedder.is_at_hand else ", once its model is fetched")
