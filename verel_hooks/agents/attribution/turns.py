"""Keep a session's starting point up to date, as its hooks are called."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from enum import Enum, auto
from functools import cached_property

from pytest_verel.errors import GitError
from pytest_verel.system.git import Repository
from pytest_verel.system.inputs import Checkout
from verel_hooks.agents.attribution import trees
from verel_hooks.agents.attribution.last_seen import LastSeen
from verel_hooks.agents.attribution.starting_point import StartingPoint
from verel_hooks.agents.session_state import SessionState


class LastTurn(Enum):
    """How the agent left the files."""

    PASSED = auto()
    HANDED_OVER = auto()
    UNFINISHED = auto()


class Turns:
    """Without git, a first commit or a start hook there is no starting point."""

    def __init__(self, checkout: Checkout, session: SessionState, last_seen: LastSeen) -> None:
        self._git, self._key = checkout.repository, str(checkout.root)
        self._session, self._last_seen, self._is_input = session, last_seen, checkout.counts

    def begin_session(self) -> None:
        with self._using_git():
            if self._git and self._head:
                self._keep(StartingPoint.at(self._git, self._head, self.tree))
                self.note_files()

    def begin_turn(self) -> LastTurn:
        with self._using_git():
            if (git := self._git) and self._head and (point := self._stored()):
                # If a tool was cut short, anything since may be its doing.
                head, seen = self._last_seen.read() or (self._head, self.tree)
                ends = {point.judged: LastTurn.HANDED_OVER, point.accepted: LastTurn.PASSED}
                self._keep(point.caught_up(git, head).with_edits(git, seen, self._head, self.tree))
                self.note_files()
                return ends.get(seen, LastTurn.UNFINISHED)
        return LastTurn.UNFINISHED

    def note_files(self) -> None:
        with suppress(GitError, OSError):
            if self._git and self._head:
                self._last_seen.write(self._head, self.tree)

    def end_turn(self, *, has_passed: bool) -> None:
        with self._using_git():
            if self.point and (point := self._stored()):
                self._keep(point.ended(self.tree, has_passed=has_passed))

    @cached_property
    def point(self) -> StartingPoint | None:
        with self._using_git():
            if (git := self._git) and self._head and (point := self._stored()):
                self._keep(point := replace(point, is_working=True).caught_up(git, self._head))
                return self._during_merge(git, point)
        return None

    @property
    def changed_nothing(self) -> bool:
        """Whether the files have changed, but hold no work of the agent's."""
        with self._using_git():
            if point := self.point:
                return self.tree == point.base != point.judged and not point.has_conflict
        return False

    @staticmethod
    def _during_merge(git: Repository, point: StartingPoint) -> StartingPoint:
        """This is not kept, since the merge may yet be given up."""
        merging = git.commit("MERGE_HEAD")
        return point.with_arrivals(git, merging) if merging else point

    @cached_property
    def _head(self) -> str | None:
        return self._git.commit("HEAD") if self._git else None

    @cached_property
    def tree(self) -> str:
        assert self._git
        return trees.snapshot(self._git, self._is_input)

    def _stored(self) -> StartingPoint | None:
        """To move into another worktree is like a change of branch."""
        points = self._session.starting_points
        stored = points.get(self._key) or next(iter(points.values()), None)
        return StartingPoint(**stored) if stored else None

    def _keep(self, point: StartingPoint) -> None:
        self._session.starting_points = self._session.starting_points | {self._key: asdict(point)}

    @contextmanager
    def _using_git(self) -> Iterator[None]:
        """git prunes our trees after some weeks. The gate then takes the usual base."""
        with suppress(GitError):
            yield
