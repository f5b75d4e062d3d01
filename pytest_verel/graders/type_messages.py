"""Take a type checker's message apart, since the types that it spells out drift.

An edit elsewhere can reorder a union, add a member to it or rename a class. The error is the same.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

#: Suggestions, counts of what was left out, and the place of an overload in its list.
_INCIDENTAL = re.compile(
    r"[;.] (maybe|[Dd]id you mean) [^?]*\?|<\d+ more items?>|(?<=signature) \d+"
    r"|(?<=signatures) \d+ and \d+"
)
#: A list of what is wrong. One more in it is one more error.
_FAULTS = re.compile(
    r"\b(key|argument|attribute)s? \(?(\"\w[^\"]*\"(?:(?:, | and )\"[^\"]*\")*)\)?"
)
_LISTS_FAULTS = ("Missing ", "Extra ", "Cannot instantiate ")
_TOKEN = re.compile(r"""b?'[^']*'|"[^"]*"|-?[\w.]+|[][<>]""")
_TRANSPARENT = ("Union", "Optional")


@dataclass(frozen=True)
class TypeMessage:
    #: Its own words.
    wording: str
    #: The members of each type that it quotes. `list[int]` has `list` and `list int`.
    types: list[list[tuple[str, ...]]]
    faults: list[str]

    @classmethod
    def parse(cls, message: str) -> "TypeMessage":
        message, faults = _INCIDENTAL.sub("", message), []
        if message.startswith(_LISTS_FAULTS) and (listed := _FAULTS.search(message)):
            faults = re.findall(r'"([^"]*)"', listed[2])
            message = message.replace(listed[0], listed[1], 1)
        mark = next((sign for sign in message if sign in "\"'"), '"')  # mypy's or tsc's
        one = f"{mark}[^{mark}]*{mark}"
        quoted = re.compile(rf"\({one}(?:, {one})*(?:, \.\.\.)?\)|{one}")
        types = [[*_members(text.replace(mark, " "))] for text in quoted.findall(message)]
        return cls(quoted.sub("_", message), types, faults)

    def unnamed(self, kept: Collection[str]) -> list[list[tuple[str, ...]]]:
        """Return `types` without the names of classes or the values of literals, except `kept`."""

        def blank(name: str) -> str:
            is_a_name = name != "None" and not name.lstrip("_")[:1].islower()
            return "" if is_a_name and name not in kept else name

        return [[tuple(map(blank, member)) for member in members] for members in self.types]


def _members(spelling: str) -> Iterator[tuple[str, ...]]:
    around: list[str] = []
    last = ""
    for token in _TOKEN.findall(spelling.replace("->", "").replace("=>", "")):
        if token in "[<":
            around.append(last)
            last = ""
        elif token in "]>":
            del around[-1:]
            last = ""
        # mypy adds the module when two classes share a name.
        elif (name := token.rpartition(".")[2] if token[-1].isalnum() else token).strip("."):
            last = "" if name in _TRANSPARENT else name
            if name != "Union":
                yield (*filter(None, around), "None" if name == "Optional" else name)
