"""run a command in the sandbox, to see what generated checks can do there"""

import argparse

from verel_hooks.commands._common import Reply, add_repo, live_output
from verel_hooks.project.results import as_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    about = "if it succeeds, save its system calls as the `capability` profile"
    parser.add_argument("--learn", action="store_true", help=about)
    parser.set_defaults(pytest_args=[])  # whatever follows --
    parser.epilog = "The command follows --, and runs in the project folder."


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.gate import sandboxed

    echo = live_output(options)
    command, learn = options.pytest_args, options.learn
    done = as_result(
        "sandbox", lambda: sandboxed.run(options.repo, command, learn=learn, echo=echo)
    )
    if done["error"] or done["status"] != 0:
        return Reply.of(done, yes=False, text=f"verel: the command {done.get('ending')}")
    return Reply.of(done, f"verel: wrote {done['profile']}" if learn else "")
