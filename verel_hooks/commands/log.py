"""list past receipts, and check that none was edited, dropped or reordered"""

import argparse

from pytest_verel.messages.text import count, escape_controls
from verel_hooks import api
from verel_hooks.commands._common import Reply, add_repo
from verel_hooks.project.result_entries import LogEntryJson


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("-n", type=int, default=20, help="how many to show. All are checked.")


def run(options: argparse.Namespace) -> Reply:
    answer = api.log(options.repo)
    entries = answer["entries"]
    lines = [_line(entry) for entry in entries[max(len(entries) - options.n, 0) :]]
    lines += [f"broken: {problem}" for problem in answer["problems"]]
    if answer["intact"]:
        lines.append(f"intact: {count(len(entries), 'receipt')}")
    else:
        lines.append(f"To start a new history, delete {answer['path']}")
    return Reply.of(answer, yes=answer["intact"], text="\n".join(map(escape_controls, lines)))


_ROW = "{sequence!s:>4}  {time}  {verdict!s:4}  {stage!s:10}  {isolation!s:10}  {key_id!s:.19}"


def _line(entry: LogEntryJson) -> str:
    remarks = [entry["flaw"], None if entry["complete"] else "incomplete"]
    return _ROW.format(**entry) + "".join(f"  ({remark})" for remark in remarks if remark)
