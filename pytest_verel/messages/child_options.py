"""How the gate tells another pytest what to do, and what not to."""

from typing import Any

#: This variable names a file that lists the suites of other languages.
SUITES_FILE = "VEREL_SUITES_FILE"
#: This one names a file with the metrics that are wanted, which then gets their values.
METRICS_FILE = "VEREL_METRICS"
#: Server discovery reads its tests from the first file, and stops once the second exists.
DISCOVERY_TESTS, DISCOVERY_STOP = "tests.json", "stop"

#: The options by which pytest, pytest-testmon and pytest-picked go by earlier runs or by the diff.
NO_DESELECTORS: dict[str, object] = {
    **dict.fromkeys(["lf", "stepwise", "stepwise_skip", "stepwise_reset", "tmnet"], False),
    **{f"testmon{mode}": False for mode in ("", "_noselect", "_nocollect", "_forceselect")},
    "picked": None,
}
#: Another gate, a debugger, and reports that would replace the session's own.
_OFF: dict[str, object] = {
    **dict.fromkeys(["verel", "usepdb", "trace", "json_report"], False),
    **dict.fromkeys(["xmlpath", "log_file", "debug", "htmlpath", "report_log", "pastebin"], None),
    "cov_source": [],
    "maxfail": 0,
    **NO_DESELECTORS,
}
_NO_WORKERS: dict[str, object] = {"numprocesses": 0, "dist": "no", "tx": []}


def switch_off(options: Any, *, keep_workers: bool = False) -> None:
    """In the other pytest, undo the options that belong to the real session alone."""
    off = _OFF if keep_workers else _OFF | _NO_WORKERS
    vars(options).update({name: off[name] for name in off.keys() & vars(options).keys()})
