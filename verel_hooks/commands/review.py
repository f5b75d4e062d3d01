"""ask a second model for its opinion of the change, or of an agent's turn"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import count
from verel_hooks import api
from verel_hooks.commands import _single_grader
from verel_hooks.commands._common import Reply, add_json

if TYPE_CHECKING:
    from verel_hooks.project.result_entries import NoticeJson, ReviewFindingJson

_FOCUS = "what to look at above all"
_NO_NOTICE = "No notice stands."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _single_grader.add_arguments(parser, saves=False)
    parser.add_argument("--focus", default="", metavar="TEXT", help=_FOCUS)
    actions = parser.add_subparsers(metavar="ACTION", help="with none, review the change")
    parsers = {}
    unset = argparse.SUPPRESS  # a default would overrule what stands before the action
    for action in (_status, _turn, _notice, _clear, _test):
        parsers[action] = each = actions.add_parser(action.__name__[1:], help=action.__doc__)
        each.set_defaults(execute=action)
        each.add_argument("--repo", type=Path, default=unset, metavar="DIR", help="the project")
        add_json(each)
    parsers[_turn].add_argument("--focus", default=unset, metavar="TEXT", help=_FOCUS)
    about = "review this log or text instead, and change no notice"
    parsers[_turn].add_argument("--transcript", type=Path, metavar="FILE", help=about)
    parsers[_test].add_argument("level", metavar="LEVEL", help="note, caution or blocker")
    parsers[_test].add_argument("text", metavar="TEXT")


def run(options: argparse.Namespace) -> Reply:
    return _single_grader.reply(options, focus=options.focus)


def _status(options: argparse.Namespace) -> Reply:
    """show whether turns are reviewed, by which model, and what was last found"""
    status = api.turn_review(options.repo).status()
    if status["error"]:
        return Reply.of(status)
    last, problem = status["last"], status["problem"]
    lines = [
        f"review of each turn: {'on' if status['enabled'] else 'off'}",
        f"model: {status['model'] or 'none'}",
        f"agreement: {status['agreement']} of {count(status['reviews'], 'review')}",
        *([f"problem: {problem}"] if problem else []),
        "last review: " + ("{time}  {outcome}".format(**last) if last else "none"),
    ]
    return Reply.of(status, "\n".join([*lines, _listing(status["notices"])]))


def _turn(options: argparse.Namespace) -> Reply:
    """review the agent's last turn now"""
    from verel_hooks.agents.turn_review import transcript

    if options.base:
        raise VerelError("--base is for a review of the change, and not of a turn")
    text = options.transcript and transcript.read(options.transcript)
    result = api.turn_review(options.repo).turn(focus=options.focus, transcript=text)
    finding = result.get("finding")
    return Reply.of(result, _line(finding) if finding else "Nothing to flag.")


def _notice(options: argparse.Namespace) -> Reply:
    """show the notices that stand"""
    result = api.turn_review(options.repo).notice()
    return Reply.of(result, _listing(result.get("notices", [])))


def _clear(options: argparse.Namespace) -> Reply:
    """end the notices that stand"""
    result = api.turn_review(options.repo).clear()
    lines = (f"cleared: {_line(notice)}" for notice in result.get("notices", []))
    return Reply.of(result, "\n".join(lines) or _NO_NOTICE)


def _test(options: argparse.Namespace) -> Reply:
    """put up a notice of your own, to see that it reaches the agent"""
    result = api.turn_review(options.repo).test(options.level, options.text)
    return Reply.of(result, _listing(result.get("notices", [])))


def _listing(notices: "list[NoticeJson]") -> str:
    lines = (
        f"{each['time']}  for {each['agent'] or 'any agent'}: {_line(each)}" for each in notices
    )
    return "\n".join(lines) or _NO_NOTICE


def _line(finding: "ReviewFindingJson") -> str:
    return f"[{finding['level'].upper()}] {finding['text']}"
