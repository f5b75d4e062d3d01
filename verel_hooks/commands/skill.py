"""build, run and share small functions that have passed their cases in the sandbox"""

import argparse
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_verel.messages.text import count, escape_controls
from verel_hooks import api
from verel_hooks.commands._common import Reply, add_actions, add_repo

_NO_SKILL = {"failed": "nothing was admitted", "refused": "a verified skill has that name already"}
_SPEC = "a TOML or JSON file with a name, a capability and cases"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parsers = add_actions(parser, _build, _run, _show, _list, _publish, _import, _transfer)
    for each in parsers.values():
        add_repo(each)
    add = {action: each.add_argument for action, each in parsers.items()}
    for action in (_run, _show, _publish):
        add[action]("name", metavar="NAME")
    for action in (_list, _publish, _import, _transfer):
        add[action]("--registry", metavar="WHERE", help="a folder, or the URL of `verel serve`")
    for action in (_list, _import, _transfer):
        add[action](
            "--key", type=Path, action="append", default=[], metavar="FILE", help="trust it"
        )
    add[_build]("spec", type=Path, metavar="SPEC", help=_SPEC)
    add[_run]("arguments", nargs="*", metavar="ARGUMENT", help="JSON, or else it is a string")
    add[_import]("which", metavar="SKILL", help="its name, or its digest")
    add[_import]("--cases", type=Path, metavar="SPEC", help=_SPEC)
    add[_transfer]("specs", type=Path, nargs="+", metavar="SPEC", help=_SPEC)


def _build(options: argparse.Namespace) -> Reply:
    """reuse a known skill that passes the cases, or have a model write one"""
    answer = api.skills(options.repo).build(options.spec)
    return Reply.of(answer, yes=answer.get("admitted", False), text=_outcome(answer))


def _run(options: argparse.Namespace) -> Reply:
    """call a verified skill, and print its result as JSON"""
    answer = api.skills(options.repo).run(options.name, [*map(_value, options.arguments)])
    text = answer.get("raised") or json.dumps(answer.get("result"))
    return Reply.of(answer, yes=answer.get("raised") is None, text=text)


def _show(options: argparse.Namespace) -> Reply:
    """print a skill's code"""
    answer = api.skills(options.repo).show(options.name)
    return Reply.of(answer, answer.get("source", "").rstrip())


def _list(options: argparse.Namespace) -> Reply:
    """list the project's skills, or a registry's"""
    answer = api.skills(options.repo).listing(registry=options.registry, keys=options.key)
    return Reply.of(answer, "\n".join(map(_line, answer.get("skills", ()))) or "None.")


def _publish(options: argparse.Namespace) -> Reply:
    """sign a verified skill, and add it to a registry"""
    answer = api.skills(options.repo).publish(options.name, registry=options.registry)
    return Reply.of(answer, f"published {answer.get('name')}: {answer.get('digest')}")


def _import(options: argparse.Namespace) -> Reply:
    """fetch a skill. It is a candidate until it passes your own cases."""
    how = {"registry": options.registry, "spec": options.cases, "keys": options.key}
    answer = api.skills(options.repo).import_(options.which, **how)
    is_well = answer.get("outcome") != "refused" and not answer.get("failures")
    return Reply.of(answer, yes=is_well, text=_outcome(answer))


def _transfer(options: argparse.Namespace) -> Reply:
    """measure how many of a registry's skills pass your own cases"""
    answer = api.skills(options.repo).transfer(
        options.specs, registry=options.registry, keys=options.key
    )
    lines = [_outcome(row | {"skill": row}) for row in answer.get("skills", ())]
    tried, rate = answer.get("tried"), answer.get("rate")
    if tried:
        lines.append(f"{answer['survived']} of {count(tried, 'skill')} survived ({rate:.0%})")
    else:
        lines.append("No skill of the registry could be tried on these cases.")
    return Reply.of(answer, yes=bool(tried), text="\n".join(lines))


def _outcome(answer: Mapping[str, Any]) -> str:
    skill = answer.get("skill")
    about = _line(skill) if skill else _NO_SKILL.get(answer.get("outcome", ""))
    failures = (f"  {escape_controls(failure)}" for failure in answer.get("failures", ())[:10])
    return "\n".join([f"{answer.get('outcome')}: {about}", *failures])


def _line(skill: Mapping[str, Any]) -> str:
    trust = skill.get("trust") and f"[{skill['trust']}]"
    parts = [skill["digest"][:12], skill["name"], trust, skill["capability"], skill.get("flaw")]
    return escape_controls(" ".join(filter(None, parts)))


def _value(argument: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(argument)
    return argument
