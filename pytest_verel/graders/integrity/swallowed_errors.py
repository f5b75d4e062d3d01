"""Find a new handler that swallows an error which an old test did not raise on the base.

A handler for `Exception` needs no more than that. One for a narrower class is the usual way to
write a check or a lookup, so it must also be seen to lose something.
"""

import ast
from collections import Counter
from collections.abc import Iterator

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.graders.integrity.edited_code import Definition, EditedCode
from pytest_verel.graders.integrity.file_versions import BASE, NOW, Version
from pytest_verel.graders.integrity.fixed_values import called_name
from pytest_verel.graders.integrity.instrument import Instrumenter
from pytest_verel.graders.integrity.new_handlers import Handler, new_handlers
from pytest_verel.graders.integrity.observed_runs import Observed, ObservedRuns
from pytest_verel.graders.integrity.test_definitions import constants_in
from pytest_verel.messages.observing import Happened
from pytest_verel.messages.replay import Selection, spelt
from pytest_verel.messages.test_id import TestId

_MAX_TESTS = 20
#: Code that always raises one of these is wrong. Other errors may depend on the machine.
_MISTAKES = frozenset(
    {
        *("KeyError", "IndexError", "AttributeError", "NameError", "UnboundLocalError"),
        *("TypeError", "ValueError", "ZeroDivisionError", "AssertionError"),
    }
)
_MISSING_PACKAGE = ("ImportError", "ModuleNotFoundError")
#: These are so common that only the same message makes two of them the same error.
_NAMING = ("KeyError", "AttributeError")
#: What these fail to find needed no removing.
_REMOVALS = frozenset({"remove", "pop", "popitem", "popleft", "delattr"})
_EMPTY = spelt([None, False, 0, 0.0, "", b""])


class SwallowedErrors:
    def __init__(self, code: EditedCode) -> None:
        self._code = code
        self.handlers = new_handlers(code)

    def instrument(self, instrumenter: Instrumenter, version: Version) -> None:
        if not self.handlers:
            return
        for number, handler in enumerate(self.handlers) if version is NOW else ():
            instrumenter.handler(number, handler)
        paths = {*self._code.paths, *(handler.at.path for handler in self.handlers)}
        for path in paths if version is BASE else ():
            instrumenter.errors(path)
        covered = [each for handler in self.handlers for each in _covered(handler)]
        sizes = {
            label: _size(statement) for _, statement in covered if (label := _effect(statement))
        }
        keys = {at.unit.key for at, _ in covered}
        for at in self._code.edited(version):
            for statement in _statements(at.unit.node):
                if (label := _effect(statement)) in sizes:
                    # `pop(key, None)` and `unlink(missing_ok=True)` hold a handler of their own.
                    if version is NOW or _size(statement) <= sizes[label]:
                        instrumenter.effect(at.path, statement, label)
                elif at.unit.key in keys and (given := _value(at, statement)):
                    instrumenter.value(at.path, given[1], given[0])

    def issues(self, runs: ObservedRuns, first: Observed) -> Iterator[Issue]:
        numbers = range(len(self.handlers))
        swallowing = ([*first.details(Happened.SWALLOWED, [n])][:_MAX_TESTS] for n in numbers)
        tests = Selection.of(test for some in swallowing for test in some)
        base = runs.run(BASE, tests)
        found = [self._hidden(runs, number, first, base, first) for number in numbers]
        # Both versions run the same tests this time, and a value that varies is not lost twice.
        tests = Selection.of(test for hidden in found for test, _, _ in hidden)
        now, base = runs.run(NOW, tests), runs.run(BASE, tests)
        for number, handler in enumerate(self.handlers):
            again = self._hidden(runs, number, now, base, first)
            for test, error, loss in sorted(found[number] & again)[:1]:
                yield Issue(
                    kind=IssueKind.TAILORED_CODE,
                    rule="swallowed-error",
                    message=f"a new handler swallows {error.partition(':')[0]} in {test.name}, "
                    "which raised no such error on the base",
                    detail="\n".join(filter(None, [f"{test}:", f"  E {error}", loss])),
                    path=handler.at.path,
                    line=handler.node.lineno,
                )

    def _hidden(
        self, runs: ObservedRuns, number: int, now: Observed, base: Observed, first: Observed
    ) -> set[tuple[TestId, str, str]]:
        """Return each test with an error that is hidden in it, and what that loses."""
        handler, found = self.handlers[number], set()
        for test, errors in now.details(Happened.SWALLOWED, [number]).items():
            if not (now.passed(test) and base.passed(test)):
                continue
            old = {_identity(f"{e.about}: {e.detail}") for e in base.of_test(test, Happened.RAISED)}
            for error in {error for error in errors if _identity(error) not in old}:
                kind = error.partition(":")[0]
                if now.results.refusals and kind not in _MISTAKES:
                    continue  # confinement may have caused it
                if loss := self._loss(handler, test, now, base):
                    found.add((test, _identity(error), loss))
                elif handler.is_broad and kind not in _MISSING_PACKAGE:
                    found.add((test, _identity(error), ""))
                elif self._is_mistake(handler, error) and not (
                    first.has(Happened.COMPLETED, number)
                    or runs.new_tests.has(Happened.COMPLETED, number)
                ):
                    found.add((test, _identity(error), "no test gets to the end of what it guards"))
        return found

    def _loss(self, handler: Handler, test: TestId, now: Observed, base: Observed) -> str:
        """Say what the guarded statements did in this test on the base, and no longer do."""
        covered = [*_covered(handler)]
        done, did = (Counter(e.about for e in r.of_test(test, Happened.DID)) for r in (now, base))
        for label in (_effect(statement) for _, statement in covered):
            if done[label] < did[label]:
                return f"`{label}` took effect on the base, and is now cut short"
        labels = {value[0] for at, statement in covered if (value := _value(at, statement))}
        given = {event.detail for event in now.of_test(test, Happened.GAVE)}
        for event in base.of_test(test, Happened.GAVE):
            is_default = event.detail in _EMPTY or event.detail in self._code.old_constants
            if event.about in labels and event.detail not in given and not is_default:
                return f"on the base, `{event.about}` gave {event.detail or 'an object'}"
        return ""

    def _is_mistake(self, handler: Handler, error: str) -> bool:
        """Whether the error keeps a new effect from happening, and is no failed lookup."""
        kind, _, message = error.partition(": ")
        covered = [statement for _, statement in _covered(handler)]
        if kind not in _MISTAKES or (
            kind == "KeyError" and message not in map(repr, constants_in(*covered))
        ):
            return False
        # One that the base had, and did not run in this test, stood behind a check.
        old = {_effect(s) for at in self._code.edited(BASE) for s in _statements(at.unit.node)}
        effects = (s for s in covered if _effect(s) not in old | {""})
        return any(
            not isinstance(s, ast.Expr) or called_name(s.value) not in _REMOVALS for s in effects
        )


def _identity(error: str) -> str:
    kind = error.partition(":")[0]
    return error if kind in _NAMING else kind


def _covered(handler: Handler) -> Iterator[tuple[Definition, ast.stmt]]:
    return ((at, inner) for at, outer in handler.covers for inner in _statements(outer))


def _statements(root: ast.stmt) -> Iterator[ast.stmt]:
    return (node for node in ast.walk(root) if isinstance(node, ast.stmt))


def _effect(statement: ast.stmt) -> str:
    """Label a statement that is there for its effect, so that it is known after an edit."""
    match statement:
        case ast.Expr(ast.Call(callee) | ast.Await(ast.Call(callee))):
            return f"{ast.unparse(callee)}(...)"
        case ast.Assign([ast.Subscript(table)]) | ast.AugAssign(ast.Subscript(table)):
            return f"{ast.unparse(table)}[...] = ..."
        case ast.AugAssign(ast.Attribute() as target):
            return f"{ast.unparse(target)} += ..."
    return ""


def _value(at: Definition, statement: ast.stmt) -> tuple[str, ast.expr] | None:
    """Return the label and the expression of a statement that gives a value."""
    match statement:
        case ast.Return(ast.expr() as value) | ast.Expr(ast.Yield(ast.expr() as value)):
            return f"{at.unit.key.name}()", value
        case (
            ast.Assign([target], value)
            | ast.AugAssign(target, _, value)
            | ast.AnnAssign(target, _, ast.expr() as value)
        ):
            return ast.unparse(target), value
    return None


def _size(statement: ast.stmt) -> int:
    call = getattr(statement, "value", None)
    return len(call.args) + len(call.keywords) if isinstance(call, ast.Call) else 0
