"""list what the agent hooks have passed, blocked or left to a person"""

import argparse
from collections import defaultdict

from pytest_verel.messages.text import clip, escape_controls
from verel_hooks import api
from verel_hooks.commands._common import Reply, add_repo
from verel_hooks.project.result_entries import DecisionJson


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("-n", type=int, default=30, help="how many to show. --json has all.")


def run(options: argparse.Namespace) -> Reply:
    answer = api.decisions(options.repo)
    entries = answer.get("decisions", [])
    lines = map(_line, entries[max(len(entries) - options.n, 0) :])
    return Reply.of(answer, "\n".join(lines) or "No decision has been made.")


def _line(entry: DecisionJson) -> str:
    said = defaultdict(str, {key: " ".join(str(value).split()) for key, value in entry.items()})
    line = clip("{time}  {agent:6}  {outcome:5}  {tool} {subject}".format_map(said).rstrip(), 160)
    why = clip(said["reason"].removeprefix("verel: "), 300)
    return "\n    ".join(map(escape_controls, filter(None, [line, why])))
