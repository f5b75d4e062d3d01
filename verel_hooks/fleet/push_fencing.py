"""Fencing in git, so that a worker whose job was taken over can push nothing.

Each job has a ref beside its branch. Its commits carry a token, which grows with each attempt and
each takeover, and their files are the gate's report and receipt. A branch moves only in one atomic
push with that ref, from the very commit by which its worker claimed it.
"""

import secrets
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from pytest_verel.errors import GitError, VerelError
from pytest_verel.system.files import write_atomically
from verel_hooks.fleet.clone import Clone
from verel_hooks.fleet.messages import branch_of

_MARK = "verel-fence/1"
_CLAIMS = 3


class StaleError(VerelError):
    """The job is another worker's now."""


def refs_of(run: str, name: str) -> tuple[str, str]:
    """Return a job's branch, and the ref that fences it."""
    return f"refs/heads/{branch_of(run, name)}", f"refs/verel/{branch_of(run, name)}"


class Fence:
    def __init__(self, clone: Clone, run: str, name: str, token: int) -> None:
        self._clone, self._token = clone, token
        self.branch, self._ref = refs_of(run, name)
        self._held: str | None = None
        #: Where the branch stood when it was claimed.
        self.found: str | None = None

    def claim(self) -> None:
        for left in reversed(range(_CLAIMS)):
            refs = self._clone.refs(self._ref, self.branch)
            self._held, self.found = refs.get(self._ref), refs.get(self.branch)
            self._clone.fetch(self._held, self.found)
            if self._held and self._token_of(self._held) > self._token:
                raise StaleError("a later token has claimed the job")
            try:
                self.deliver({})
                return
            except GitError:  # the worker before may have delivered just now
                if not left:
                    raise

    def deliver(
        self,
        updates: Mapping[str, tuple[str | None, str]],
        *keeping: str | None,
        files: Sequence[Path] = (),
    ) -> str:
        """Push `updates` with a new fence commit, which holds `files` and keeps `keeping` alive."""
        message = f"{_MARK} {self._token} {secrets.token_hex(4)}"
        new = self._clone.commit(self._clone.tree_with(files), [self._held, *keeping], message)
        self._clone.push({**updates, self._ref: (self._held, new)})
        self._held = new
        return new

    def _token_of(self, commit: str) -> int:
        match (self._clone.git.ask("log", "-1", "--format=%s", commit) or "").split():
            case [mark, token, _] if mark == _MARK and token.isdecimal():
                return int(token)
        raise VerelError(f"{self._ref} is no fence of ours, or is from a later version")


def install_hook(hooks: Path) -> Path:
    """Install the pre-receive hook. One that was there is kept, and runs after ours."""
    ours = resources.files(__package__).joinpath("pre-receive.sh").read_bytes()
    file, kept = hooks / "pre-receive", hooks / "pre-receive.before-verel"
    hooks.mkdir(parents=True, exist_ok=True)
    if file.exists() and _MARK.encode() not in file.read_bytes():
        if kept.exists():
            raise VerelError(f"both {file} and {kept} are there already: move one away")
        file.rename(kept)
    write_atomically(file, ours, mode=0o777)
    return file
