"""`node --test`. It cannot list its tests without running them, so each file is one item."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import TestResult, tap
from pytest_verel.graders.suites.suite import LanguageSuite, NodeCall
from pytest_verel.graders.tool import no_result
from pytest_verel.messages.text import last_lines

_VARIABLE = re.compile(r"\$\{?(\w+)(?::?-([^}]*)\}|\})?")
_FOR_TYPESCRIPT = "\nAn older Node needs a loader for TypeScript, in `node-test.args`"
_EARLY_EXIT = Path(__file__).with_name("early_exit.cjs")


def tests_in(file: Path) -> dict[str, int]:
    return {"node": 1}


class Runner:
    def __init__(self, suite: LanguageSuite, rootdir: Path) -> None:
        self._suite, self._rootdir = suite, rootdir

    def results(self, file: Path, test: str, selected: object) -> Sequence[TestResult]:
        packages = (up for up in file.parents if (up / "package.json").is_file())
        cwd = next((up for up in packages if up.is_relative_to(self._rootdir)), self._rootdir)
        plain = NodeCall(program="node", flags=[], cwd=str(cwd), variables={})
        calls = self._suite.calls.get(str(file)) or self._suite.calls.get(str(file.resolve()))
        return [result for call in calls or [plain] for result in self._run(file, call)]

    def _run(self, file: Path, call: NodeCall) -> list[TestResult]:
        cwd = Path(call["cwd"])
        given = [*(_expanded(flag, cwd) for flag in call["flags"]), *self._suite.arguments]
        arguments = [*given, f"--require={_EARLY_EXIT}", "--test", "--test-reporter=tap"]
        variables = {name: _expanded(text, cwd) for name, text in call["variables"].items()}
        variables["VEREL_WATCH_EXIT"] = "" if "--test-force-exit" in given else "1"
        finished = self._suite.run(call["program"], [*arguments, str(file)], cwd, variables)
        if not finished.stdout.strip():
            raise no_result(finished.returncode, finished.stderr)
        tests = [each for each in tap.read(finished.stdout) if not _is_the_file(each, file, cwd)]
        if finished.returncode and all(result.outcome != "failed" for result in tests):
            said = "\n".join(
                re.findall(r"(?m)^# (?!Subtest)(.*)", finished.stdout.split("\n1..")[0])
            )
            cause = re.findall(r"(?m)^\w*Error\b.*", said) or [last_lines(said)]
            advice = _FOR_TYPESCRIPT if file.suffix.endswith("ts") else ""
            raise ToolError(f"it cannot run {file.name}: {cause[0]}{advice}")
        return tests


def _expanded(text: str, cwd: Path) -> str:
    """Fill in `$NAME` and `${NAME:-default}`, as the script's shell would."""
    environ = {**os.environ, "PWD": str(cwd)}
    return _VARIABLE.sub(lambda found: environ.get(found[1]) or found[2] or "", text)


def _is_the_file(result: TestResult, file: Path, cwd: Path) -> bool:
    """Whether the result stands for a whole file that has no tests or cannot be loaded."""
    is_named_so = result.name in (str(file), os.path.relpath(file, cwd))
    return is_named_so and result.message in ("", "test failed")
