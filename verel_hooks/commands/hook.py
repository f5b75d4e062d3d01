"""answer a coding agent's hook, whose JSON is on standard input"""

import argparse
import json
import sys
from pathlib import Path

from verel_hooks import api
from verel_hooks.agents.protocols import EVENTS
from verel_hooks.commands._common import Reply, add_agent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("event", choices=EVENTS)
    add_agent(parser, "whose protocol to speak", default="claude")
    parser.add_argument("--repo", type=Path, metavar="DIR", help="default: where the agent is")
    parser.epilog = "The answer is on standard output, so a block exits with 0 too."


def run(options: argparse.Namespace) -> Reply:
    if (given := options.stdin_read) is None:
        given = sys.stdin.buffer.read() if sys.stdin else b""
    answer = api.hook(options.event, given, agent=options.agent, repo=options.repo)
    output = answer.get("output")
    if answer.get("reason") and not output:  # Cursor has no field for a word to the person
        print(answer["reason"], file=sys.stderr)
    return Reply.of(answer, json.dumps(output))
