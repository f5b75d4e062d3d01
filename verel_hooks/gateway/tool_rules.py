"""Classify a tool call as safe, consequential or irreversible, by the tool's name."""

import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from fnmatch import fnmatchcase

from pytest_verel.messages.patterns import lazy_pattern


class ActionClass(str, Enum):
    SAFE = "safe"
    CONSEQUENTIAL = "consequential"
    IRREVERSIBLE = "irreversible"


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


IRREVERSIBLE_VERBS = word_set("""
    delete destroy drop deploy release publish push rm rmdir remove revoke terminate merge purge
    wipe truncate reset kill rollback erase uninstall unpublish promote ship shutdown teardown
    send pay refund transfer yank
""")
_CHANGING_VERBS = word_set("""
    write create update edit commit set put patch apply insert rename move save add modify replace
    execute exec run eval upload upsert install clear grant mutate alter overwrite post
""")
READING_VERBS = word_set("""
    read list get search fetch view show query status describe inspect diff find count head grep
    glob ls lookup
""")
#: After a reading verb, these name what is read, as in `get_merge_request`.
_ALSO_NOUNS = word_set("release merge commit patch run set post refund transfer")
_NAMESPACES = word_set("git github gitlab web google slack jira")
_CONJUNCTIONS = word_set("and or then")
DROPPING = lazy_pattern(r"\b(drop|truncate|delete\s+from|flush(all|db))\b", re.IGNORECASE)
_WRITING = lazy_pattern(
    r"\b(insert|update|delete|merge|replace\s+into|alter|create|grant|revoke|call|mutation)\b",
    re.IGNORECASE,
)


class ToolRules:
    """What `Policy` does. An agent's hook uses this, since `dataclasses` is slow to import."""

    allow: Collection[str] | None = None

    def __init__(self, deny: Collection[str], overrides: Mapping[str, ActionClass]) -> None:
        self.deny, self.overrides = deny, overrides

    def denies(self, tool: str) -> bool:
        is_listed = self.allow is None or any(fnmatchcase(tool, name) for name in self.allow)
        return not is_listed or any(_answers_to(tool, name) for name in self.deny)

    def override(self, tool: str) -> ActionClass | None:
        return strictest(given for name, given in self.overrides.items() if _answers_to(tool, name))

    def classify(self, tool: str, arguments: Mapping[str, object] | None = None) -> ActionClass:
        words = words_of(bare_name(tool))
        texts = (arguments or {}).values() if {"query", "sql"} & {*words} else ()
        classes = [_by_verbs(words), *(_by_statement(str(text)) for text in texts)]
        return self.override(tool) or strictest(classes) or ActionClass.CONSEQUENTIAL


def strictest(classes: Iterable[ActionClass]) -> ActionClass | None:
    return max(map(ActionClass, classes), key=list(ActionClass).index, default=None)


def bare_name(tool: str) -> str:
    """Return a tool's name without the server's prefix in `mcp__github__create_issue`."""
    return tool.split("__", 2)[-1] if tool.startswith("mcp__") else tool


def words_of(name: str) -> list[str]:
    return [
        word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+", name)
    ]


def fits(name: str, pattern: str) -> bool:
    """As `fnmatchcase`, which compiles a pattern even where its first letter tells."""
    if pattern[:1] not in "*?[" and pattern[0] != name[:1]:
        return False
    return name == pattern if {*"*?["}.isdisjoint(pattern) else fnmatchcase(name, pattern)


def _answers_to(tool: str, pattern: str) -> bool:
    names = (tool, bare_name(tool), "_".join(words_of(bare_name(tool))))
    is_alike = "*" not in pattern and words_of(pattern) == words_of(bare_name(tool))
    return is_alike or any(fits(name.lower(), pattern.lower()) for name in names)


def _by_statement(text: str) -> ActionClass:
    """Classify a statement, since a tool that is named `query` runs whatever it is given."""
    if DROPPING.search(text):
        return ActionClass.IRREVERSIBLE
    return ActionClass.CONSEQUENTIAL if _WRITING.search(text) else ActionClass.SAFE


def _by_verbs(words: list[str]) -> ActionClass:
    """Only a name that starts by reading is safe: `clear_search` and `execute_query` do not."""
    first, *rest = (words[1:] if words and words[0] in _NAMESPACES else words) or [""]
    only_reads = first in READING_VERBS and _CONJUNCTIONS.isdisjoint(rest)
    verbs = set(words) - _ALSO_NOUNS if only_reads else set(words)
    if verbs & IRREVERSIBLE_VERBS:
        return ActionClass.IRREVERSIBLE
    is_safe = only_reads and not verbs & _CHANGING_VERBS
    return ActionClass.SAFE if is_safe else ActionClass.CONSEQUENTIAL
