"""let findings of the last run pass, and record why in verel-waivers.toml"""

import argparse
from collections.abc import Mapping
from typing import Any

from verel_hooks import api
from verel_hooks.commands._common import Reply, add_repo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fingerprints", nargs="+", metavar="FINGERPRINT", help="or the start of it")
    add_waiver_options(parser, "default: never")


def run(options: argparse.Namespace) -> Reply:
    done = api.accept(
        *options.fingerprints, reason=options.reason, expires=options.expires, repo=options.repo
    )
    return reply_to(done, "waiver", "accepted {fingerprint}: {message}")


def add_waiver_options(parser: argparse.ArgumentParser, default_expiry: str) -> None:
    add = parser.add_argument
    add("--reason", required=True, metavar="TEXT", help="why, for whoever reviews this")
    add("--expires", metavar="DATE", help=f"the last day, as in 2030-01-31; {default_expiry}")
    add_repo(parser)


def reply_to(done: Mapping[str, Any], kind: str, headline: str) -> Reply:
    if done["error"]:
        return Reply.of(done)
    until = f", until {done[kind]['expires']}" if "expires" in done[kind] else ""
    lines = [headline.format(**entry) for entry in done.get("waivers", [done[kind]])]
    return Reply.of(
        done, "\n".join([*lines, f"Recorded in {done['file']}{until}. Commit that file."])
    )
