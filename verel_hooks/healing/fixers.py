"""What a fixer is told, and the fixer that is a shell command. `model/` has the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_verel.errors import VerelError
from pytest_verel.messages.text import clip, fenced, some_of
from pytest_verel.system.git import Repository
from pytest_verel.system.process import SHELL, Child, describe_exit, last_words, scratch_folder
from verel_hooks.gate import verdicts
from verel_hooks.healing import proofs
from verel_hooks.healing.copies import FixerCopy
from verel_hooks.healing.project_files import may_be_shown

_HEADING = "The project's gate fails on these findings. Paths start at the repository's root."
_RULES = """\
Fix their cause with the smallest change that is right for every input, and not just for the tests.
You may add tests, as a surviving mutant calls for. A fix is thrown away if it edits an existing
test, its data or a conftest.py, changes the settings of pytest or a checker, suppresses a
finding, or discards uncommitted work.\
"""
_INSIDE = """\
The cause is likeliest in the change, to {}. Mend it there, and do not make up for it in a
caller. Edit other code only if the change is right, and that code has yet to follow it.
"""
_PROOF = "The code and its specification stand. Complete the proof, and edit nothing but {}.\n"
_MAX_COMMITS, _LONGEST_COMMIT = 3, 4000


@dataclass(frozen=True)
class FixerPrompt:
    failures: Sequence[verdicts.Finding]
    #: The files of the change that is being healed.
    changed: Sequence[str]
    #: What became of the last attempt, if it was thrown away.
    rejection: str = ""
    #: What the commits that fixed these failures last time did.
    earlier_fixes: str = ""

    def text(self, most_findings: int = 30) -> str:
        findings = verdicts.listing(self.failures, most_findings)
        if sidecars := proofs.only_editable(self.failures):
            where = _PROOF.format(some_of(sidecars))
        else:
            where = _INSIDE.format(some_of(self.changed)) if self.changed else ""
        rejection = self.rejection and f"\nThe last attempt was thrown away: {self.rejection}\n"
        return f"{_HEADING}\n\n{findings}\n\n{self.earlier_fixes}{_RULES}\n{where}{rejection}"


def earlier_fixes(repository: Repository, failures: Sequence[verdicts.Finding]) -> str:
    """Quote the commits that fixed these failures before, since a model cannot run git."""
    commits = dict.fromkeys(c for f in failures for each in f.lessons for c in each["commits"])
    diffs = (clip(_shown(repository, c), _LONGEST_COMMIT) for c in list(commits)[:_MAX_COMMITS])
    lines = [line for diff in diffs for line in diff.split("\n") if line]
    return f"How they were fixed last time:\n{fenced(lines, '  ')}\n\n" if lines else ""


def _shown(repository: Repository, commit: str) -> str:
    """Return the commit's subject and diff, without the files that hold secrets."""
    show = ("show", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
    names = repository.ask(*show, "--format=", "--name-only", "-z", "--end-of-options", commit)
    hidden = [
        f":(top,exclude,literal){p}" for p in (names or "").split("\0") if not may_be_shown(p)
    ]
    return (
        repository.ask(*show, "--format=commit %h %s", "--end-of-options", commit, "--", *hidden)
        or ""
    )


#: It edits the copy's files. It raises `RefusedError` if a second attempt could go better.
Fixer = Callable[[FixerCopy, FixerPrompt], None]


def command_fixer(command: str, seconds: float) -> Fixer:
    def fix(copy: FixerCopy, prompt: FixerPrompt) -> None:
        with scratch_folder() as scratch:
            (scratch / "prompt").write_bytes(prompt.text().encode())
            shell = partial(Child, [*SHELL, command], cwd=copy.checkout.folder, env=copy.environ)
            with (
                (scratch / "prompt").open("rb") as stdin,
                (scratch / "log").open("wb") as log,
                shell(stdin=stdin, stdout=log, stderr=log) as child,
            ):
                status = child.wait(seconds)
            if status is None:
                raise VerelError(f"`{command}` was stopped after {seconds:g} s")
            if status and not copy.changes():  # whatever it did change, the gate will judge
                said = last_words(scratch / "log", 5)
                raise VerelError(f"`{command}` {describe_exit(status)}\n{said}".strip())

    return fix
