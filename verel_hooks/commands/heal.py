"""repair a red gate in a copy, and apply the patch only if it passes"""

import argparse

from verel_hooks.commands import _common
from verel_hooks.commands._common import Reply
from verel_hooks.gate import verdicts
from verel_hooks.healing import rounds
from verel_hooks.healing.options import HealOptions

_ENDINGS = {
    "pass": "HEALED",  # nosec B105
    "no_progress": "NOT HEALED, no progress",
    "max_rounds": "NOT HEALED, round limit",
    "conflict": "NOT HEALED, conflict",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _common.add_repo(parser)
    add = parser.add_argument
    add("--agent-cmd", metavar="CMD", help="the fixer, given the findings on stdin. Else a model.")
    add("--relock-cmd", metavar="CMD", help='for a missing dependency, as in "uv lock"')
    add("--max-rounds", type=int, default=3, metavar="N", help="default: 3")
    add("--timeout", type=float, default=1800, metavar="SECONDS", help="for each command's run")
    add("--stage", help="inner-loop, pre-commit, pre-merge or post-merge")
    _common.add_base(parser)
    add("--dry-run", action="store_true", help="show the patch, and apply nothing")
    _common.add_pytest_args(parser)
    parser.set_defaults(page=None)


def run(options: argparse.Namespace) -> Reply:
    names = ("repo", "agent_cmd", "relock_cmd", "max_rounds", "stage", "base", "dry_run")
    given = {name: getattr(options, name) for name in (*names, "page", "pytest_args")}
    say = _common.progress_printer(options)
    done = rounds.heal(HealOptions(**given, seconds=options.timeout, say=say))
    ending = _ENDINGS.get(done["terminated_on"]) if done["rounds"] else None
    kept = "to undo it: git apply --reverse" if done["applied"] else "the patch so far is in"
    lines = [
        done["patch"].replace("\r\n", "\n").rstrip("\n") if done["healed"] else "",
        verdicts.listing([verdicts.Finding(**failure) for failure in done["failures"]]),
        ": ".join(filter(None, ["verel", ending, done["reason"]])),
        *(f"verel: note: {note}" for note in done["notes"]),
        done["patch_file"] and f"verel: {kept} {done['patch_file']}",
    ]
    return Reply.of(done, yes=done["healed"], text="\n".join(filter(None, lines)))
