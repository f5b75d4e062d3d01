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
        return _of_tasks(program, arguments)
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


def of_script(name: str, otherwise: Effect = Effect.UNKNOWN) -> Effect:
    """Judge a script or a task by its name, such as `scripts/deploy.sh` or `test:unit`."""
    first, *rest = words_of(PurePosixPath(name).name) or [""]
    words = {first, *rest}
    is_a_test = first in _TESTING or (words & {"test", "tests"} and name.endswith(".py"))
    if "activate" in words or (is_a_test and "and" not in words):
        return Effect.HARMLESS
    if words & known_programs.SHIPPING_VERBS:
        return Effect.SHIPS
    return Effect.HARMLESS if words & known_programs.LOCAL_VERBS else otherwise


def _of_ours(operands: list[str], arguments: list[str]) -> Effect:
    command = "".join(operands[:1])
    if command == "memory":
        reaches_out = any(re.match(r"--(sc|ca|ac|rep)", word) for word in arguments)
        is_harmless = "".join(operands[1:2]) in _OF_MEMORY and not reaches_out
        return Effect.HARMLESS if is_harmless else Effect.WEAKENS
    approves = command in ("check", "attest") and any(a.startswith("--a") for a in arguments)
    if approves or any(re.fullmatch(r"--(sa|l)\w*", word) for word in arguments):  # --save, --learn
        return Effect.WEAKENS
    if command in _OUR_HARMLESS or "--help" in arguments or " ".join(operands[:2]) in _READING:
        return Effect.HARMLESS
    if command == "rollback":
        return Effect.DESTROYS if any(a.startswith("--a") for a in arguments) else Effect.HARMLESS
    return Effect.DELIVERS if command in ("attest", "merge") else Effect.WEAKENS


def _of_tasks(program: str, arguments: list[str]) -> Effect:
    previous = ["", *arguments]
    tasks = [
        word
        for word, before in zip(arguments[: [*arguments, "--"].index("--")], previous, strict=False)
        if not re.fullmatch(r"-.*|\d+|\w+=.*", word) and before not in ("-C", "-f", "-k")
    ]
    otherwise = Effect.UNKNOWN if program in known_programs.TASK_RUNNERS else Effect.HARMLESS
    return most_severe([of_script(task, otherwise) for task in tasks])


def _of_manager(program: str, operands: list[str]) -> Effect:
    verb, *rest = operands or ["help"]
    if program in ("pre-commit", "prek"):
        return Effect.WEAKENS if verb == "uninstall" else Effect.HARMLESS
    if verb in ("run", "run-script") and program not in ("go", "cargo"):
        return of_script("".join(rest[:1]))
    if verb in tool_rules.IRREVERSIBLE_VERBS - known_programs.LOCAL_VERBS:
        return Effect.SHIPS
    return Effect.HARMLESS if verb == "run" else of_script(verb)


def _of_another(program: str, arguments: list[str], operands: list[str], stdin: str) -> Effect:
    # A title, a message or an option's value is no verb.
    names = [word for word in without_values(arguments) if re.fullmatch(r"[a-z][\w:-]*", word)]
    verbs = {verb for name in [*names[:4], *operands[:1]] for verb in words_of(name)}
    if program in known_programs.DATABASES:
        drops = tool_rules.DROPPING.search(" ".join([*arguments, stdin]))
        return Effect.SHIPS if drops else Effect.UNKNOWN
    if program in ("curl", "gh", "glab") and any(a.endswith("DELETE") for a in arguments):
        return Effect.SHIPS
    if program == "rsync" and any(word.startswith("--delete") for word in arguments):
        return Effect.DESTROYS
    if program in ("source", "."):
        script = "".join(operands[:1])
        is_generated = "".join(operands).startswith("<(")
        return Effect.HIDDEN if is_generated else of_script(script, otherwise=Effect.HARMLESS)
    if program in known_programs.CLIENTS and _only_reads(program, names):
        return Effect.HARMLESS
    if program in ("docker", "podman") and {"run", "exec"} & verbs and "pytest" in arguments:
        return Effect.HARMLESS
    is_operator = program in known_programs.OPERATORS
    grave = known_programs.OPERATING_VERBS if is_operator else {"prune", "upload"}
    if verbs & (tool_rules.IRREVERSIBLE_VERBS | grave) or any(
        word in grave for word in operands[:4]
    ):
        return Effect.SHIPS
    return Effect.DELIVERS if program in ("gh", "glab") else of_script(program)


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
