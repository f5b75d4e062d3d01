"""gate again after each save, running only the affected tests, until Ctrl-C"""

import argparse
import json
from contextlib import suppress

from verel_hooks.commands import _common
from verel_hooks.commands._common import Exit, Reply, printable
from verel_hooks.gate.pytest_process import gate_flags
from verel_hooks.project.locate import project_at


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _common.add_repo(parser)
    parser.add_argument("--stage", help="inner-loop or pre-commit")
    _common.add_base(parser)
    _common.add_pytest_args(parser)


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.gate.watch import rounds

    project = project_at(options.repo)
    arguments = [*gate_flags(options.stage, options.base, affected=True), *options.pytest_args]
    say, verdict = _common.progress_printer(options), None
    with suppress(KeyboardInterrupt):
        for each in rounds(project, arguments, say):
            verdict = each.report["verdict"]
            print(json.dumps(each.as_json()) if options.json else printable(str(each)), flush=True)
    return Reply(Exit.YES, {"verdict": verdict, "error": None})
