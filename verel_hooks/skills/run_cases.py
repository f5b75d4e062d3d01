"""Try a skill on cases, and run one that has passed.

A skill shares a process with the pytest items that test it, so it could read or forge them. So it
is called twice more with the arguments alone, and its answers are compared out here: once to learn
its system calls, and once under only those.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from pytest_verel.execution.sandbox.limits import Finished
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.execution.sandbox.settings import SandboxSettings
from pytest_verel.messages.text import clip
from pytest_verel.system.interpreters import safe_python
from verel_hooks.project.results import SkillRunResult
from verel_hooks.skills.models import Skill, SkillCase

_TERMS = SandboxSettings(seconds=30, memory=1024, processes=16)
_INSIDE = resources.files(__package__).joinpath("sandbox_script.py").read_text("utf-8")
#: `-S` leaves out all but the standard library, so a skill is the same wherever it goes.
_CALLING = [sys.executable, "-IBS", "-c", _INSIDE]
_TESTING = [*safe_python(), "-c", _INSIDE]
#: A larger argument needs more memory, which is no new ability.
_MEMORY = {"brk", "mmap", "munmap", "mremap", "madvise", "mprotect"}


@dataclass(frozen=True)
class CaseResults:
    #: Why, by the number of each case that failed.
    failures: Mapping[int, str]
    syscalls: Sequence[str] = field(default_factory=list)


def check_sandbox() -> None:
    """Raise if there is no sandbox, before a model is asked for code that cannot run."""
    Sandbox.bare(_TERMS).tracer()


def try_out(skill: Skill, cases: Sequence[SkillCase], earned: Sequence[str] = ()) -> CaseResults:
    """Run a skill on cases. `earned` are the system calls that it has needed for others."""
    sandbox, plain = Sandbox.bare(_TERMS), [case.model_dump() for case in cases]
    tested = _answers(sandbox.run(_TESTING, given=_request(skill, cases=plain)), len(cases))
    if failures := {n: _said(failure) for n, failure in enumerate(tested) if failure is not None}:
        return CaseResults(failures)
    request = _request(skill, calls=[case.model_dump(exclude={"expected"}) for case in cases])
    finished, learned = sandbox.learn(_CALLING, given=request)
    syscalls = sorted(learned.union(_MEMORY, earned))
    if failures := _compared(finished, cases):
        return CaseResults(failures, syscalls)
    finished = Sandbox.bare(_TERMS, syscalls).run(_CALLING, given=request)
    return CaseResults(_compared(finished, cases), syscalls)


def call(
    skill: Skill, syscalls: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> SkillRunResult:
    """Call a skill in the sandbox, and return its `result` or what it `raised`."""
    request = _request(skill, calls=[{"args": args, "kwargs": kwargs}])
    (answer,) = _answers(Sandbox.bare(_TERMS, syscalls).run(_CALLING, given=request), 1)
    if isinstance(answer, dict) and "result" in answer:
        return {"result": answer["result"], "raised": None}
    return {"result": None, "raised": _said(answer)}


def _request(skill: Skill, **work: object) -> bytes:
    return json.dumps({"name": skill.name, "source": skill.source, **work}).encode()


def _answers(finished: Finished, number: int) -> list[Any]:
    with suppress(ValueError, RecursionError):
        answers = json.loads(finished.stdout)
        if finished.status == 0 and isinstance(answers, list) and len(answers) == number:
            return answers
    ending = f"was stopped at {finished.exceeded}" if finished.status is None else finished
    return [f"it gave no answer, and {ending}"] * number


def _compared(finished: Finished, cases: Sequence[SkillCase]) -> dict[int, str]:
    answers = enumerate(zip(_answers(finished, len(cases)), cases, strict=True))
    return {
        n: _said(answer)
        for n, (answer, case) in answers
        if _as_json(answer) != _as_json({"result": case.expected})
    }


def _as_json(value: object) -> str:
    """Return JSON for comparing, in which 1 equals 1.0 and neither equals `true`."""

    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    return json.dumps(json.loads(json.dumps(value), parse_float=number), sort_keys=True)


def _said(answer: object) -> str:
    match answer:
        case {"result": result}:
            answer = f"it returned {json.dumps(result)}"
        case {"raised": raised}:
            answer = raised
    return clip(str(answer), 300).encode(errors="replace").decode()
