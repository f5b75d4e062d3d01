"""Put a mutant into a running process."""

import __future__

import ast
from collections.abc import Sequence
from types import CodeType, FunctionType

from pytest_verel.messages.mutation import Mutant, OuterFunction
from pytest_verel.tracing import probes
from pytest_verel.tracing.syntax import Function, defaults, first_line
from pytest_verel.tracing.tracer import Tracer

#: The mutant's probe puts this in the table, as proof that the mutated code ran.
MUTANT_RAN = "mutant"


def swap_in(mutant: Mutant, tracer: Tracer, functions: Sequence[FunctionType]) -> None:
    """Mutate the file's live `functions`, and the file itself if it is imported later."""
    assert mutant.edit
    target, outer, usual = tracer.targets[mutant.path], mutant.outer, tracer.replacement
    text, probe = mutant.edit.apply(target.text), {mutant.probe: MUTANT_RAN}

    def compiled(module: ast.Module, file: str, flags: int = 0) -> CodeType:
        return probes.compile_probed(module, target.number, probe, tracer.table, file, flags)

    tracer.replacement = lambda imported, file: (
        compiled(probes.parse(text), file) if imported is target else usual(imported, file)
    )
    tracer.table.clear()
    if not outer:
        return
    near = [f for f in functions if outer.first_line <= f.__code__.co_firstlineno <= mutant.line]
    if not near:
        return
    module = _only(outer, text, text.count("\n") - target.text.count("\n"))
    definitions = {first_line(n): n for n in ast.walk(module) if isinstance(n, Function)}
    for code in {function.__code__ for function in near}:
        if code.co_name.isidentifier() and code.co_freevars:
            _keep_free_variables(definitions[code.co_firstlineno], code)

    sample = near[0].__code__
    flags = sample.co_flags & __future__.annotations.compiler_flag
    codes = probes.by_place(compiled(module, sample.co_filename, flags))
    for function in near:
        function.__code__ = codes.get(probes.place(function.__code__), function.__code__)
        if mutant.parameter and function.__code__.co_firstlineno == outer.first_line:
            _assign_default(function, definitions[outer.first_line], mutant.parameter)


def _only(outer: OuterFunction, text: str, growth: int) -> ast.Module:
    """Parse just one function, at its own lines and inside its classes. A whole file is slow."""
    own = "\n".join(text.split("\n")[outer.first_line - 1 : outer.last_line + growth])
    opening = "if 1:" if own[0] in " \t" else ""
    body = probes.parse(opening + "\n" * (outer.first_line - 1) + own).body
    for name in reversed(outer.classes):
        (holder,) = probes.parse(f"class {name}: pass").body
        assert isinstance(holder, ast.ClassDef)
        holder.body, body = body, [holder]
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
