"""Find the values that follow a secret's name: in code, a repr, a DSN, a query or a command."""

import re
from collections.abc import Iterator

from pytest_verel.messages.patterns import lazy_pattern
from pytest_verel.system.masking.names import (
    Secrecy,
    field_secrecy,
    is_secret,
    looks_random,
    variable_secrecy,
)
from pytest_verel.system.masking.shapes import Span

#: A name, and what leads to its value. Python's annotation may stand between them.
_FIELD = lazy_pattern(
    r"""(?<![\w-])(?P<name>[\w-]{2,80})(?![\w-])(?:\\?["']\]?)?"""
    r"""(?P<sign>(?<=["']), (?=b?["'])|>|[ \t]{0,40}(?::[ \t][\w \[\]|.]{1,40}= |"""
    r"(?:==?|:=?|=>)(?!>)[ \t]{0,40}|=> ?))"
)
#: With its value as the next word, or as the next string of a list.
_OPTION = lazy_pattern(r"""--(?P<name>[\w-]{2,80})(?![\w-])(?P<sign>[= ]|["'], (?=["']))""")
#: A string, perhaps within brackets or a call such as `SecretStr(...)`. The quote in
#: `"password: " + typed` opens none.
_QUOTED = lazy_pattern(
    r"(?P<call>\w{1,40}\()?(?:\(\s{0,99})?[bfru]{0,2}(?P<quote>\"\"\"|'''|\\?[\"'])"
    r"(?![\s),])(?P<secret>(?:(?!(?P=quote))(?:\\.|[^\\\n])){4,4000})"
)
#: It ends where the next field of a query, a DSN or a repr starts.
_BARE = lazy_pattern(r"""(?:(?![&;,][\w ]{1,40}=|\\[nrt"']|</)[^\s"'`]){4,1000}""")

_CODE = lazy_pattern(
    r"[A-Za-z_][\w.]{0,80}[(\[]|[A-Za-z_.]{1,80}[,)]|(?:None|True|False|null)\b|[:(\[=>]"
    r"|/[a-z]{1,20}(?:/|$)|/Users/"
)
#: A template's gap, another option or somebody else's mask, unless it looks random.
_STAND_IN = lazy_pattern(r"[-{$%<*/]")
_PROSE = frozenset(
    {"argument", "cannot", "flag", "instead", "must", "needs", "option", "requires", "takes"}
    | {"value", "when", "with"}
)
#: What a form says about its field.
_SENTENCE = lazy_pattern(r"[A-Z][a-z]*(?: \S+){2,}[.!]")
#: A parser's token is a short word or a sign.
_LEXEME = lazy_pattern(r"\D{1,7}")
_IDENTIFIER = lazy_pattern(r"[a-z\d]+[_.][a-z\d_.]+|[A-Z\d]+_[A-Z\d_]+")


def named_secrets(text: str) -> Iterator[Span]:
    for pattern, secrecy_of, clues in (
        (_FIELD, field_secrecy, "=:>,"),
        (_OPTION, variable_secrecy, ["--"]),
    ):
        if not any(clue in text for clue in clues):
            continue
        position = 0
        while name := pattern.search(text, position):
            position, secrecy = name.end("name"), secrecy_of(name["name"])
            span = None if secrecy is Secrecy.NONE else _value_after(name)
            if span and is_secret(secrecy, text[slice(*span)]):
                position = span[1]
                yield span


def _value_after(name: re.Match[str]) -> Span | None:
    text, start = name.string, name.end()
    if quoted := _QUOTED.match(text, start):
        return quoted.span("secret") if _is_a_secret_string(name, quoted) else None
    if _CODE.match(text, start) or not (bare := _BARE.match(text, start)):
        return None
    value = bare[0].rstrip(",;)]}")
    return (start, start + len(value)) if _is_a_secret_word(name, value) else None


def _is_a_secret_string(name: re.Match[str], quoted: re.Match[str]) -> bool:
    value = quoted["secret"]
    if quoted["call"] or (
        name["sign"] == ", " and name.re.pattern == _FIELD.pattern
    ):  # perhaps another name
        return _is_unlike_a_word(value)
    is_lexeme = name["name"].endswith(("token", "Token")) and _LEXEME.fullmatch(value)
    is_template = value.startswith(("{", "${")) and value.endswith("}") and not looks_random(value)
    return not (is_lexeme or is_template or _SENTENCE.fullmatch(value))


def _is_a_secret_word(name: re.Match[str], value: str) -> bool:
    if _STAND_IN.match(value):
        return looks_random(value)
    if name["sign"] in ("=", " "):  # `password=password` passes on a variable
        return value not in _PROSE and value != name["name"]
    return _is_unlike_a_word(value)


def _is_unlike_a_word(value: str) -> bool:
    """Unlikely to be prose, a type or a variable, which may follow a colon or a spaced sign."""
    is_mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    is_odd = looks_random(value) or (is_mixed and not re.fullmatch(r"[A-Za-z]{1,4}\d{1,3}", value))
    return is_odd and not _IDENTIFIER.fullmatch(value)
