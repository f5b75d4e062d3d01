"""`node --test`. It cannot list its tests without running them, so each file is one item."""

import re
from collections.abc import Iterator, Sequence

from pytest_verel.bus.prose import last_lines
from pytest_verel.errors import ToolError
from pytest_verel.graders.formats import TestResult, tap
from pytest_verel.graders.suites.items import ForeignFile, ForeignItem
from pytest_verel.graders.tool import no_result

#: Node's own rules.
TEST_FILES = re.compile(r"(.*/)?(test/.*|test(-[^/]*)?|[^/]*[._-]test)\.[cm]?js")


class File(ForeignFile):
    def collect(self) -> Iterator[ForeignItem]:
        yield _Item.from_parent(self, name="node", suite=self.suite)


class _Item(ForeignItem):
    def results(self) -> Sequence[TestResult]:
        packages = (up for up in self.path.parents if (up / "package.json").is_file())
        cwd = next((up for up in packages if up.is_relative_to(self.config.rootpath)), None)
        arguments = [*self.suite.arguments, "--test", "--test-reporter=tap", str(self.path)]
        finished = self.suite.run("node", arguments, cwd or self.config.rootpath)
        if not finished.stdout.strip():
            raise no_result(finished.returncode, finished.stderr)
        results = tap.read(finished.stdout)
        # A file that has no tests, or cannot be loaded, is reported as a test by its own name.
        tests = [result for result in results if not result.name.endswith(self.path.name)]
        if finished.returncode and all(result.outcome != "failed" for result in tests):
            said = "\n".join(
                re.findall(r"(?m)^# (?!Subtest)(.*)", finished.stdout.split("\n1..")[0])
            )
            cause = re.findall(r"(?m)^\w*Error\b.*", said) or [last_lines(said)]
            raise ToolError(f"it cannot run {self.path.name}: {cause[0]}")
        return tests
