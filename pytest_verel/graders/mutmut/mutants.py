"""Read the mutants that mutmut made of a file, and what became of them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_verel.bus.mutation_types import Fate
from pytest_verel.system.changed_lines import common_prefix_length

#: Any other status is "not run" or "suspicious". mutmut exits 0 even when every mutant ends so.
_FATES = {
    0: Fate.SURVIVED,
    **dict.fromkeys([1, 3], Fate.KILLED),
    **dict.fromkeys([36, 24, -24, 152, 255], Fate.STOPPED),
    **dict.fromkeys([-9, -11], Fate.KILLED),  # by crashing the interpreter
    **dict.fromkeys([5, 33], Fate.UNREACHED),
}


@dataclass(frozen=True)
class MutmutMutant:
    #: mutmut's id, such as `shop.cart.xǁCartǁtotal__mutmut_3`.
    name: str
    path: str
    lines: range
    #: The file in which mutmut wrote out every version of every function.
    mutated_file: Path

    @property
    def function(self) -> str:
        return self._stem[2:].replace("ǁ", ".")

    @property
    def _stem(self) -> str:
        return self.name.rpartition(".")[2].rpartition("__mutmut_")[0]

    def edit(self) -> tuple[list[str], list[str]]:
        """The lines that the mutant takes away, and those that it puts in their place."""
        before = self._version(f"{self._stem}__mutmut_orig")
        after = self._version(self.name.rpartition(".")[2])
        start = common_prefix_length(before, after)
        end = -common_prefix_length(before[start:][::-1], after[start:][::-1]) or None
        return before[start:end], after[start:end]

    def _version(self, name: str) -> list[str]:
        first, last = _sidecar(self.mutated_file, "spans")["spans"][name]
        lines = self.mutated_file.read_text(encoding="utf-8").split("\n")[first - 1 : last]
        text = "\n".join(lines).replace(name, self.function.rpartition(".")[2], 1)
        return text[text.rfind("\n", 0, text.find("def ")) + 1 :].rstrip().split("\n")


def was_mutated(mutated_file: Path) -> bool:
    return Path(f"{mutated_file}.meta").is_file()


def read_mutants(path: str, mutated_file: Path) -> list[MutmutMutant]:
    spans = _sidecar(mutated_file, "meta")["source_span_by_key"]
    return [
        MutmutMutant(name, path, range(first, last + 1), mutated_file)
        for name, (first, _, last, _) in spans.items()
    ]


def read_fates(mutated_file: Path) -> dict[str, Fate]:
    codes = _sidecar(mutated_file, "meta")["exit_code_by_key"]
    return {name: _FATES.get(code, Fate.UNTRIED) for name, code in codes.items()}


def _sidecar(mutated_file: Path, suffix: str) -> Any:
    return json.loads(Path(f"{mutated_file}.{suffix}").read_bytes())
