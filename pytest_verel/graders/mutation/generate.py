"""Walk a file, and make the mutants of what the change wrote."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from pytest_verel.graders.mutation import droppable_calls, equivalents, exemptions
from pytest_verel.graders.mutation.declarations import Declarations
from pytest_verel.graders.mutation.operators import Operators
from pytest_verel.graders.mutation.platforms import (
    Platform,
    catches_missing_import,
    is_named_for_another,
)
from pytest_verel.graders.mutation.pragmas import muted_lines
from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.graders.mutation.tuning import Tuning
from pytest_verel.messages.mutation import Edit, Mutant, OuterFunction
from pytest_verel.system.changed_lines import Written
from pytest_verel.system.statements import Definition, is_prose, parts
from pytest_verel.tracing.probes import probe_name
from pytest_verel.tracing.syntax import Function, bodies, defaults, first_line

_PLAIN_DECORATORS = ("staticmethod", "classmethod")
_OPERATIONS = ast.BinOp | ast.BoolOp
#: These do something even where no operator applies, so a test must at least reach them.
_LOGIC = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Delete, ast.Expr, ast.Return, ast.Raise),
    *(ast.For, ast.AsyncFor, ast.With, ast.AsyncWith, ast.Break, ast.Continue),
)


@dataclass(frozen=True)
class _Place:
    #: The functions and classes around it, from the outermost.
    scopes: tuple[Definition, ...] = ()
    parent: ast.stmt | None = None
    outer: OuterFunction | None = None
    optional: bool = False
    block_end: int = 0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(scope.name for scope in self.scopes)

    @property
    def classes(self) -> list[ast.ClassDef]:
        return [scope for scope in self.scopes if isinstance(scope, ast.ClassDef)]


class MutantGenerator:
    def __init__(
        self,
        path: str,
        number: int,
        text: str,
        module: ast.Module,
        written: Written,
        names: ProjectNames,
    ) -> None:
        self._path, self._number, self._module, self._written = path, number, module, written
        self._declarations, self._tuning = Declarations(path, module, names), Tuning(path, names)
        self._operators, self._platform = Operators(text), Platform(module)
        self._muted = muted_lines(text)
        self._changed = written.lines - self._muted
        #: The changed lines that a pragma keeps from us.
        self.suppressed = written.lines & self._muted
        top = _Place(optional=is_named_for_another(path), block_end=text.count("\n") + 1)
        self.mutants = sorted(self._body(module.body, top), key=lambda mutant: mutant.line)

    def _body(self, body: list[ast.stmt], place: _Place) -> Iterator[Mutant]:
        for index, (node, following) in enumerate(zip_longest(body, body[1:])):
            if self._changed_in(node) and not self._is_passed_over(body, index, place):
                yield from self._own(node, body[index - 1] if index else None, following, place)
                for inner in bodies(node):
                    yield from self._body(inner, self._inside(node, inner, place))
            if self._platform.ends_here(node):
                place = replace(place, optional=True)

    def _is_passed_over(self, body: list[ast.stmt], index: int, place: _Place) -> bool:
        if exemptions.is_exempt(body[index]):
            return True
        if not place.outer:
            return False
        if commit := droppable_calls.commit_beside(body, index, place.scopes[-1]):
            return self._changed_in(commit)
        return droppable_calls.fills_cache(body, index, place.scopes[-1])

    def _own(
        self, node: ast.stmt, previous: ast.stmt | None, following: ast.stmt | None, place: _Place
    ) -> list[Mutant]:
        """Return the mutants of a statement, less those of its body."""
        owner = place.classes[-1] if place.classes else None
        if isinstance(node, ast.Expr) and equivalents.is_idle_call(node.value, owner):
            return []
        # That no test reaches it is old debt, if only a URL or a name in it is new.
        if place.outer and not bodies(node) and self._written.only_edits_text(node):
            place = replace(place, optional=True)
        mutants = []
        for edit, path in self._edits(node, following):
            if edit.operator == "constant" and equivalents.is_carry(node, place.parent):
                continue
            if edit.operator == "boundary" and equivalents.is_never_equal(path[-1], previous):
                continue
            if edit.operator != "guard" and self._needs_no_test(path, place):
                continue
            if parameter := _plain_default(path, place):
                assert isinstance(node, Function)
                # It matters to the tests that call the function, not to all that import it.
                start = next(inner for inner in node.body if not is_prose(inner))
                mutant = self._mutant(start, edit, self._inside(node, node.body, place))
                mutants.append(replace(mutant, parameter=parameter))
            else:
                mutants.append(self._mutant(node, edit, place))
        is_logic = place.outer and isinstance(node, _LOGIC)
        is_own_change = node.lineno in self._changed or not bodies(node)
        return mutants or ([self._mutant(node, None, place)] if is_logic and is_own_change else [])

    def _needs_no_test(self, path: list[ast.AST], place: _Place) -> bool:
        is_declared = not place.outer and self._declarations.covers(path, place.classes)
        return is_declared or self._tuning.covers(path, [self._module, *place.scopes])

    def _edits(
        self, statement: ast.stmt, following: ast.stmt | None
    ) -> list[tuple[Edit, list[ast.AST]]]:
        """Return each edit, with the nodes that lead from the statement to it."""
        found = []
        pending: list[list[ast.AST]] = [[statement]]
        while pending:
            *ancestors, node = path = pending.pop()
            is_old = isinstance(node, _OPERATIONS) and self._written.only_swaps_calls(node)
            for edit in () if is_old else self._operators.edits(node, ancestors, following):
                if self._operators.line_of(edit) not in self._muted:
                    found.append((edit, path))
            pending += [
                [*path, part]
                for part in reversed(parts(node))
                if not isinstance(part, ast.expr) or self._changed_in(part)
                if not self._written.leaves_alone(part)
                if not (exemptions.is_inert(part, node) or self._platform.is_asked(part))
                if not self._platform.is_never_chosen(part, node)
            ]
        # The first survivor of a line is the one that is shown, so the most telling come first.
        return sorted(found, key=lambda pair: pair[0].operator in ("constant", "return"))

    def _mutant(self, probed: ast.stmt, edit: Edit | None, place: _Place) -> Mutant:
        return Mutant(
            self._path,
            self._operators.line_of(edit) if edit else probed.lineno,
            edit,
            probe_name(self._number, probed),
            ".".join(place.names),
            place.block_end,
            place.outer,
            optional=place.optional,
        )

    def _inside(self, node: ast.stmt, body: list[ast.stmt], place: _Place) -> _Place:
        optional = False
        match node:
            case ast.ClassDef():
                place = replace(place, scopes=(*place.scopes, node))
                optional = is_named_for_another(node.name)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                own = OuterFunction(place.names, first_line(node), node.end_lineno or 0)
                place = replace(place, scopes=(*place.scopes, node), outer=place.outer or own)
                optional = is_named_for_another(node.name) or node.name == "__repr__"
                optional |= exemptions.only_launches(node)
                if node.name == "__str__":  # a model's label in the admin
                    optional = self._declarations.is_library_subclass(place.classes)
            case ast.If():
                optional = not self._platform.can_be(node.test, body is node.body)
            case ast.Try():
                fallbacks = [h.body for h in node.handlers if catches_missing_import(h)]
                optional = bool(fallbacks) and body in [node.orelse, *fallbacks]
        block_end = body[-1].end_lineno or 0
        return replace(place, parent=node, optional=place.optional or optional, block_end=block_end)

    def _changed_in(self, node: ast.stmt | ast.expr) -> bool:
        first = first_line(node) if isinstance(node, ast.stmt) else node.lineno
        return not self._changed.isdisjoint(range(first, (node.end_lineno or first) + 1))


def _plain_default(path: list[ast.AST], place: _Place) -> str | None:
    """Return the parameter, if the edit is to a literal default that no decorator can read."""
    function = path[0]
    if place.outer or not (isinstance(function, Function) and path[1] is function.args):
        return None
    if any(exemptions.dotted(d) not in _PLAIN_DECORATORS for d in function.decorator_list):
        return None
    is_literal = all(isinstance(node, ast.Constant | ast.UnaryOp) for node in path[2:])
    is_literal &= isinstance(path[-1], ast.Constant)
    names = (name for name, default in defaults(function).items() if default is path[2])
    return next(names, None) if is_literal else None
