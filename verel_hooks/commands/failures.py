"""list what has failed on this branch: open, fixed, regressed, flaky or transient"""

import argparse

from pytest_verel.messages.text import clip, count
from verel_hooks import api
from verel_hooks.commands._common import Reply, add_repo
from verel_hooks.project.result_entries import FailureJson

_ORDER = ("regressed", "flaky", "transient", "fixed", "open")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("-n", type=int, default=50, help="how many to show. --json has all.")


def run(options: argparse.Namespace) -> Reply:
    answer = api.failures(options.repo)
    # Old debt is open, and there can be a great deal of it.
    found = answer.get("failures", ())
    entries = sorted(found, key=lambda e: (_ORDER.index(e["status"]), e["test"] is None))
    lines = [_line(entry) for entry in entries[: max(options.n, 0)]]
    if rest := len(entries) - len(lines):
        lines.append(f"... and {count(rest, 'more failure')}: see -n")
    return Reply.of(answer, "\n".join(lines) or "No failure is remembered.")


def _line(entry: FailureJson) -> str:
    what = entry["message"] if entry["test"] else "{path}: {message} [{grader}]".format(**entry)
    fixed = f", fixed {entry['fixed_on'][:10]}" if entry["fixed_on"] else ""
    seen = f"seen {count(entry['times'], 'time')}, last {entry['last_seen'][:10]}{fixed}"
    return f"{entry['status']:9}  {clip(what, 160)}  ({seen})"
