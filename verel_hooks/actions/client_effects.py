"""Tell the effect of a program that can act on another machine."""

import re
from itertools import pairwise

from verel_hooks.actions import known_programs
from verel_hooks.actions.effects import Effect
from verel_hooks.gateway import tool_rules
from verel_hooks.gateway.tool_rules import words_of

_THIS_MACHINE = r"(https?://)?(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0|:\d+)([:/].*)?"
_FORGES, _CONTAINERS = ("gh", "glab"), ("docker", "docker-compose", "podman")


def of_client(program: str, arguments: list[str], stdin: str) -> Effect | None:
    """Return None for any other program."""
    if program in known_programs.DATABASES:
        return _of_database(arguments, " ".join([*arguments, stdin]))
    if program in ("curl", *_FORGES) and any(word.endswith("DELETE") for word in arguments):
        return Effect.SHIPS
    if program in known_programs.HTTP_CLIENTS:
        return Effect.UNKNOWN if _sends_elsewhere(arguments) else Effect.HARMLESS
    if program == "rsync":
        if any(word.startswith("--delete") for word in arguments):
            return Effect.DESTROYS
        return Effect.UNKNOWN if any(":" in word for word in arguments) else Effect.EDITS
    if program in known_programs.SENDERS:
        return Effect.UNKNOWN
    return _by_verbs(program, arguments) if program in known_programs.CLIENTS else None


def without_values(arguments: list[str]) -> list[str]:
    """Return the operands, except any that may be the value of the option before it."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [w for before, w in pairs if w[:1] != "-" and (before[:1] != "-" or "=" in before)]


def _by_verbs(program: str, arguments: list[str]) -> Effect:
    # A title, a message or an option's value is no verb.
    operands = [word for word in arguments if not word.startswith("-")]
    names = [word for word in without_values(arguments) if re.fullmatch(r"[a-z][\w:-]*", word)]
    verbs = {verb for name in [*names[:4], *operands[:1]] for verb in words_of(name)}
    if _only_reads(program, names, arguments):
        return Effect.HARMLESS
    if program in _CONTAINERS:
        return _of_containers(verbs, arguments)
    is_operator = program in known_programs.OPERATORS
    grave = known_programs.OPERATING_VERBS if is_operator else {"upload"}
    if verbs & (tool_rules.IRREVERSIBLE_VERBS | grave) or grave.intersection(operands[:4]):
        return Effect.SHIPS
    if is_operator:
        return Effect.UNKNOWN
    delivers = program in _FORGES or verbs & known_programs.DELIVERING_VERBS
    return Effect.DELIVERS if delivers else Effect.EDITS


def _of_containers(verbs: set[str], arguments: list[str]) -> Effect:
    if verbs & {"push", "deploy", "publish"} or "--push" in arguments:
        return Effect.SHIPS
    drops_volumes = "down" in verbs and not {"-v", "--volumes"}.isdisjoint(arguments)
    destroys = drops_volumes or verbs & {*known_programs.DESTROYING_VERBS, "rmi"}
    return Effect.DESTROYS if destroys else Effect.HARMLESS


def _of_database(arguments: list[str], said: str) -> Effect:
    given = pairwise(arguments)
    hosts = [value for option, value in given if option in ("-h", "--host")]
    hosts += re.findall(r"(?:--host=|://(?:[^/@\s]*@)?)([^/\s]+)", " ".join(arguments))
    is_local = all(re.fullmatch(rf"{_THIS_MACHINE}|/.*", host) for host in hosts)
    if tool_rules.DROPPING.search(said):
        return Effect.DESTROYS if is_local else Effect.SHIPS
    return Effect.HARMLESS if is_local else Effect.UNKNOWN


def _sends_elsewhere(arguments: list[str]) -> bool:
    urls = [word for word in arguments if re.fullmatch(rf"https?://.*|{_THIS_MACHINE}", word)]
    is_local = urls and all(re.fullmatch(_THIS_MACHINE, url) for url in urls)
    return not is_local and _has_a_body(arguments)


def _has_a_body(arguments: list[str]) -> bool:
    sending = r"-[a-zA-Z]*[dFT].*|--(data|json|form|upload|post|body|input).*|.*(POST|PUT|PATCH)"
    return any(re.fullmatch(rf"{sending}|\w+:?=.*", word, re.DOTALL) for word in arguments)


def _only_reads(program: str, names: list[str], arguments: list[str]) -> bool:
    """Judge a client by its verb, and not by the name of a branch or a pod that follows."""
    reading = tool_rules.READING_VERBS | known_programs.CLIENTS_READING
    if program in ("gcloud", "az"):  # whose groups are of any depth
        changing = tool_rules.IRREVERSIBLE_VERBS | known_programs.OPERATING_VERBS
        changing |= {"create", "start", "stop"}
        return next((n for n in names if n in reading | changing), None) in reading
    first, second, *_ = [*names, "", ""]
    if program in _FORGES and first == "api":
        return not _has_a_body(arguments)
    has_group = program in (*_FORGES, "aws") or first in known_programs.CLIENTS_GROUPS
    verb = second if has_group and first not in ("status", "search", "version") else first
    return verb.partition("-")[0] in reading and "--push" not in arguments
