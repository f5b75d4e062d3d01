"""What passes between test selection and the processes that run tests.

A dependency is a string: one of these prefixes, and what it is about.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import getpid
from pathlib import Path
from typing import TypedDict

#: A file's content, whether and what it is, a folder's listing, and a file's size and time.
FILE, KIND, FOLDER, STAMP = "file:", "kind:", "folder:", "stamp:"
#: Whether a folder holds a module of some name.
MODULE = "module:"
VARIABLE, ALL_VARIABLES = "variable:", "variable:*"
#: No dependency. It marks the code that read a variable to which the test had given another value.
PATCHED = "patched:"
#: Nor is this. It marks a name that the scope replaced for a while, or with `*` any name.
MOCKED = "mocked:"
#: Nor this. It marks a cache that was filled before any test, so an import may read it.
FILLED_EARLY = "early:"
#: Nor this. It marks a file whose tests do not go by the names of its functions.
COLLECTED_WHOLE = "whole:"
#: What applies to a file's tests without their naming it, such as `pytestmark`.
AROUND = "around:"
#: An entry of a library's cache that a test looked for, and one that it left behind.
SOUGHT, LEFT = "sought:", "left:"
#: The name for what a scope left in Django's cache. That scope follows.
CACHED_BY = "Django's cache after "
#: It marks a library's object that the scope left changed. The function that did so follows.
CHANGED_IN = "changed:"
#: It follows the name of a library's object, for a change to a container inside that.
IN_LIBRARY = "@"
#: It follows the name of an HTTP client, for a change to what that sends, such as a cookie.
IN_CLIENT = "^"
#: A function, a name that no function spells out, and all the globals of a module.
FUNCTION, NAME, GLOBALS = "function:", "name:", "globals:"
#: Something that cannot be followed. Whatever depends on it runs every time.
UNSEEN = "unseen:"
STARTS_A_PROCESS = f"{UNSEEN}it starts a process"
#: The scopes, each of which has dependencies of its own. All tests depend on the first two.
START, LIBRARIES = "start:", "libraries:"
IMPORT, COLLECT, FIXTURE, TEST, STATE = "import:", "collect:", "fixture:", "test:", "state:"
BEFORE_TESTS, DURING_TESTS = (START, IMPORT, COLLECT), (TEST, FIXTURE)

#: This variable is set for a pytest that was started again, and says with which tests.
RERUN, MORE_TESTS, ALL_TESTS = "VEREL_RERUN", "more", "all"

CONSTRUCTORS = ("__init__", "__new__", "__post_init__")

#: A piece of code, by its file, its first line and its name.
Place = tuple[str, int, str]


class SelectionRequest(TypedDict):
    #: Where each process leaves its `DependencyTrace`.
    folder: str
    #: The files and folders not to collect, and the tests not to run in those that are collected.
    uncollected: list[str]
    reused: list[str]
    #: The files whose tests are all known, with the ids of those that run.
    trimmed: dict[str, list[str]]


@dataclass(frozen=True)
class Observed:
    """What one scope was seen to do."""

    calls: frozenset[Place] = frozenset()
    #: Each dependency outside the code, with the project's function that led to it.
    reads: frozenset[tuple[str, Place | None]] = frozenset()
    #: The names of the long-lived objects that it left changed.
    writes: frozenset[str] = frozenset()


@dataclass
class DependencyTrace:
    scopes: dict[str, Observed] = field(default_factory=dict)
    #: By the file of each of the project's modules: its name, and the scope that imported it.
    modules: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The file of each collected test, and the folders that collection walked through.
    tests: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    #: The files of which only some functions were collected.
    trimmed: list[str] = field(default_factory=list)
    #: The name of every module that was loaded.
    loaded: list[str] = field(default_factory=list)
    #: Each caller and callee that were seen together, in any scope.
    call_pairs: list[tuple[Place, Place]] = field(default_factory=list)
    #: The constructors of objects that a library makes and may keep.
    constructors: list[Place] = field(default_factory=list)
    #: The files of the project's modules that could not be imported.
    failed_imports: list[str] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        """Most tests share most of their places, so each is written once."""
        places: dict[Place | None, int] = {}
        scopes = {
            name: [
                [places.setdefault(place, len(places)) for place in seen.calls],
                [(key, places.setdefault(place, len(places))) for key, place in seen.reads],
                [*seen.writes],
            ]
            for name, seen in self.scopes.items()
        }
        pairs = [[places.setdefault(p, len(places)) for p in pair] for pair in self.call_pairs]
        text = json.dumps(
            {**vars(self), "scopes": scopes, "call_pairs": pairs, "places": [*places]}
        )
        draft = folder / f"{getpid()}.draft"
        draft.write_text(text, "ascii")
        draft.replace(draft.with_suffix(".json"))

    @classmethod
    def load_all(cls, folder: Path) -> Iterator["DependencyTrace"]:
        for file in sorted(folder.glob("*.json")):
            data = json.loads(file.read_bytes())
            places = [place and tuple(place) for place in data.pop("places")]
            data["scopes"] = {
                name: Observed(
                    frozenset(map(places.__getitem__, calls)),
                    frozenset((key, places[place]) for key, place in reads),
                    frozenset(writes),
                )
                for name, (calls, reads, writes) in data["scopes"].items()
            }
            data["call_pairs"] = [(places[one], places[other]) for one, other in data["call_pairs"]]
            data["constructors"] = [*map(tuple, data["constructors"])]
            yield cls(**data)
