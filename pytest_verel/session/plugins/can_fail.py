"""Replace the project's code with fakes. A check that still passes then can never fail.

Every name in the project's modules is replaced by a `Fake`, which can be called, indexed and
added to. Two fakes are equal only if the same operations produced them.
"""

import ast
import enum
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from pytest_verel.tracing.sandbox_denials import is_own

#: What fakes answer to each comparison, or else what each call gives or raises.
MODES = (False, True, None, ValueError)
#: The name under which a check finds its `ProjectFaker`.
NAME = "_verel_faker"


class ProjectFaker:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.is_active = False
        self.mode: object = None

    def owns(self, file: object) -> bool:
        return is_own(file, self._folder)

    def replace_project(self, namespaces: Sequence[dict[str, Any]]) -> None:
        """Replace the project's names, in its modules and in the check's `namespaces`."""
        self.is_active = True
        own = [m for m in [*sys.modules.values()] if self.owns(getattr(m, "__file__", None))]
        names = {module.__name__ for module in own}
        members = [
            (vars(module), name, it) for module in own for name, it in _members(vars(module))
        ]
        # Any two small numbers are the same object, so only the name can tell whose one is.
        members += [
            (namespace, name, it)
            for namespace in namespaces
            for name, it in _members(namespace)
            if any(it is theirs and (callable(it) or name == alias) for _, alias, theirs in members)
        ]
        for namespace, name, it in members:
            if isinstance(it, type) and it.__module__ in names:
                self._fake_instances(it)
            if not (isinstance(it, type) and issubclass(it, enum.Enum)):
                namespace[name] = (_FakeFunction if callable(it) else Fake)(self, name)

    def fake_value(self, line: int) -> "Fake":
        """Return a fake for an assignment that raised. Re-raise if nothing is faked yet."""
        if not self.is_active:
            raise
        return Fake(self, line)

    def _fake_instances(self, kind: Any) -> None:
        """Fake the attributes of instances too: parameters and strategies hold the real class."""

        def attribute(instance: object, name: str) -> object:
            if name.startswith("_") or (issubclass(kind, enum.Enum) and name in ("name", "value")):
                return object.__getattribute__(instance, name)
            return Fake(self, id(instance), name)

        with suppress(TypeError, AttributeError):
            kind.__getattribute__ = attribute


def _members(namespace: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, it in [*namespace.items()]:
        is_label = isinstance(it, type) and issubclass(it, BaseException)
        is_foreign = name in ("given", "pytest") or isinstance(it, ModuleType)
        if not (name.startswith("__") or is_label or is_foreign):
            yield name, it


class Fake:
    def __init__(self, faker: ProjectFaker, *origin: object, owner: "Fake | None" = None) -> None:
        self._faker, self._owner = faker, owner
        self._key = zlib.crc32(ascii(origin).encode())

    def __repr__(self) -> str:
        return f"<fake {self._key}>"

    def __getattr__(self, name: str) -> "Fake":
        if name.startswith("_"):
            raise AttributeError(name)
        return Fake(self._faker, self, name, owner=self)

    def __call__(self, *arguments: object, **options: object) -> "Fake | None":
        if self._faker.mode is ValueError:
            raise ValueError
        result = self._derived(arguments, options)
        if self._owner is not None:  # a method may change its object, and a function its arguments
            self._owner._key = result._key
        for argument in arguments if self._faker.mode else ():
            if isinstance(argument, list | dict | set):
                argument.clear()
        return None if self._faker.mode is None else result

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Fake) and other._key == self._key) or bool(self)

    __le__ = __ge__ = __eq__

    def __ne__(self, other: object) -> bool:
        return not (isinstance(other, Fake) and other._key == self._key) and bool(self)

    __lt__ = __gt__ = __ne__

    def __hash__(self) -> int:
        return self._key

    def __bool__(self) -> bool:
        return bool(self._faker.mode)

    def __contains__(self, other: object) -> bool:
        return bool(self)

    __instancecheck__ = __contains__

    def __index__(self) -> int:
        return -self._key if self else self._key

    def __len__(self) -> int:
        return 97 if self else 0

    def __iter__(self) -> Iterator["Fake"]:
        return map(self._derived, range(len(self) or 2))  # two, for `for key, value in`

    def __exit__(self, *exception: object) -> None:
        return None

    def _derived(self, *how: object) -> "Fake":
        return Fake(self._faker, self, how)


class _FakeFunction(Fake):
    """A fake that is always true, so that `assert function` does not count as a real check."""

    def __bool__(self) -> bool:
        return True


def _operator(name: str) -> Callable[..., Fake]:
    return lambda self, *operands: Fake._derived(self, name, operands)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]:
    setattr(Fake, f"__r{_name}__", _operator(f"r{_name}"))
    setattr(Fake, f"__{_name}__", _operator(_name))
for _name in ["neg", "abs", "round", "getitem", "setitem", "delitem", "enter"]:
    setattr(Fake, f"__{_name}__", _operator(_name))


class GuardAssignments(ast.NodeTransformer):
    """Wraps assignments in `try`, so that a check reaches its asserts when given fakes."""

    def visit_For(self, node: ast.For) -> list[ast.AST]:
        self.generic_visit(node)
        items = ast.Assign([ast.Name("_verel_items", ast.Store())], node.iter, lineno=node.lineno)
        node.iter = ast.Name("_verel_items", ast.Load())
        return [self.visit_Assign(items), node]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return self.visit_Assign(node) if node.value else node

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.AST:
        names = [
            part.id
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            for part in ast.walk(target)
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
        ]
        rescue = "; ".join(f"{name} = {NAME}.fake_value({node.lineno})" for name in names)
        (guard,) = ast.parse(f"try: pass\nexcept Exception: {rescue or 'raise'}").body
        assert isinstance(guard, ast.Try)
        guard.body = [node]
        return guard
