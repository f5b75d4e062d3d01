"""VeriPy's rules for a repair. A missing proof is mended in the `.proofs.dfy` file alone.

Its code and its specification are right as far as VeriPy knows, and to weaken either would hide
the failure.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_verel.bus.intent import CONTRACTS
from pytest_verel.messages.text import some_of
from pytest_verel.system import source
from verel_hooks.gate.verdicts import Finding
from verel_hooks.healing.patches import Patch

_SUFFIX = ".proofs.dfy"
_CLAUSE = re.compile(r"(?m)^\s*#@ (.*\S)")


def module_of(sidecar: str) -> str:
    return sidecar.removesuffix(_SUFFIX) + ".py"


def sidecars(failures: Sequence[Finding]) -> list[str]:
    """Return the proof file of each failure that is a missing proof."""
    paths = {failure.path for failure in failures if failure.path and _lacks_proof(failure)}
    return sorted({p if p.endswith(_SUFFIX) else p.removesuffix(".py") + _SUFFIX for p in paths})


def only_editable(failures: Sequence[Finding]) -> list[str]:
    """Return the only files that a fix may edit, or nothing if another failure needs more."""
    return sidecars(failures) if all(map(_lacks_proof, failures)) else []


def need_a_person(failures: Sequence[Finding]) -> bool:
    """Whether VeriPy could place none of the failures, so that any repair would be a guess."""
    return all(_lacks_proof(failure) and not failure.path for failure in failures)


def faults(changes: Patch, failures: Sequence[Finding], root: Path) -> Iterator[str]:
    """`root` holds the files as they were before any fix."""
    if (allowed := only_editable(failures)) and (others := changes.keys() - allowed):
        yield f"a missing proof is mended in {some_of(allowed)} alone, not in {some_of(others)}"
    refused = {f.path for f in failures if f.grader == CONTRACTS and not _lacks_proof(f)}
    for path in {*map(module_of, sidecars(failures))} & changes.keys() - refused:
        now = source.decode(blob.content) if (blob := changes[path]) else ""
        if Counter(_CLAUSE.findall(now)) != Counter(_CLAUSE.findall(source.read_text(root / path))):
            yield f"it changes a specification that is not proven: {path}"


def _lacks_proof(failure: Finding) -> bool:
    """The grader's advice names the proof file for each of the prover's obligations."""
    is_in_a_proof = _SUFFIX in f"{failure.path} {failure.detail}"
    return failure.grader == CONTRACTS and (is_in_a_proof or failure.rule in ("unknown", "timeout"))
