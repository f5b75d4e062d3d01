"""`--verel-policy-from`: a protected branch's policy takes the place of the working tree's."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from types import ModuleType

from pytest_verel.bus.policy import Origin
from pytest_verel.engine.plan import Plan, blamed_on, make_plan
from pytest_verel.engine.settings import Settings, settings_at
from pytest_verel.errors import SettingsError
from pytest_verel.memory.waivers import WaiverEntry, parse_waivers, waivers_path
from pytest_verel.messages.pytest_session import PytestSession
from pytest_verel.system import source
from pytest_verel.system.base_commit import HOW_TO_DEEPEN
from pytest_verel.system.inputs import Checkout
from pytest_verel.system.paths import lies_in, relative
from pytest_verel.system.pytest_options import POLICY_FLAGS, PytestOptions
from pytest_verel.system.statements import Definition

#: The others only listen.
_DECIDING_HOOKS = [
    f"pytest_verel_{h}" for h in ("configure", "graders", "modify_reports", "triage", "chat")
]


class ProtectedPolicy:
    def __init__(self, checkout: Checkout, ref: str) -> None:
        if checkout.repository is None:
            raise SettingsError("--verel-policy-from needs git, and this is no repository")
        self._checkout, self._repository = checkout, checkout.repository
        if not (commit := self._repository.commit(ref)):
            raise SettingsError(
                f"--verel-policy-from: {ref!r} is no branch, tag or commit here. "
                f"Is this a shallow clone? {HOW_TO_DEEPEN}"
            )
        self.origin = Origin(ref, commit)

    def plan(self, session: PytestSession, options: PytestOptions, own: Settings) -> Plan:
        """Plan the run under the protected policy. `own` settings are recorded, and not used."""
        sources = [*filter(None, [own.file]), *map(Path, session.hook_files())]
        theirs = options.project_at(self._checkout, self.origin.commit)
        for name in POLICY_FLAGS:
            session.options[name] = options.typed[name] or theirs[name]
        self._replace_hooks(session)
        plan = make_plan(session, settings_at(self._checkout, self.origin.commit))
        return replace(plan, settings=own, sources=[*plan.sources, *sources], origin=self.origin)

    def waivers(self) -> list[WaiverEntry]:
        path = waivers_path(self._checkout)
        return parse_waivers(Path(self._label(path)), self._content(path))

    def _replace_hooks(self, session: PytestSession) -> None:
        wanted, kept = set(self._files_with_hooks(session)), set()

        def differs(file: Path) -> bool:
            path = relative(file, self._checkout.root)
            if (
                path is None
                or file.is_relative_to(sys.prefix)
                or self._content(path) == file.read_bytes()
            ):
                kept.add(path)
                return False
            wanted.add(path)
            return True

        session.remove_hooks(_DECIDING_HOOKS, differs)
        for path in sorted(wanted - kept):
            session.add_hooks(self._hooks_in(path), f"verel-{self._label(path)}")

    def _files_with_hooks(self, session: PytestSession) -> Iterator[str]:
        """Its conftest files that pytest would load at start-up, and the modules that they name."""
        search = ["grep", "-lz", "-E", f"def ({'|'.join(_DECIDING_HOOKS)})\\b", self.origin.commit]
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

    def _hooks_in(self, path: str) -> object:
        """Load a file's hooks, running only the statements they need: other imports may be gone."""
        file = self._checkout.root / path
        tree = source.parse(source.decode(self._content(path))) or ast.Module([], [])
        defined = [node for node in ast.walk(tree) if getattr(node, "name", "") in _DECIDING_HOOKS]
        own = {node.name for node in defined if isinstance(node, ast.FunctionDef)}
        tree.body = _needed_for(own, tree.body)
        module = ModuleType(f"verel-{self._label(path)}")
        module.__file__ = str(file)
        for loaded in [*sys.modules.values()]:
            with suppress(TypeError):
                if vars(loaded).get("__file__") == str(file):
                    module.__package__ = loaded.__package__
        sys.modules[module.__name__] = module  # where `dataclass` looks for it
        with blamed_on("<module>"):
            exec(compile(tree, self._label(path), "exec"), vars(module))  # nosec B102
        if lost := own.difference(vars(module)):
            raise SettingsError(
                f"{self._label(path)}: {min(lost)} cannot stand in for the working tree's, "
                "since it is no function at the top of its module"
            )
        return type("Hooks", (), {name: getattr(module, name) for name in own})

    def _content(self, path: str) -> bytes:
        return self._repository.content(self.origin.commit, path) or b""

    def _label(self, path: str) -> str:
        return f"{self.origin.ref}:{path}"


def _needed_for(names: set[str], body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The statements that give these names their values, directly or not."""
    needed = [node for node in body if not names.isdisjoint(_set_by(node))]
    used = {part.id for node in needed for part in ast.walk(node) if isinstance(part, ast.Name)}
    return needed if used <= names else _needed_for(names | used, body)


def _set_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.ImportFrom("__future__") | ast.alias("*"):
            yield from _DECIDING_HOOKS
        case ast.alias(name, asname):
            yield asname or name.partition(".")[0]
        case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), ctx=ast.Store()):
            yield name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):  # `GRADERS.append(...)`
            yield name
        case _ if isinstance(node, Definition):
            yield node.name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _set_by(child)
