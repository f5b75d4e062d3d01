"""Tell a program's effect from its name and its subcommand."""

import re

from verel_hooks.actions import client_effects, known_programs
from verel_hooks.actions.client_effects import without_values
from verel_hooks.actions.effects import Effect, file_name, most_severe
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
#: The others are a person's: they confirm, reject, erase, set the policy, encrypt or decrypt.
_OF_MEMORY = word_set("""
    remember learn recall history forget contradict pending check verify consolidate embed audit
    export list get update stats safe-recall policy record-decision explain-decision decisions
    attest verify-attestation
""")
#: argparse takes any start of these. Another's name as the source gets past a conflict policy.
_REACHING_OUT = ("--scope", "--across-scopes", "--repo", "--cases", "--source")
_MAKING = word_set("gen generate build make check lint")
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


def of_script(name: str, otherwise: Effect = Effect.EDITS) -> Effect:
    """Judge a script or a task by its name, such as `scripts/deploy.sh` or `test:unit`."""
    first, *rest = words_of(file_name(name)) or [""]
    words = {first, *rest}
    is_a_test = first in _TESTING or (words & {"test", "tests"} and name.endswith(".py"))
    if "activate" in words or (is_a_test and "and" not in words):
        return Effect.HARMLESS
    if words & known_programs.SHIPPING_VERBS and (first not in _MAKING or "and" in words):
        return Effect.SHIPS
    if words & known_programs.WIPING_WORDS:
        return Effect.DESTROYS
    if words & known_programs.CHECKING_WORDS:  # `make pre-commit` too
        return Effect.HARMLESS
    return Effect.DELIVERS if words & known_programs.DELIVERING_VERBS else otherwise


def _of_ours(operands: list[str], arguments: list[str]) -> Effect:
    command = "".join(operands[:1])
    if command == "memory":
        options = (word.partition("=")[0] for word in arguments if re.match(r"--\w", word))
        reaches_out = any(full.startswith(each) for each in options for full in _REACHING_OUT)
        is_harmless = "".join(operands[1:2]) in _OF_MEMORY and not reaches_out
        return Effect.HARMLESS if is_harmless else Effect.WEAKENS
    if command == "review" and "clear" in operands:  # the notice about its own work
        return Effect.WEAKENS
    can_approve = command in ("check", "attest", "iac")
    approves = can_approve and any(a.startswith("--a") for a in arguments)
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
    return Effect.HARMLESS if verb == "run" else of_script(verb, otherwise=Effect.HARMLESS)


def of_commands(script: str, arguments: list[str]) -> Effect:
    """Judge a local program by its name and its subcommand. The other words may name anything."""
    verb, *rest = without_values(arguments) or [""]
    verbs = {*words_of(verb)} if re.fullmatch(r"[a-z][\w:-]*", verb) else set()
    by_name = of_script(f"{script} {' '.join(verbs)}")
    undoes = verbs & known_programs.DESTROYING_VERBS or (verb == "migrate" and "zero" in rest)
    if by_name is Effect.SHIPS or (by_name is Effect.HARMLESS and not undoes):
        return by_name
    if verbs & (tool_rules.IRREVERSIBLE_VERBS - known_programs.DESTROYING_VERBS - {"merge"}):
        return Effect.SHIPS
    return Effect.DESTROYS if undoes else by_name


def _of_another(program: str, arguments: list[str], operands: list[str], stdin: str) -> Effect:
    if program in ("source", "."):
        is_generated = "".join(operands).startswith("<(")
        return Effect.HIDDEN if is_generated else of_script("".join(operands[:1]), Effect.HARMLESS)
    return client_effects.of_client(program, arguments, stdin) or of_commands(program, arguments)
