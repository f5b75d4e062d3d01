"""What `verel spec`, `verel invariants` and `verel review` share."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from verel_hooks.commands._common import Reply, add_base, add_repo, progress_printer
from verel_hooks.gate.verdicts import Finding
from verel_hooks.project.results import GraderResult


def add_arguments(parser: argparse.ArgumentParser, *, saves: bool) -> None:
    add_repo(parser)
    add_base(parser)
    if saves:
        parser.add_argument("--save", action="store_true", help="keep the checks in verel_checks/")


def reply(options: argparse.Namespace, **more: Any) -> Reply:
    from verel_hooks.gate.single_grader import run_grader

    result = run_grader(
        options.command, options.repo, options.base, say=progress_printer(options), **more
    )
    if result["error"]:
        return Reply.of(result)
    passed = result["verdict"] != "fail" and result["complete"]
    return Reply.of(result, yes=passed, text="\n".join(_lines(result)))


def _lines(result: GraderResult) -> Iterator[str]:
    met = (each["claim"] for each in result["claims"] if each["standing"] == "holds")
    yield from (f"+ {claim}" for claim in met)
    for issue in result["issues"]:
        finding = Finding.of(result["name"], issue)
        yield str(replace(finding, detail=issue["detail"]) if result["claims"] else finding)
    yield from (f"note: {note}" for note in result["notes"])
    verdict = result["verdict"].upper() + ("" if result["complete"] else " (incomplete)")
    yield f"verel: {verdict}: {result['summary']}"
