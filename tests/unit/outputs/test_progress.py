import io

from _pytest._io import TerminalWriter

from pytest_verel.outputs.progress import Progress


def test_a_grader_that_counts_its_steps_gets_a_bar(capsys):
    log = io.StringIO()
    progress = Progress(TerminalWriter(log))

    progress.show({"mutation": (0, 8)}, waited=0.5)
    progress.show({"mutation": (2, 8), "mypy": None}, waited=3)

    assert log.getvalue() == "verel: waiting for mutation [#####               ] 2/8, mypy (3s)\n"
