"""Tell a program's effect from its name and its subcommand."""

import re
from pathlib import PurePosixPath

from verel_hooks.actions import known_programs
from verel_hooks.actions.effects import Effect, most_severe
from verel_hooks.gateway import tool_rules
from verel_hooks.gateway.tool_rules import word_set, words_of

#: Their `run` takes a command.
ENVIRONMENTS = word_set("uv poetry pdm pipenv hatch rye pixi conda mamba micromamba pipx")

_OURS = ("verel", "verel-ci", "verel_hooks")
#: By our flag, or by the label that the action takes for it.
_CAN_APPROVE = (*_OURS, "pytest", "py.test", "gh")
_OUR_HARMLESS = word_set("""
    check verify precommit prepush doctor failures log decisions version
    spec invariants review sandbox iac
""")
#: A skill runs in the sandbox, and a drafted plan is only printed.
_READING = ("key list", "fleet status", "fleet plan", "skill list", "skill show", "skill run")
#: The others are a person's: they confirm, reject or erase.
_OF_MEMORY = word_set("""
    remember learn recall history forget contradict pending check verify consolidate embed audit
    export
""")
#: Other front ends to version control.
_HISTORY = word_set("jj gt hub sl hg svn arc tea cz")
_TESTING = word_set("test tests repro reproduce")


def of_program(program: str, arguments: list[str], stdin: str) -> Effect:
    operands = [word for word in arguments if not word.startswith("-")]
    if arguments in (["--help"], ["--version"]) or (
        program in _OURS and {"-h", "--help"} & {*arguments[:3]}
    ):
        return Effect.HARMLESS
    if program in _CAN_APPROVE and any("verel-approve" in word for word in arguments):
        return Effect.WEAKENS
    if program in _OURS:
        return _of_ours([word for word in operands if word != "ci"], arguments)
    if program in (*known_programs.TASK_RUNNERS, "tox", "nox"):
        return _of_tasks(arguments)
    if program in (*known_programs.HARMLESS, *known_programs.WRITERS, "sed", "yq", "kill"):
        return Effect.HARMLESS
    if program in known_programs.TIDYING:
        is_linting = operands[:1] == ["check"] and "--fix" not in arguments
        return Effect.HARMLESS if is_linting or "--check" in arguments else Effect.EDITS
    if program in known_programs.DESTROYERS:
        return Effect.DESTROYS
    if program in known_programs.MANAGERS:
        return _of_manager(program, operands)
    return _of_another(program, arguments, operands, stdin)


def of_script(name: str) -> Effect:
    """Judge a script or a task by its name, such as `scripts/deploy.sh` or `test:unit`."""
    first, *rest = words_of(PurePosixPath(name).name) or [""]
    words = {first, *rest}
    is_a_test = first in _TESTING or (words & {"test", "tests"} and name.endswith(".py"))
    if "activate" in words or (is_a_test and "and" not in words):
        return Effect.HARMLESS
    if words & known_programs.SHIPPING_VERBS:
        return Effect.SHIPS
    is_check = words & {"pre", "lint", "check"}  # as in `make pre-commit`
    return (
        Effect.DELIVERS
        if words & known_programs.DELIVERING_VERBS and not is_check
        else Effect.HARMLESS
    )


def _of_ours(operands: list[str], arguments: list[str]) -> Effect:
    command = "".join(operands[:1])
    if command == "memory":
        reaches_out = any(re.match(r"--(sc|ca|ac|rep)", word) for word in arguments)
        is_harmless = "".join(operands[1:2]) in _OF_MEMORY and not reaches_out
        return Effect.HARMLESS if is_harmless else Effect.WEAKENS
    if command == "review" and "clear" in operands:  # the notice about its own work
        return Effect.WEAKENS
    approves = command in ("check", "attest") and any(a.startswith("--a") for a in arguments)
    if approves or any(re.fullmatch(r"--(sa|l)\w*", word) for word in arguments):  # --save, --learn
        return Effect.WEAKENS
    if command in _OUR_HARMLESS or "--help" in arguments or " ".join(operands[:2]) in _READING:
        return Effect.HARMLESS
    if command == "rollback":
        return Effect.DESTROYS if any(a.startswith("--a") for a in arguments) else Effect.HARMLESS
    return Effect.DELIVERS if command in ("attest", "merge") else Effect.WEAKENS


def _of_tasks(arguments: list[str]) -> Effect:
    previous = ["", *arguments]
    tasks = [
        word
        for word, before in zip(arguments[: [*arguments, "--"].index("--")], previous, strict=False)
        if not re.fullmatch(r"-.*|\d+|\w+=.*", word) and before not in ("-C", "-f", "-k")
    ]
    return most_severe([of_script(task) for task in tasks])


def _of_manager(program: str, operands: list[str]) -> Effect:
    verb, *rest = operands or ["help"]
    if program in ("pre-commit", "prek"):
        return Effect.WEAKENS if verb == "uninstall" else Effect.HARMLESS
    if verb in ("run", "run-script") and program not in ("go", "cargo"):
        return of_script("".join(rest[:1]))
    if verb in tool_rules.IRREVERSIBLE_VERBS - {"remove", "uninstall"}:
        return Effect.SHIPS
    return Effect.HARMLESS if verb == "run" else of_script(verb)


def _of_another(program: str, arguments: list[str], operands: list[str], stdin: str) -> Effect:
    # A title, a message or an option's value is no verb.
    names = [word for word in without_values(arguments) if re.fullmatch(r"[a-z][\w:-]*", word)]
    verbs = {verb for name in [*names[:4], *operands[:1]] for verb in words_of(name)}
    if program in known_programs.DATABASES:
        drops = tool_rules.DROPPING.search(" ".join([*arguments, stdin]))
        return Effect.DESTROYS if drops else Effect.HARMLESS
    if program in ("curl", "gh", "glab") and any(a.endswith("DELETE") for a in arguments):
        return Effect.SHIPS
    if program == "rsync" and any(word.startswith("--delete") for word in arguments):
        return Effect.DESTROYS
    if program in ("source", "."):
        script = "".join(operands[:1])
        is_generated = "".join(operands).startswith("<(")
        return Effect.HIDDEN if is_generated else of_script(script)
    if program in known_programs.CLIENTS and _only_reads(program, names):
        return Effect.HARMLESS
    if program in known_programs.HTTP_CLIENTS:
        return Effect.UNKNOWN if _sends_elsewhere(arguments) else Effect.HARMLESS
    if program in known_programs.SENDERS or (program == "rsync" and ":" in "".join(operands[-1:])):
        return Effect.UNKNOWN
    if program in ("docker", "podman") and {"run", "exec"} & verbs:
        return Effect.HARMLESS
    return _by_verbs(program, verbs, arguments, operands)


def _by_verbs(program: str, verbs: set[str], arguments: list[str], operands: list[str]) -> Effect:
    is_operator = program in known_programs.OPERATORS
    is_remote = is_operator or program in ("gh", "glab")
    grave = known_programs.OPERATING_VERBS if is_operator else {"prune", "upload"}
    found = verbs & (tool_rules.IRREVERSIBLE_VERBS | grave) or grave.intersection(operands[:4])
    if found - known_programs.DESTROYING_VERBS or (found and is_remote):
        return Effect.SHIPS
    drops_volumes = "down" in verbs and not {"-v", "--volumes"}.isdisjoint(arguments)
    if found or verbs & known_programs.DESTROYING_VERBS or drops_volumes:
        return Effect.DESTROYS
    if program in ("gh", "glab") or (
        program in _HISTORY and verbs & known_programs.DELIVERING_VERBS
    ):
        return Effect.DELIVERS
    return Effect.UNKNOWN if is_operator else of_script(program)


def _sends_elsewhere(arguments: list[str]) -> bool:
    """Whether a request has a body or a method that writes, and may leave this machine."""
    sending = r"-[a-zA-Z]*[dFT].*|--(data|json|form|upload|post|body).*|.*(POST|PUT|PATCH)|\w+:?=.*"
    local = r"(https?://)?(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0|:\d+)([:/].*)?"
    urls = [word for word in arguments if re.match(r"https?://", word) or re.fullmatch(local, word)]
    is_local = urls and all(re.fullmatch(local, url) for url in urls)
    return not is_local and any(re.fullmatch(sending, word, re.DOTALL) for word in arguments)


def without_values(arguments: list[str]) -> list[str]:
    """Return the operands, except any that may be the value of the option before it."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return [w for before, w in pairs if w[:1] != "-" and (before[:1] != "-" or "=" in before)]


def _only_reads(program: str, names: list[str]) -> bool:
    """Judge a client by its verb, and not by the name of a branch or a pod that follows."""
    reading = tool_rules.READING_VERBS | known_programs.CLIENTS_READING
    if program in ("gcloud", "az"):  # whose groups are of any depth
        changing = (
            tool_rules.IRREVERSIBLE_VERBS
            | known_programs.OPERATING_VERBS
            | {"create", "start", "stop"}
        )
        return next((n for n in names if n in reading | changing), None) in reading
    first, second, *_ = [*names, "", ""]
    has_group = program in ("gh", "glab", "aws") or first in known_programs.CLIENTS_GROUPS
    verb = second if has_group and first not in ("status", "search", "version") else first
    return verb.partition("-")[0] in reading
