"""`node --test`. It cannot list its tests without running them, so each file is one item."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import TestResult, tap
from pytest_verel.graders.suites.items import ForeignFile, ForeignItem
from pytest_verel.graders.tool import no_result
from pytest_verel.messages.text import last_lines

#: Node's own rules.
TEST_FILES = re.compile(r"(.*/)?(test/.*|test(-[^/]*)?|[^/]*[._-]test)(?<!\.d)\.[cm]?[jt]s")
_FOR_TYPESCRIPT = "\nAn older Node needs a loader for TypeScript, in `node-test.args`"
_EARLY_EXIT = Path(__file__).with_name("early_exit.cjs")


class File(ForeignFile):
    def collect(self) -> Iterator[ForeignItem]:
        yield _Item.from_parent(self, name="node", suite=self.suite)


class _Item(ForeignItem):
    def results(self) -> Sequence[TestResult]:
        packages = (up for up in self.path.parents if (up / "package.json").is_file())
        cwd = next((up for up in packages if up.is_relative_to(self.config.rootpath)), None)
        given = self.suite.arguments
        arguments = [*given, f"--require={_EARLY_EXIT}", "--test", "--test-reporter=tap"]
        watch = "" if "--test-force-exit" in given else "1"
        cwd = cwd or self.config.rootpath
        finished = self.suite.run("node", [*arguments, str(self.path)], cwd, VEREL_WATCH_EXIT=watch)
        if not finished.stdout.strip():
            raise no_result(finished.returncode, finished.stderr)
        results = tap.read(finished.stdout)
        tests = [result for result in results if not self._is_the_file(result, cwd)]
        if finished.returncode and all(result.outcome != "failed" for result in tests):
            said = "\n".join(
                re.findall(r"(?m)^# (?!Subtest)(.*)", finished.stdout.split("\n1..")[0])
            )
            cause = re.findall(r"(?m)^\w*Error\b.*", said) or [last_lines(said)]
            advice = _FOR_TYPESCRIPT if self.path.suffix.endswith("ts") else ""
            raise ToolError(f"it cannot run {self.path.name}: {cause[0]}{advice}")
        return tests

    def _is_the_file(self, result: TestResult, cwd: Path) -> bool:
        """One that has no tests, or cannot be loaded, is reported as a test by its own name."""
        is_named_so = result.name in (str(self.path), os.path.relpath(self.path, cwd))
        return is_named_so and result.message in ("", "test failed")
