"""A probe is a marker before a statement, which records at almost no cost that the statement ran.

`sys.settrace` would slow the whole suite on Python 3.11, and coverage.py holds that hook anyway. So
each chosen statement is compiled with `TABLE["name"]` before it, on its own line. The table is a
constant of the code, so no name appears in any namespace.
"""

import ast
import functools
import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from types import CodeType, FunctionType
from typing import Any

from pytest_verel.messages.trace_request import ProbedFile
from pytest_verel.tracing.ignore_warnings import ignore_warnings
from pytest_verel.tracing.syntax import bodies, first_line

_PLACEHOLDER = b"the table of pytest-verel's probes"
#: Counting would slow a tight loop too much.
_MOST_RUNS_COUNTED = 10_000


class ProbeTable(dict[str, None]):
    """The probes that ran since it was last emptied. Only the first run of each calls Python."""

    __hash__ = object.__hash__  # type: ignore[assignment]  # a code object hashes its constants

    def __init__(self, on_first_run: Callable[[str], None]) -> None:
        self.on_first_run = on_first_run

    def __missing__(self, probe: str) -> None:
        self[probe] = None
        self.on_first_run(probe)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __reduce__(self) -> tuple[Any, ...]:
        """For a function that cloudpickle sends to where we are not installed."""
        return defaultdict, (int,)

    def drain(self) -> set[str]:
        probes = set()
        while self:  # another thread may be adding to it
            probes.add(self.popitem()[0])
        return probes

    def count_runs(self) -> Callable[[], Counter[str]]:
        """Start to count every run of each probe. Return the function that drains the counts."""
        runs: Counter[str] = Counter()

        def note(probe: str) -> None:
            runs[probe] += 1
            if runs[probe] < _MOST_RUNS_COUNTED:
                self.pop(probe, None)

        def drain() -> Counter[str]:
            counted = runs.copy()
            runs.clear()
            self.clear()
            return counted

        self.on_first_run = note
        return drain


def probe_name(number: int, statement: ast.stmt) -> str:
    """Name a probe by where its statement starts, which no edit inside the statement moves."""
    return f"{number}-{statement.lineno}-{statement.col_offset}"


def compile_plain(code: str | ast.Module, file: str, flags: int = 0) -> CodeType:
    with ignore_warnings():  # the real import has shown them already
        compiled: CodeType = compile(code, file, "exec", flags, dont_inherit=True)
    return compiled


def parse(text: str) -> ast.Module:
    with ignore_warnings():
        return ast.parse(text)


def compile_probed(
    module: ast.Module,
    number: int,
    probes: Mapping[str, str],
    table: ProbeTable,
    file: str,
    flags: int = 0,
) -> CodeType:
    """Compile with probes. `probes` maps each one's name to the key that it puts in the table."""
    _insert(module, number, probes, lambda name: f"{_PLACEHOLDER!r}[{probes[name]!r}]")
    return _with_table(compile_plain(module, file, flags), table)


def probed_text(target: ProbedFile, folder: str) -> str:
    """Return text that any process can run, where each probe creates a file in `folder`."""

    def touch(name: str) -> str:
        os, file = "__import__('os')", repr(f"{folder}/{name}")
        return f"{os}.access({file}, 0) or {os}.close({os}.open({file}, {os}.O_CREAT))"

    module = parse(target.text)
    _insert(module, target.number, target.probes, touch)
    shebang = target.text.partition("\n")[0] if target.text.startswith("#!") else ""
    return f"{shebang}\n{ast.unparse(module)}\n"


def by_place(code: CodeType) -> dict[tuple[str, int], CodeType]:
    """Return the `def`s inside some code. A lambda has no statement, and so no probe."""
    found = [code]
    for outer in found:
        found += [constant for constant in outer.co_consts if isinstance(constant, CodeType)]
    return {place(inner): inner for inner in found if inner.co_name.isidentifier()}


def place(code: CodeType) -> tuple[str, int]:
    return getattr(code, "co_qualname", code.co_name), code.co_firstlineno  # 3.10 lacks it


def live_functions(
    target_of: Callable[[str], ProbedFile | None], *, only_new: bool = False
) -> defaultdict[str, list[FunctionType]]:
    """Find the targets' functions through `gc`, since some are in closures and have no name."""
    found = defaultdict(list)
    if not only_new:  # what was made before the last `gc.freeze` would not be listed
        gc.unfreeze()
    functions = [each for each in gc.get_objects() if type(each) is FunctionType]
    for function in functions:
        if target := target_of(function.__code__.co_filename):
            found[target.path].append(function)
    return found


def behind_lru_caches() -> set[tuple[str, int]]:
    """Return the file and first line of each function that an `lru_cache` wraps."""
    wrapper = type(functools.cache(print))
    wrapped = [vars(each).get("__wrapped__") for each in gc.get_objects() if type(each) is wrapper]
    codes = (function.__code__ for function in wrapped if type(function) is FunctionType)
    return {(code.co_filename, code.co_firstlineno) for code in codes}


def _insert(
    module: ast.Module, number: int, probes: Container[str], spell: Callable[[str], str]
) -> None:
    pending = [module.body]
    while pending:
        body = pending.pop()
        pending += [inner for node in body for inner in bodies(node)]
        for index in reversed(range(len(body))):
            if (name := probe_name(number, body[index])) in probes:
                probe = parse(spell(name)).body[0]
                line, column = first_line(body[index]), body[index].col_offset
                for node in ast.walk(probe):
                    vars(node).update(
                        lineno=line, end_lineno=line, col_offset=column, end_col_offset=column
                    )
                body.insert(index, probe)


def _with_table(code: CodeType, table: ProbeTable) -> CodeType:
    def swap(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _with_table(constant, table)
        return table if type(constant) is bytes and constant == _PLACEHOLDER else constant

    return code.replace(co_consts=tuple(map(swap, code.co_consts)))
