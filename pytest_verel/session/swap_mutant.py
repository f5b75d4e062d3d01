"""Put a mutant into a running process."""

import __future__

import ast
from collections.abc import Sequence
from types import CodeType, FunctionType

from pytest_verel.tracing import probes
from pytest_verel.messages.mutation import Home, Mutant, Target, defaults
from pytest_verel.system.statements import Function, first_line

#: What a mutant's probe leaves in the table, as proof that a pass was a pass with the mutant.
MUTANT_RAN = "mutant"


def mutated_module(mutant: Mutant, target: Target, table: probes.Table, file: str) -> CodeType:
    """For an import that is still to come."""
    assert mutant.edit
    module = probes.parse(mutant.edit.apply(target.text))
    return probes.compile_probed(module, target.number, {mutant.probe: MUTANT_RAN}, table, file)


def swap_in(
    mutant: Mutant, target: Target, table: probes.Table, functions: Sequence[FunctionType]
) -> None:
    """Edit the live functions of the file, wherever references to them have gone."""
    if not (mutant.edit and mutant.home):
        return
    home = mutant.home
    near = [f for f in functions if home.first_line <= f.__code__.co_firstlineno <= mutant.line]
    if not near:
        return
    text = mutant.edit.apply(target.text)
    module = _only(home, text, text.count("\n") - target.text.count("\n"))
    definitions = {first_line(n): n for n in ast.walk(module) if isinstance(n, Function)}
    for code in {function.__code__ for function in near}:
        if code.co_name.isidentifier() and code.co_freevars:
            _keep_free_variables(definitions[code.co_firstlineno], code)

    sample = near[0].__code__
    flags = sample.co_flags & __future__.annotations.compiler_flag
    codes = probes.by_place(
        probes.compile_probed(
            module, target.number, {mutant.probe: MUTANT_RAN}, table, sample.co_filename, flags
        )
    )
    for function in near:
        function.__code__ = codes.get(probes.place(function.__code__), function.__code__)
        if mutant.parameter and function.__code__.co_firstlineno == home.first_line:
            _assign_default(function, definitions[home.first_line], mutant.parameter)


def _only(home: Home, text: str, growth: int) -> ast.Module:
    """One function, at its own lines and inside its classes. A whole file takes far longer."""
    own = "\n".join(text.split("\n")[home.first_line - 1 : home.last_line + growth])
    opening = "if 1:" if own[0] in " \t" else ""
    body = probes.parse(opening + "\n" * (home.first_line - 1) + own).body
    for name in reversed(home.classes):
        (outer,) = probes.parse(f"class {name}: pass").body
        assert isinstance(outer, ast.ClassDef)
        outer.body, body = body, [outer]
    return ast.Module(body, [])


def _keep_free_variables(definition: Function, code: CodeType) -> None:
    """A function's closure is fixed, even if the mutant has dropped its only `super()`."""
    definition.body += probes.parse(f"if 0: {', '.join(code.co_freevars)}").body


def _assign_default(function: FunctionType, definition: Function, parameter: str) -> None:
    given = defaults(definition)
    value = ast.literal_eval(given[parameter])
    if parameter in (function.__kwdefaults__ or {}):
        function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), parameter: value}
    else:
        values = list(function.__defaults__ or ())
        values[list(given).index(parameter)] = value
        function.__defaults__ = tuple(values)
