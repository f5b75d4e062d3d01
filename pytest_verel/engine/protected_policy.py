"""Grade under the policy of the base, or of `--verel-policy-from`, and not the working tree's."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pytest_verel.bus.policy import Origin
from pytest_verel.engine.hook_source import DECIDING_HOOKS, needed_for
from pytest_verel.engine.plan import Plan, blamed_on, make_plan
from pytest_verel.engine.settings import settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.memory.waivers import WaiverEntry, parse_waivers, waivers_path
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system import source
from pytest_verel.system.base_commit import HOW_TO_DEEPEN
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in, relative
from pytest_verel.system.project_interpreter import project_interpreter
from pytest_verel.system.pytest_options import POLICY_FLAGS, PytestOptions


class ProtectedPolicy:
    def __init__(self, checkout: Checkout, ref: str, name: str | None = None) -> None:
        if checkout.repository is None:
            raise SettingsError("--verel-policy-from needs git, and this is no repository")
        self._checkout, self._repository = checkout, checkout.repository
        if not (commit := self._repository.commit(ref)):
            raise SettingsError(
                f"--verel-policy-from: {ref!r} is no branch, tag or commit here. "
                f"Is this a shallow clone? {HOW_TO_DEEPEN}"
            )
        self.origin = Origin(name or ref, commit)

    def plan(self, session: PytestSession, options: PytestOptions, own: Plan) -> Plan:
        """Plan the run under the protected policy. The files of its `own` are only recorded."""
        theirs = options.project_at(self._checkout, self.origin.commit)
        for name in (*POLICY_FLAGS, "verel_mutate_shard"):
            session.set_option(name, options.typed[name] or theirs[name])
        self._replace_hooks(session)
        plan = make_plan(session, settings_at(self._checkout, self.origin.commit))
        return replace(plan, sources=[*plan.sources, *own.sources], origin=self.origin)

    def waivers(self) -> list[WaiverEntry]:
        path = waivers_path(self._checkout)
        return parse_waivers(Path(self._label(path)), self._content(path))

    def _replace_hooks(self, session: PytestSession) -> None:
        wanted, kept = set(self._files_with_hooks(session)), set()

        def differs(file: Path) -> bool:
            path = self._source_of(file)
            if path is None or self._content(path) == file.read_bytes():
                kept.add(path)
                return False
            wanted.add(path)
            return True

        session.remove_hooks(DECIDING_HOOKS, differs)
        for path in sorted(wanted - kept):
            self._add_hooks(session, path)

    def _source_of(self, file: Path) -> str | None:
        """Return the project's file that a loaded module is, or was installed from."""
        root = self._checkout.root
        is_installed = file.is_relative_to(project_interpreter().prefix)
        if not is_installed and (path := relative(file, root)):
            return path
        namesakes = (path for path in self._checkout.inputs() if Path(path).name == file.name)
        return next((p for p in namesakes if (root / p).read_bytes() == file.read_bytes()), None)

    def _files_with_hooks(self, session: PytestSession) -> Iterator[str]:
        """Its conftest files that pytest would load at start-up, and the modules that they name."""
        search = ["grep", "-lz", "-E", f"def ({'|'.join(DECIDING_HOOKS)})\\b", self.origin.commit]
        found = (self._repository.ask(*search, "--", "*.py") or "").split("\0")
        starts = [session.rootdir / name for name in (".", *session.ini("testpaths"))]
        starts += [*session.rootdir.glob("test*")]
        folders = [*filter(None, (relative(start, self._checkout.root) for start in starts))]
        parents = {p for folder in folders for p in PurePosixPath(folder, "_").parents}
        conftests = {str(parent / "conftest.py") for parent in parents}
        said = b"".join(map(self._content, conftests))
        for path in (name.partition(":")[2] for name in found if name):
            is_named = not path.endswith("conftest.py") and Path(path).stem.encode() in said
            if path in conftests or (is_named and lies_in(path, self._checkout.prefix)):
                yield path

    def _add_hooks(self, session: PytestSession, path: str) -> None:
        """Load a file's hooks, running only the statements they need: other imports may be gone."""
        file, text = self._checkout.root / path, source.decode(self._content(path))
        tree = source.parse(text) or ast.Module([], [])
        defined = [node for node in ast.walk(tree) if getattr(node, "name", "") in DECIDING_HOOKS]
        own = {node.name for node in defined if isinstance(node, ast.FunctionDef)}
        statements = {tree.body.index(node) for node in needed_for(own, tree.body)}
        with blamed_on("<module>"):
            lost = session.add_hooks(own, text, statements, file, self._label(path))
        if lost:
            raise SettingsError(
                f"{self._label(path)}: {min(lost)} cannot stand in for the working tree's, "
                "since it is no function at the top of its module"
            )

    def _content(self, path: str) -> bytes:
        return self._repository.content(self.origin.commit, path) or b""

    def _label(self, path: str) -> str:
        return f"{self.origin.ref}:{path}"
