"""run a command in the sandbox, to see what generated checks can do there"""

import argparse

from verel_hooks.commands._common import Reply, add_pytest_args, add_repo, live_output
from verel_hooks.project.results import as_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    about = "if it succeeds, save its system calls as the `capability` profile"
    parser.add_argument("--learn", action="store_true", help=about)
    add_pytest_args(parser, "The command follows --, and runs in the project folder.")


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.gate.sandboxed import run_command

    command, learn, echo = options.pytest_args, options.learn, live_output(options)
    done = as_result("sandbox", lambda: run_command(options.repo, command, learn, echo))
    if done["error"] or done["status"] != 0:
        return Reply.of(done, yes=False, text=f"verel: the command {done.get('ending')}")
    return Reply.of(done, f"verel: wrote {done['profile']}" if learn else "")
