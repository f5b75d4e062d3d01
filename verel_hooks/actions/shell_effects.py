"""Tell the effects of a shell line: a step for each command, and for each that those would run."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise, takewhile

from pytest_verel.messages.patterns import lazy_pattern
from pytest_verel.messages.text import clip
from verel_hooks.actions import (
    client_effects,
    edit_effects,
    file_effects,
    git_effects,
    known_programs,
    parse_shell,
    program_effects,
)
from verel_hooks.actions.effects import OF_CLASS, CallContext, Delivery, Effect, Step, file_name
from verel_hooks.gateway.tool_rules import fits, strictest

_DEEPEST = 12
_ASSIGNMENT = lazy_pattern(r"\w+=.*", re.DOTALL)
_WRITING_CODE = lazy_pattern(
    r"write|dump\b|unlink|remove|rename|replace|rmtree|copy|move|['\"][wax]b?['\"]|>\s*['\"]"
)


def steps_of(line: str, context: CallContext, depth: int = 0) -> Iterator[Step]:
    commands, is_whole = parse_shell.parse(line, context.environ)
    if not is_whole:
        yield Step(clip(line, 80), Effect.UNKNOWN)
    for command in commands:
        analyzer = _CommandAnalyzer(command, context, line, depth)
        yield from analyzer.steps(command.words)
        if command.writes:
            effect = file_effects.writing(command.writes, context, line)
            yield Step(f"> {command.writes[0]}", effect)
        if command.words[:1] in (["cd"], ["pushd"]):
            context = context.in_folder([*command.words, "~"][1])


class _CommandAnalyzer:
    def __init__(
        self, command: parse_shell.Command, context: CallContext, line: str, depth: int
    ) -> None:
        self._command, self._context, self._line, self._depth = command, context, line, depth
        self._assigned = [*command.assigned]
        #: Whether more arguments will come, from `xargs` or `find`.
        self._is_fed = False

    def steps(self, words: Sequence[str]) -> Iterator[Step]:
        if not words:
            return
        self._depth += 1
        program, arguments = _program(words[0]), [*words[1:]]
        if self._depth > _DEEPEST or re.search(r"[$`{*?]", program):
            yield self._step(Effect.HIDDEN)
        elif effect := self._by_policy(words[0], program, arguments):
            yield self._step(effect)
            # No entry lets another command past a denial.
            inner = self._inner(program, arguments) or ()
            yield from (step for step in inner if step.effect is Effect.DENIED)
        elif (inner_steps := self._inner(program, arguments)) is not None:
            yield from inner_steps
        elif program in ("git", "gh", "glab"):
            yield from self._of_history(program, arguments)
        else:
            yield self._step(self._effect(program, arguments))

    def _step(self, effect: Effect, delivers: Delivery | None = None) -> Step:
        return Step(clip(" ".join(self._command.text.split()), 80), effect, delivers)

    def _of_history(self, program: str, arguments: list[str]) -> Iterator[Step]:
        effect, context = self._effect(program, arguments), self._context
        options, subcommand, rest = git_effects.split(arguments)
        for folder in (value for option, value in pairwise(options) if option == "-C"):
            context = context.in_folder(folder)
        yield self._step(effect, git_effects.delivery_of(subcommand, rest, self._line))
        if effect.needs_gate and not context.is_in_project:
            yield self._step(Effect.ELSEWHERE)

    def _by_policy(self, path: str, program: str, arguments: list[str]) -> Effect | None:
        spellings = [[path, *arguments], [program, *arguments]]
        if program == "git":
            _, subcommand, rest = git_effects.split(arguments)
            spellings.append([program, subcommand, *rest, *git_effects.implied(subcommand, rest)])

        def matches(pattern: str, *more: list[str]) -> bool:
            return any(_starts_with(words, pattern.split()) for words in [*spellings, *more])

        policy, options = self._context.policy, [word for word in arguments if word[:1] == "-"]
        bare = [program, *client_effects.without_values(arguments), *options]
        if any(matches(pattern, bare) for pattern in policy.deny):
            return Effect.DENIED
        given = strictest(kind for pattern, kind in policy.overrides.items() if matches(pattern))
        return OF_CLASS[given] if given else None

    def _inner(self, program: str, arguments: list[str]) -> Iterator[Step] | None:
        """Return the steps of the command that a wrapper runs, or None if this is no wrapper."""
        if program == "command" and arguments[:1] in (["-v"], ["-V"]):
            return iter(())
        if program in known_programs.WRAPPERS:
            self._is_fed |= program == "xargs"
            return self.steps(self._unwrapped(program, arguments))
        if program in program_effects.ENVIRONMENTS and "run" in arguments[:3]:
            rest = arguments[arguments.index("run") + 1 :]
            return self.steps(self._unwrapped("run", rest))
        if program in ("python", "coverage") and "-m" in _leading_options(arguments):
            return self.steps(arguments[arguments.index("-m") + 1 :])
        if program in ("eval", "watch", "ssh", *known_programs.SHELLS):
            return self._script(program, arguments)
        if program == "git":
            return self._alias(arguments)
        if (handed := _handed_on(program, arguments)) is not None:
            self._is_fed |= program in ("trap", "fd")
            return self.steps(handed)
        if program == "apply_patch" and (patch := self._command.stdin or "".join(arguments)):
            return iter(edit_effects.of_patch(patch, self._context))
        return self._find(arguments) if program == "find" else None

    def _unwrapped(self, wrapper: str, arguments: list[str]) -> list[str]:
        rest, valued = [*arguments], known_programs.WRAPPERS[wrapper].split()
        while rest and (rest[0].startswith("-") or _ASSIGNMENT.fullmatch(rest[0])):
            option = rest.pop(0)
            self._assigned.append(option)
            if option in ("-S", "--split-string") and wrapper == "env":
                return ["eval", *rest]
            del rest[: option in valued]
        return rest[wrapper == "timeout" :]

    def _script(self, program: str, arguments: list[str]) -> Iterator[Step]:
        operands = [word for word in arguments if not word.startswith(("-", "+"))]
        inline = [i for i, word in enumerate(arguments) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
        script = self._command.stdin
        if program == "ssh":
            yield self._step(Effect.UNKNOWN)
            script = " ".join(arguments[arguments.index(operands[0]) + 1 :]) if operands else ""
        elif program not in known_programs.SHELLS:
            words = self._unwrapped("nice", arguments) if program == "watch" else arguments
            script = " ".join(words)
        elif inline:
            script = next((w for w in arguments[inline[0] :] if not w.startswith("-")), "")
        elif named := [word for word in operands if word != "pipefail"]:
            is_made_up = named[0].startswith(("<(", "$"))
            yield self._step(Effect.HIDDEN if is_made_up else program_effects.of_script(named[0]))
            return
        if script is not None:
            context = self._context.with_variables(self._command.assigned)
            yield from steps_of(script, context, self._depth)
        elif "--version" not in arguments:
            yield self._step(Effect.HIDDEN)

    def _alias(self, arguments: list[str]) -> Iterator[Step] | None:
        options, subcommand, rest = git_effects.split(arguments)
        if re.search(r"[$`{]", subcommand):
            return iter([self._step(Effect.HIDDEN)])
        if subcommand == "submodule" and "foreach" in rest:
            command = rest[rest.index("foreach") + 1 :]
            return self.steps(["eval", *dropwhile(lambda word: word.startswith("-"), command)])
        if subcommand == "rebase" and (
            runs := [w for o, w in pairwise(rest) if o in ("-x", "--exec")]
        ):
            return iter(
                [*self.steps(["eval", ";".join(runs)]), *self._of_history("git", arguments)]
            )
        if subcommand in git_effects.KNOWN:
            return None
        if (repository := self._context.project.repository) is None:
            return None
        if not (alias := repository.ask("config", "--get", f"alias.{subcommand}")):
            return None
        if alias.startswith("!"):
            return self.steps(["eval", alias[1:], *rest])
        return self.steps(["git", *options, *alias.split(), *rest])

    def _find(self, arguments: list[str]) -> Iterator[Step]:
        pairs = pairwise(arguments)
        names = [name for option, name in pairs if option in ("-name", "-iname", "-path")]
        only_caches = all(re.fullmatch(r"__pycache__|\*\.py[co]", name) for name in names)
        if names and only_caches and {"!", "-not", "-prune"}.isdisjoint(arguments):
            return
        if "-delete" in arguments:
            yield self._step(Effect.DESTROYS)
        self._is_fed = True
        for position, word in enumerate(arguments):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                words = takewhile(lambda w: w not in (";", "+"), arguments[position + 1 :])
                yield from self.steps([*(word for word in words if word != "{}"), *names])

    def _effect(self, program: str, arguments: list[str]) -> Effect:
        context, line = self._context, self._line
        operands = [word for word in arguments if not word.startswith("-")]
        outputs = (word for option, word in pairwise(arguments) if option in ("-o", "--output"))
        if any(context.protected.may_hold(context.path(output), line) for output in outputs):
            return Effect.WEAKENS
        if program == "git":
            return self._of_git(arguments)
        if "memory" in operands and any(n.startswith("VEREL_MEMORY_S") for n in self._assigned):
            return Effect.WEAKENS  # another scope, or another store
        if program == "patch" and file_effects.patches_the_gate(line, context):
            return Effect.WEAKENS
        if program in known_programs.REMOVERS:
            is_deep = any(re.fullmatch(r"-[a-zA-Z]*[rR]\w*|--rec\w*", word) for word in arguments)
            return file_effects.removing(operands, context, recursive=is_deep or self._is_fed)
        if targets := _targets(program, arguments, operands):
            return file_effects.writing(targets, context, line)
        if program in known_programs.INTERPRETERS or program in ("patch", "apply_patch"):
            return self._of_code(program, arguments)
        return program_effects.of_program(program, arguments, self._command.stdin or "")

    def _of_git(self, arguments: list[str]) -> Effect:
        _, subcommand, rest = git_effects.split(arguments)
        context, named = self._context, rest if subcommand in git_effects.REWRITING else []
        is_patch = subcommand in ("apply", "am")
        patches_gate = is_patch and file_effects.patches_the_gate(self._line, context)
        if patches_gate or file_effects.writing(named, context, "") is Effect.WEAKENS:
            return Effect.WEAKENS
        # To restore a folder is to restore `.` there.
        paths = rest if subcommand == "restore" else rest[[*rest, "--"].index("--") :]
        is_folder = named and any(word and context.path(word).is_dir() for word in paths)
        return git_effects.effect_of([*arguments, *(["."] if is_folder else [])], self._assigned)

    def _of_code(self, program: str, arguments: list[str]) -> Effect:
        """Tell an interpreter's effect. Running code is harmless unless it seems to write."""
        script = next((word for word in arguments if re.fullmatch(r"\S+\.(py|js|rb)", word)), None)
        if script and "-c" not in arguments:
            rest = arguments[arguments.index(script) + 1 :]
            if script == "setup.py":  # it takes several commands
                return program_effects.of_script(" ".join(rest[:3]))
            return program_effects.of_commands(script, rest)
        code = " ".join([*arguments, self._command.stdin or ""])
        if program in known_programs.INTERPRETERS and not _WRITING_CODE.search(code):
            return Effect.HARMLESS
        is_protected = self._context.protected.is_named_in(code, self._context.cwd)
        return Effect.WEAKENS if is_protected else Effect.EDITS


def _program(word: str) -> str:
    name = file_name(word).removesuffix(".exe") or word
    return re.sub(r"^(python|pypy|pip|mkfs)([\d.]+|\.\w+)$", r"\1", name)


def _handed_on(program: str, arguments: list[str]) -> list[str] | None:
    """The command that `trap`, `fd` or a container will run."""
    if program in ("docker", "docker-compose", "podman"):
        return _in_container(arguments)
    if program == "trap":
        return ["eval", *(word for word in arguments[:1] if not word.startswith("-"))]
    starts = (i for i, word in enumerate(arguments) if re.fullmatch(r"-[xX]|--exec.*", word))
    return next((arguments[start + 1 :] for start in starts), None) if program == "fd" else None


def _in_container(arguments: list[str]) -> list[str] | None:
    start = next((i for i, word in enumerate(arguments[:6]) if word in ("exec", "run")), None)
    if start is None:
        return None
    rest = arguments[start + 1 :]
    while rest and rest[0].startswith("-"):
        del rest[: 1 + (rest[0] in known_programs.CONTAINER_OPTIONS)]
    return [*dropwhile(lambda word: word.startswith("-"), rest[1:])]


def _leading_options(arguments: list[str]) -> list[str]:
    return [*takewhile(lambda word: word != "-c" and not word.endswith(".py"), arguments)]


def _targets(program: str, arguments: list[str], operands: list[str]) -> list[str]:
    """The files that a program would write."""
    is_in_place = any(re.fullmatch(r"-[a-zA-Z0]*i.*|--in-?place.*", word) for word in arguments)
    if program in ("sed", "perl", "yq") and is_in_place:
        return operands[1:] or ["."]
    if program in known_programs.COPIERS or program == "mv":
        *sources, place = operands or ["."]
        inside = [f"{place}/{file_name(source)}" for source in sources]
        return [place, *inside, *(sources if program == "mv" else ())]
    return operands if program in known_programs.WRITERS else []


def _starts_with(words: Sequence[str], pattern: Sequence[str]) -> bool:
    """Match a command against a pattern: operands in order, and options anywhere."""
    options = [part for part in pattern if part.startswith("-")]
    parts = [part for part in pattern if part not in options]
    operands = [word for word in words if not word.startswith("-")]
    return (
        0 < len(parts) <= len(operands)
        and all(map(fits, operands, parts))
        and all(any(fits(word, option) for word in words) for option in options)
    )
