"""No test in this tier starts a process, and neither does a fixture that is set up for one."""

import sys

import pytest

_STARTS = frozenset(
    {"subprocess.Popen", "_posixsubprocess.fork_exec"}
    | {f"os.{name}" for name in ("exec", "fork", "forkpty", "posix_spawn", "spawn", "system")}
)
_is_guarding = False


def _refuse_processes(event, arguments):
    if _is_guarding and event in _STARTS:
        pytest.fail(f"a unit test may start no process: {event}{arguments[:2]}")


sys.addaudithook(_refuse_processes)


@pytest.hookimpl(wrapper=True)
def _guard():
    """Hooks, since pytest would set up fixtures of a wider scope before any fixture of ours."""
    global _is_guarding
    _is_guarding = True
    try:
        return (yield)
    finally:
        _is_guarding = False


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = _guard


@pytest.fixture(scope="module", autouse=True)
def _no_programs(tmp_path_factory):
    """With no git on the PATH, the code takes a folder to be in no repository without asking."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tmp_path_factory.mktemp("programs")))
        yield
