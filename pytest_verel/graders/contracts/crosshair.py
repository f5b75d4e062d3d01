"""Check one function with CrossHair. Only "Confirmed over all paths" is proof: exit 0 is not."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pytest_verel.bus.models import Issue
from pytest_verel.bus.unverified import unverified
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.execution.sandbox.limits import Finished
from pytest_verel.execution.sandbox.running import Sandbox
from pytest_verel.graders.contracts import confirm
from pytest_verel.graders.contracts.targets import ContractFunction
from pytest_verel.graders.tool import from_json
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import clip, last_lines
from pytest_verel.system.interpreters import python_for_pytest

_MESSAGE = re.compile(r"(?m)^(.+?):(\d+): (error|info): ")
_PROVEN, _NO_CONTRACT = "Confirmed over all paths", "no checkable functions"
# The project comes on the path only once CrossHair is loaded, so that none of it can pose as that.
_START = """\
import json, sys
from crosshair.main import main
sys.path[:0] = json.loads(sys.stdin.read())
main(sys.argv[1:])
"""


@dataclass(frozen=True)
class CrossHair:
    workspace: Workspace
    sandbox: Sandbox
    roots: Sequence[str]
    #: Of processor time, for each condition.
    seconds: float
    watch: Callable[[], None]

    def check(self, target: ContractFunction) -> list[Issue] | None:
        """Return the contract's issues, which are none if it is proven. None if it has none."""
        arguments = ["check", f"{target.module}.{target.name}", "--report_all"]
        arguments += [f"--per_condition_timeout={self.seconds}"]
        finished = self._run_python(["-c", _START, *arguments], self.roots)
        issues = [*self._issues(target, finished.stdout)]
        if finished.status == 0 and _NO_CONTRACT in finished.stderr:
            return None
        if not issues and (finished.status != 0 or _PROVEN not in finished.stdout):
            why = last_lines(finished.stderr, 3) if finished.status else ""
            if finished.status is None:
                return [_undecided(target, "timeout", f"CrossHair {finished}", why)]
            return [_undecided(target, "unchecked", "CrossHair cannot check it", why)]
        # Two conditions can give one counterexample.
        return [*{(issue.message, issue.line): issue for issue in issues}.values()]

    def _issues(self, target: ContractFunction, output: str) -> Iterator[Issue]:
        _, *parts = _MESSAGE.split(output)
        for file, line, level, said in zip(*[iter(parts)] * 4, strict=True):
            if said.startswith(_PROVEN) and level == "info":
                continue
            issue = self._confirm_counterexample(target, said.strip()) if level == "error" else None
            issue = issue or _undecided(
                target, "not-confirmed", "it is neither proven nor broken", said
            )
            if self.workspace.locate(file) == target.path and int(line) in target.lines:
                issue.line = int(line)
            yield issue

    def _confirm_counterexample(self, target: ContractFunction, said: str) -> Issue:
        if " when calling " not in said or said.startswith("SideEffectDetected"):
            return _undecided(target, "unchecked", "CrossHair cannot check it", said)
        call = {"module_name": target.module, "name": target.name, "said": said}
        request = {**call, "roots": self.roots, "project": str(self.workspace.root)}
        finished = self._run_python(["-m", confirm.__name__], request)
        answer = from_json(dict[str, str], finished.stdout.rpartition(confirm.MARK)[2])
        if not answer:
            why = "" if answer is not None else f"\nThe attempt {finished}"
            return _undecided(
                target, "unconfirmed", "a counterexample did not hold when run", said + why
            )
        return Issue(
            kind=IssueKind.BROKEN_CONTRACT,
            rule="counterexample",
            message=f"{target.name} breaks its contract: {clip(answer['broken'], 200)}",
            detail=clip(answer["how"]),
            path=target.path,
            line=target.lines[0],
        )

    def _run_python(self, arguments: Sequence[str], request: object) -> Finished:
        command = [*python_for_pytest(self.sandbox.variables), *arguments]
        return self.sandbox.run(command, given=json.dumps(request).encode(), watch=self.watch)


def _undecided(target: ContractFunction, rule: str, how: str, detail: str) -> Issue:
    issue = unverified(rule, f"the contract of {target.name}: {how}", clip(detail.strip()) or None)
    return issue.model_copy(update={"path": target.path, "line": target.lines[0]})
