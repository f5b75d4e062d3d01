"""run a plan of tasks, each of which is done only when the gate passes"""

import argparse
import os
import secrets
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import indent
from typing import Any

from pytest_verel.bus.error_as_dict import as_result
from pytest_verel.errors import VerelError
from pytest_verel.system.git import Repository, without_repository
from verel_hooks import api
from verel_hooks.commands._common import Reply, add_actions, add_repo, progress_printer
from verel_hooks.project.results import FleetResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = add_actions(parser, _run, _status, _cancel, _worker, _plan, _hook)
    for action, each in parsers.items():
        if action is not _hook:
            add_repo(each)
        if action not in (_plan, _hook):
            each.add_argument(
                "--database", metavar="URL", help="Postgres. Or VEREL_FLEET_DATABASE."
            )
    add = parsers[_run].add_argument
    add("plan", type=Path, metavar="PLAN", help="a TOML file of [[task]] tables")
    add(
        "--jobs", type=int, metavar="N", help="how many tasks at once. Default: the cores, up to 4."
    )
    add("--again", action="store_true", help="run every task, even those that have passed")
    for action in (_status, _cancel):
        parsers[action].add_argument("run", nargs="?", metavar="RUN", help="default: the latest")
    add = parsers[_worker].add_argument
    add("--clone", type=Path, action="append", default=[], metavar="DIR", help="another repository")
    add("--lease", type=float, default=30, metavar="SECONDS", help="of silence, until a takeover")
    add = parsers[_plan].add_argument
    add("goal", metavar="GOAL")
    add("--agent-cmd", metavar="CMD", help="each task's prompt is added. Default: Claude Code.")
    parsers[_hook].add_argument("remote", type=Path, metavar="DIR", help="the remote's git folder")


def _run(options: argparse.Namespace) -> Reply:
    """run a plan, or resume it"""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # a closed terminal, as Ctrl-C
    how = {"jobs": options.jobs, "again": options.again, "progress": progress_printer(options)}
    answer = api.fleet(options.repo, database=options.database).run(options.plan, **how)
    return Reply.of(answer, yes=answer.get("passed", False), text="\n".join(_run_lines(answer)))


def _status(options: argparse.Namespace) -> Reply:
    """show how a run stands"""
    answer = api.fleet(options.repo, database=options.database).status(options.run)
    is_well = answer.get("state") in ("passed", "unfinished")
    return Reply.of(answer, yes=is_well, text="\n".join(_run_lines(answer)))


def _cancel(options: argparse.Namespace) -> Reply:
    """end an unfinished run"""
    answer = api.fleet(options.repo, database=options.database).cancel(options.run)
    return Reply.of(answer, "\n".join(_run_lines(answer)))


def _worker(options: argparse.Namespace) -> Reply:
    """take tasks from Postgres, one at a time, until stopped"""

    def serve() -> dict[str, Any]:
        from verel_hooks.fleet.python_api import open_database

        _, database = open_database(options.repo, options.database)
        if not (database.is_shared and 1 <= options.lease <= 3600):
            raise VerelError("a worker needs Postgres (--database), and a lease of 1 to 3600 s")
        from verel_hooks.fleet.database import SHARED
        from verel_hooks.fleet.worker import Worker, WorkerOptions

        name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        clones = [str(folder) for folder in (options.repo, *options.clone)]
        worker = WorkerOptions(database.url, SHARED, name, 1, clones, options.lease)
        Worker(worker, progress_printer(options)).serve()

    return Reply.of(as_result("fleet-worker", serve))


def _plan(options: argparse.Namespace) -> Reply:
    """have a model draft a plan, and print it"""
    given = {} if options.agent_cmd is None else {"agent_cmd": options.agent_cmd}
    answer = api.fleet(options.repo).plan(options.goal, **given)
    return Reply.of(answer, answer.get("plan", "").rstrip())


def _hook(options: argparse.Namespace) -> Reply:
    """install the pre-receive hook that refuses a stale worker's push"""

    def install() -> dict[str, Any]:
        from verel_hooks.fleet.push_fencing import install_hook

        git = Repository(options.remote.absolute(), without_repository(os.environ))
        return {"hook": str(install_hook(git.path("hooks")))}

    answer = as_result("fleet-hook", install)
    return Reply.of(answer, f"installed {answer.get('hook')}")


def _run_lines(answer: FleetResult) -> Iterator[str]:
    if answer["error"]:
        return
    width = max(len(task["id"]) for task in answer["tasks"])
    for task in answer["tasks"]:
        yield from _lines(f"{task['id']:{width}}", task)
    for repo in answer["repos"]:
        was_needless = repo["reverted"]["state"] == "passed" and not repo["reverted"]["commit"]
        steps = {"joined": repo["joined"], f"landed on {repo['land']}": repo["landed"]}
        steps |= {} if was_needless else {f"reverted on {repo['land']}": repo["reverted"]}
        for step, job in steps.items():
            if job["attempts"]:
                yield from _lines(f"{repo['repo']} {step}".removeprefix(". "), job)
    if receipts := [each["receipt"] for each in answer["tasks"] if each["receipt"]]:
        yield f"reports and receipts: {Path(receipts[0]).parent.parent}"
    ending = f"verel: {answer['run']} {answer['state'].upper()}"
    yield ": ".join(filter(None, [ending, answer["reason"]]))


def _lines(name: str, entry: Mapping[str, Any]) -> Iterator[str]:
    said = [entry["commit"] and entry["commit"][:8], entry["branch"], entry["reason"]]
    said += [f"after {entry['attempts']} attempts"] if entry["attempts"] > 1 else []
    said += [f"reused from {entry['reused_from']}"] if entry["reused_from"] else []
    yield f"{entry['state']:11}  {name}  {'  '.join(filter(None, said))}".rstrip()
    if entry["findings"]:
        yield indent(entry["findings"], "    ")
