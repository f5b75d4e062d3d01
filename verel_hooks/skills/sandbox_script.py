"""The script that runs in the sandbox. It can import nothing of ours, and reads stdin.

With `cases`, each is a pytest item. With `calls`, the function's answers are only reported.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

_TEST = """
import json, pytest

@pytest.mark.parametrize("case", CASES)
def test_case(case):
    answer = json.loads(json.dumps(skill()(*case["args"], **case["kwargs"])))
    assert answer == case["expected"]
"""


def _load(request: dict[str, Any]) -> Callable[..., Any]:
    module: dict[str, Any] = {"__name__": "__main__.skill"}
    sys.modules[module["__name__"]] = sys.modules[__name__]  # where `dataclass` looks for it
    exec(compile(request["source"], "skill.py", "exec"), module)  # nosec B102
    function: Callable[..., Any] = module[request["name"]]
    return function


def _answer(request: dict[str, Any], call: dict[str, Any]) -> dict[str, Any]:
    try:
        result = _load(request)(*call["args"], **call["kwargs"])
        return {"result": json.loads(json.dumps(result, allow_nan=False))}
    except BaseException as error:
        return {"raised": f"{type(error).__name__}: {error}"[:1000]}


def _test(request: dict[str, Any]) -> list[str | None]:
    """For each item, why it failed."""
    import builtins

    import pytest

    failures: list[str | None] = []

    class Recorder:
        def pytest_runtest_makereport(self, call: Any) -> None:
            if call.when == "call":
                said = call.excinfo and f"{call.excinfo.typename}: {call.excinfo.value}"
                failures.append(said and said.partition("\n")[0])

    vars(builtins).update(CASES=request["cases"], skill=lambda: _load(request))
    with open("test_skill.py", "w") as file:  # noqa: PTH123
        file.write(_TEST)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    pytest.main(["test_skill.py", "-qq", "--tb=no", "-p", "no:cacheprovider"], [Recorder()])
    return failures


def main() -> None:
    request, out = json.loads(sys.stdin.read()), os.dup(1)
    os.dup2(2, 1)  # what the skill prints is no answer
    calls = request.get("calls", ())
    answers = _test(request) if "cases" in request else [_answer(request, c) for c in calls]
    with os.fdopen(out, "w") as file:
        json.dump(answers, file)
    os._exit(0)


if __name__ == "__main__":
    main()
