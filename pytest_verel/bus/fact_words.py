"""The digest that names a fact in a receipt, and the words by which a rule matches a failure."""

import re
import unicodedata
from collections.abc import Iterable

from pytest_verel.bus.digests import digest

#: They stand in nearly every failure, so no rule can rest on them.
_BOILERPLATE = frozenset(
    {"a", "an", "and", "be", "but", "failed", "for", "in", "is", "of", "or", "py", "src", "test"}
    | {"tests", "the", "to", "with"}
)


def name_key(name: str) -> str:
    """Normalize a name, so that case and separators do not matter."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(re.sub(r"[_-]", " ", folded).split()) or folded


def fact_digest(
    subject: str, predicate: str, text: str, when: Iterable[str] = (), unless: Iterable[str] = ()
) -> str:
    """What a receipt must name to vouch for this fact, or for this rule with its condition."""
    condition = [sorted(condition_words(words)) for words in (when, unless)]
    text = unicodedata.normalize("NFC", text.strip())
    return digest(["fact/1", name_key(subject), name_key(predicate), text, *condition])


def telling_words(text: str) -> list[str]:
    """Return the distinct words in order, without numbers and words that every failure has."""
    words = re.findall(r"[^\W_]+", text.casefold())
    kept = (word for word in words if word[1:] and not word[0].isdigit())
    return [word for word in dict.fromkeys(kept) if word not in _BOILERPLATE]


def condition_words(given: Iterable[str]) -> list[str]:
    return telling_words(given if isinstance(given, str) else " ".join(given))
