"""Make the mutants of each changed file, and list the probes that they need."""

import site
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_verel.graders.mutant_reports import is_product_code
from pytest_verel.graders.mutation.generate import MutantGenerator
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.trace_request import ProbedFile
from pytest_verel.system import source
from pytest_verel.system.paths import lies_in


def is_target(path: str, exclude: Iterable[str]) -> bool:
    """Whether to mutate the file at this path from the project folder."""
    patterns = (pattern.removeprefix("./").rstrip("/") for pattern in exclude)
    is_excluded = any(lies_in(path, p) or fnmatchcase(path, p) for p in patterns)
    return is_product_code(path) and not is_excluded


class Targets:
    def __init__(self, root: Path, lines: Mapping[str, Set[int] | None]) -> None:
        """`lines` are the changed ones of each file, or None for all."""
        self.found: dict[str, ProbedFile] = {}
        self.mutants: list[Mutant] = []
        self.suppressed = 0
        #: The files that this Python cannot parse.
        self.unreadable: list[str] = []
        for path, changed in sorted(lines.items()):
            self._add(root, path, changed)

    def _add(self, root: Path, path: str, changed: Set[int] | None) -> None:
        text = source.read_text(root / path)
        module = source.parse(text)
        number = len(self.found)
        lines = {*range(1, text.count("\n") + 2)} if changed is None else changed
        generator = None
        with suppress(RecursionError):
            generator = MutantGenerator(path, number, text, module, lines) if module else None
        if generator is None:
            self.unreadable.append(path)
            return
        self.suppressed += len(generator.suppressed)
        if generator.mutants:
            files = [str(file.resolve()) for file in (root / path, *_installed(root, path))]
            probes = frozenset(mutant.probe for mutant in generator.mutants)
            self.found[path] = ProbedFile(path, number, text, files, probes)
            self.mutants += generator.mutants


def _installed(root: Path, path: str) -> Iterator[Path]:
    """Yield installed copies of the file, which tests import after a plain `pip install .`."""
    names = path.split("/")
    for folder in [*site.getsitepackages(), site.getusersitepackages()]:
        for twin in (Path(folder, *names[start:]) for start in range(len(names))):
            with suppress(OSError):
                if twin.read_bytes() == (root / path).read_bytes():
                    yield twin
