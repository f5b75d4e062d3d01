"""What memory tells an agent unasked, less what that agent has been told.

It writes nothing: a record that nobody asked for is no more reachable for having been shown.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_verel.bus.digests import digest
from pytest_verel.memory import index_keys, recalling
from pytest_verel.memory.environment import MemoryEnvironment
from pytest_verel.memory.formatting import condition_of, line_of
from pytest_verel.memory.lessons import verified_rules
from pytest_verel.memory.records import LONGEST_TEXT, Record
from pytest_verel.messages.text import count, fenced
from pytest_verel.system.masking import Redactor

_MATCHES = 5
_HEADING = "verel: from this project's memory. Nobody has verified a candidate."
_MORE = "{} did not fit. See `verel memory recall`."
#: In place of the digest of a record that there was no room for.
_LEFT_OUT = ""
#: A prompt has these whatever it is about.
_SMALL_TALK = re.compile(
    r"""\b(add|again|all|also|any|but|continue|could|fix(ed)?|get|go|ha(s|ve)|if|just|let|look|make
    |me|my|need|no|not|now|ok(ay)?|one|please|so|some|thanks?|then|there|these|they|try|up|us
    |use[sd]?|want|will|would|yes|your?|\w+n['’]t)\b|['’]\w+""",  # noqa: RUF001
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Briefing:
    text: str
    #: A digest of each line that the agent has now been told, by its record's id.
    told: Mapping[str, str]


def brief(env: MemoryEnvironment, prompt: str, budget: int, told: Mapping[str, str]) -> Briefing:
    """Fit the news into `budget` tokens: what is critical, has changed, matches, or is a rule."""
    words = index_keys.without_stop_words(_SMALL_TALK.sub(" ", prompt[: 5 * LONGEST_TEXT]))
    critical, matches = recalling.find(env, recalling.Query(words, _MATCHES, budget, False), [])
    # Rules that found no room wait until they match, or they would fill every prompt's budget.
    rules = [rule for rule in verified_rules(env.writer) if rule.id not in told]
    records = {r.id: r for r in (*critical, *_told_before(env, told), *matches, *rules)}
    is_verified, mask = env.writer.verifier(), Redactor.of(env.environ).text
    lines, now, left_out = list[str](), dict(told), 0
    for record in records.values():
        marks = ["critical"] if record in critical else []
        marks += [condition_of(record.when, record.unless)] if record.when else []
        line = mask(line_of(record, is_verified(record), *marks))
        if told.get(record.id) == (seen := digest(line)[:16]):
            continue
        if recalling.tokens_in(_text([*lines, line], len(records))) <= budget:
            lines.append(line)
            now[record.id] = seen
        elif record.id not in told:
            now[record.id], left_out = _LEFT_OUT, left_out + 1
    text = _text(lines, left_out) if lines or left_out else ""
    return Briefing(text if recalling.tokens_in(text) <= budget else "", now)


def _told_before(env: MemoryEnvironment, told: Mapping[str, str]) -> Iterator[Record]:
    """Yield those records as they are now, and the values that have taken their place."""
    names = [index_keys.of_id(name) for name, seen in told.items() if seen != _LEFT_OUT]
    for scope in env.writer.visible_scopes():
        yield from (records := scope.find(*names))
        slots = {index_keys.of_slot(r.slot) for r in records if r.slot and not r.is_live}
        yield from (record for record in scope.find(*slots) if record.is_live)


def _text(lines: list[str], left_out: int) -> str:
    more = _MORE.format(count(left_out, "record")) if left_out else ""
    return "\n".join(filter(None, [_HEADING, fenced(lines), more]))
