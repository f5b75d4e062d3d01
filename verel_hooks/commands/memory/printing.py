"""Records and changes as lines for a person."""

from collections.abc import Iterable, Mapping
from typing import Any

from pytest_verel.messages.text import escape_controls
from verel_hooks.commands._common import Reply

Data = Mapping[str, Any]
EMPTY_SLOT = "That slot has no live value."


def changed(answer: Data) -> Reply:
    outcome, record = answer.get("outcome"), answer.get("record")
    if not record:
        return Reply.of(answer, yes=False, text=EMPTY_SLOT)
    lines = [f"{outcome}: {line(record)}", *(f"  {line(each)}" for each in answer["affected"])]
    if outcome == "flagged":
        lines += [f"It is ambiguous: {answer['ambiguity']}."] if answer.get("ambiguity") else []
        lines.append(
            f"Nothing has changed. A person decides: verel memory confirm|reject {record['id']}"
        )
    return Reply.of(answer, yes=outcome != "flagged", text="\n".join(lines))


def learned(change: Data) -> Reply:
    """The model chose the slot, so it is named even where no record shows it."""
    answer = {**change, "error": None}
    if change["record"]:
        return changed(answer)
    is_absent = change["outcome"] == "absent"
    has = "has no live value" if is_absent else "already has that value"
    text = "{outcome}: {subject} {predicate} {}".format(has, **change)
    return Reply.of(answer, yes=not is_absent, text=escape_controls(text))


def line(record: Data) -> str:
    return escape_controls(f"{record['id']} {record['line']}")


def listed(records: Iterable[Data]) -> str:
    return "\n".join(map(line, records))


def page(answer: Data) -> Reply:
    more = f"\nand {answer['omitted']} more" if answer.get("omitted") else ""
    return Reply.of(answer, (listed(answer.get("records", ())) or "Nothing.") + more)
