"""Guards that let a replayed test module import and run although the code has lost a name.

`graders/integrity/missing_names.py` rewrites the module so that it uses them.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any


@dataclass
class CaughtErrors:
    """What the guards have caught in this process."""

    defined_in: Mapping[str, str] = field(default_factory=dict)
    is_api_change: Callable[[BaseException], bool] = lambda error: False
    #: Why each name was never bound.
    unbound: dict[str, BaseException] = field(default_factory=dict)
    #: The file and the place of each function or class that could not be defined, and why.
    undefined: list[tuple[str, str, BaseException]] = field(default_factory=list)
    #: The errors of the asserts that the running test has passed over.
    passed_over: list[BaseException] = field(default_factory=list)


CAUGHT = CaughtErrors()


@dataclass
class DefinitionGuard(AbstractContextManager[object]):
    names: Sequence[str]
    place: str
    #: The name that a `from` import asks for.
    imported: str | None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        namespace = sys._getframe(1).f_globals
        if not self._follow_move(namespace):
            CAUGHT.unbound.update(dict.fromkeys(self.names, error))
            CAUGHT.undefined += [(namespace["__file__"], self.place, error)] if self.place else []
        return True

    def _follow_move(self, namespace: dict[str, Any]) -> bool:
        with suppress(Exception):
            name = self.imported or ""
            namespace[self.names[0]] = getattr(import_module(CAUGHT.defined_in[name]), name)
            return True
        return False


class AssertGuard(AbstractContextManager[object]):
    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None or not CAUGHT.is_api_change(error):
            return False
        CAUGHT.passed_over.append(error)
        return True
