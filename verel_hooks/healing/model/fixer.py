"""Ask a model for edits. It may first ask to read more, a few times."""

import re
from collections.abc import Callable, Iterable, Sequence

from pytest_verel.messages.text import clip, escape_controls, some_of
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.llm import Chat, json_in, without_thinking
from pytest_verel.system.prompt_size import fitted
from verel_hooks.gate.verdicts import Finding
from verel_hooks.healing.copies import FixerCopy
from verel_hooks.healing.fixers import Fixer, FixerPrompt
from verel_hooks.healing.model.edits import edits_in, make_edits
from verel_hooks.healing.model.prompt import Excerpts, messages
from verel_hooks.healing.project_files import File, Piece, ProjectFiles
from verel_hooks.healing.suspects import Suspects
from verel_hooks.project.errors import RefusedError

#: By our estimate. A real tokenizer may count a fifth more.
_FIRST_BUDGET, _MORE_PER_REQUEST = 10_000, 4000
_MOST_REQUESTS, _MOST_NAMES, _MOST_MATCHES = 3, 8, 3


def model_fixer(
    chat: Chat,
    suspects_in: Callable[[Checkout, Sequence[Finding]], Suspects],
    say: Callable[[str], None],
) -> Fixer:
    def fix(copy: FixerCopy, prompt: FixerPrompt) -> None:
        talk = _Talk(chat, prompt, suspects_in(copy.checkout, prompt.failures), say)
        while True:
            reply, excerpts = talk.ask()
            edits, wanted = edits_in(reply), _requests_in(reply)
            if edits or (edits is not None and not wanted):
                return make_edits(edits, copy.checkout, excerpts.lines)
            if not wanted:
                said = clip(without_thinking(reply), 200)
                raise RefusedError(
                    f"the model's answer is not the JSON that was asked for: {said!r}"
                )
            talk.grant(wanted)

    return fix


class _Talk:
    """Each question stands alone, so that any of them can be built again for a smaller budget."""

    def __init__(
        self, chat: Chat, prompt: FixerPrompt, suspects: Suspects, say: Callable[[str], None]
    ) -> None:
        self._chat, self._prompt, self._suspects, self._say = chat, prompt, suspects, say
        self._asked_for: list[Piece] = []
        self._remarks: list[str] = []
        self._requests = 0

    def ask(self) -> tuple[str, Excerpts]:
        most = _FIRST_BUDGET + _MORE_PER_REQUEST * self._requests

        def within(budget: int) -> tuple[str, Excerpts]:
            if budget < most:
                self._say(f"the model has no room, so code is left out: {budget:,} tokens")
            asked, excerpts = messages(
                self._prompt,
                self._suspects,
                budget,
                asked_for=self._asked_for,
                remarks=self._remarks,
                may_ask=self._requests < _MOST_REQUESTS,
            )
            return self._chat(asked), excerpts

        return fitted(within, most)

    def grant(self, wanted: Sequence[str]) -> None:
        if self._requests == _MOST_REQUESTS:
            raise RefusedError(f"the model asked to read more {_MOST_REQUESTS + 1} times")
        self._requests += 1
        self._say(f"the model asks to read {escape_controls(some_of(wanted))}")
        found = {name: _look_up(name, self._suspects.files) for name in wanted}
        self._asked_for[:0] = [piece for pieces in found.values() for piece in pieces]
        self._remarks += [
            f"You asked for {name!r}. " + ("It is above." if pieces else "It cannot be shown.")
            for name, pieces in found.items()
        ]


def _requests_in(reply: str) -> list[str]:
    found = json_in(reply, "read")
    names = found if isinstance(found, list) else [found]
    return [clip(name.strip(), 200) for name in names if isinstance(name, str)][:_MOST_NAMES]


def _look_up(request: str, files: ProjectFiles) -> list[Piece]:
    """Find `path`, `path:10-80`, `path::name` or `name`."""
    path, _, name = request.removeprefix("./").partition("::")
    if (lines := re.fullmatch(r"(.+):(\d+)(?:-(\d+))?", path)) and (file := files.get(lines[1])):
        return _lines_of(file, int(lines[2]), int(lines[3] or 0))
    if not name and (file := files.get(path)):
        return [file.whole]
    paths = [path] if name else sorted(each for each in files.paths if each.endswith(".py"))
    return _definitions(name or path, filter(None, map(files.get, paths)))[:_MOST_MATCHES]


def _lines_of(file: File, first: int, last: int) -> list[Piece]:
    """Without `last`, return the function around that line."""
    piece = Piece(file.path, max(first, 1), min(last or first, len(file.lines)))
    return [piece if last else file.around(first)] if piece.lines else []


def _definitions(name: str, files: Iterable[File]) -> list[Piece]:
    suffix = "." + name.replace("::", ".")
    likely = (file for file in files if file.mentions(suffix.rpartition(".")[2]))
    found = [p for file in likely for p in file.definitions if f".{p.name}".endswith(suffix)]
    # An import of the name is its shortest definition, and the least use.
    return sorted(found, key=lambda piece: (not piece.is_function, -len(piece.lines)))
