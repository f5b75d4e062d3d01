"""The objects of a real engine process, as a session in another environment uses them."""

import os
import signal
import threading
import traceback
from pathlib import Path

import pytest

from pytest_verel import Severity
from pytest_verel.errors import SettingsError, VerelError
from pytest_verel.messages.remote_objects import RemoteName
from pytest_verel.messages.test_run import FailedReport, TestOutcome, TestRun
from pytest_verel.session import engine_process
from pytest_verel.system.interpreters import safe_python


@pytest.fixture
def engine():
    link = engine_process.start(safe_python())
    pid = link.module("os").getpid()
    yield link.module
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(VerelError, match="the engine's process has ended"):
        link.module("time").sleep(600)


def test_data_is_copied_and_all_else_is_shared(engine, monkeypatch):
    run = TestRun({"a": TestOutcome.NOT_RUN}, [FailedReport("a", "call", "", {"frames": [(1, 2)]})])
    data = [
        run,
        {(1, "\udc80"): ({b"\0"}, 1.5)},
        Path("a"),
        Severity.ERROR,
        ["mine", 0],
        "x" * 10**6,
    ]
    assert repr(engine("copy").deepcopy(data)) == repr(data)

    ours, theirs = object(), engine("types").SimpleNamespace(items=[1])
    theirs.held = ours
    theirs.items.append(2)
    assert (theirs.held, theirs.items, theirs != ours) == (ours, [1, 2], True)
    assert not hasattr(theirs, "absent")

    monkeypatch.setenv("SECRET", "1")
    assert engine("os").environ.pop("SECRET") == "1"
    assert "SECRET" not in os.environ

    fraction = RemoteName("Fraction", (), {"_find": lambda: engine("fractions").Fraction})
    assert (f"{fraction(2, 4)}", isinstance(fraction(1), fraction | None)) == ("1/2", True)
    with pytest.raises(TypeError, match="installed apart"):
        type("Mine", (fraction,), {})


def test_an_exception_keeps_its_class_and_its_place(engine):
    with pytest.raises(SettingsError, match="stage") as raised:
        engine("pytest_verel.bus.policy").parse_stage("never")
    assert traceback.extract_tb(raised.tb)[-1].name == "parse_stage"

    class OnlyHereError(Exception):
        pass

    def fail(_):
        raise OnlyHereError

    with pytest.raises(OnlyHereError):
        engine("builtins").sorted([1], key=fail)


def test_threads_call_back_side_by_side(engine):
    both = threading.Barrier(2, timeout=120)
    with engine("concurrent.futures").ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: both.wait(), "ab")) == [0, 1]


def test_an_interrupt_stops_the_engines_work_and_not_the_engine(engine):
    work = "import os, signal, time; time.sleep(0.1); os.kill(pid, signal.SIGINT); time.sleep(600)"
    with pytest.raises(KeyboardInterrupt):
        engine("builtins").exec(work, {"pid": os.getpid()})
    assert engine("math").sqrt(4) == 2
