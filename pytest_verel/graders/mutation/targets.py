"""Make the mutants of each changed file, and list the probes that they need."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_verel.graders.mutation.generate import MutantGenerator
from pytest_verel.graders.mutation.project_names import ProjectNames
from pytest_verel.messages.mutation import Mutant
from pytest_verel.messages.trace_request import ProbedFile
from pytest_verel.system import source
from pytest_verel.system.changed_lines import Written
from pytest_verel.system.paths import lies_in
from pytest_verel.system.project_interpreter import project_interpreter


def is_excluded(path: str, exclude: Iterable[str]) -> bool:
    """Whether the settings keep the file at this path from the project folder from mutation."""
    patterns = (pattern.removeprefix("./").rstrip("/") for pattern in exclude)
    return any(lies_in(path, p) or fnmatchcase(path, p) for p in patterns)


class Targets:
    def __init__(
        self, root: Path, written: Mapping[str, Written | None], names: ProjectNames
    ) -> None:
        """`written` has None for a file that is taken whole."""
        self._names = names
        self.found: dict[str, ProbedFile] = {}
        self.mutants: list[Mutant] = []
        self.suppressed = 0
        #: The files that this Python cannot parse.
        self.unreadable: list[str] = []
        for path, changed in sorted(written.items()):
            self._add(root, path, changed)

    def _add(self, root: Path, path: str, changed: Written | None) -> None:
        text = source.read_text(root / path)
        module = source.parse(text)
        number = len(self.found)
        written = changed or Written({*range(1, text.count("\n") + 2)})
        generator = None
        with suppress(RecursionError):
            if module:
                generator = MutantGenerator(path, number, text, module, written, self._names)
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
    for folder in project_interpreter().site_folders:
        for twin in (Path(folder, *names[start:]) for start in range(len(names))):
            with suppress(OSError):
                if twin.read_bytes() == (root / path).read_bytes():
                    yield twin
