"""set a project up: add [tool.verel] to pyproject.toml, and install the git hooks"""

import argparse
from functools import partial

from verel_hooks.commands._common import Reply, add_repo, printable
from verel_hooks.project.results import as_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_repo(parser)
    parser.add_argument("--dry-run", action="store_true", help="only show what it would write")
    parser.add_argument("--no-hooks", action="store_true", help="leave git's hooks alone")


def run(options: argparse.Namespace) -> Reply:
    from verel_hooks.manage.init import init

    def announce(plan: str) -> None:
        if not options.json:
            print(printable(plan), end="\n\n", flush=True)

    work = partial(init, options.repo, hooks=not options.no_hooks, dry_run=options.dry_run)
    done = as_result("init", lambda: work(announce=announce))
    last = "Nothing was written." if options.dry_run else "Done. Try it: pytest --verel"
    return Reply.of(done, "\n".join([*done.get("notes", ()), last]))
