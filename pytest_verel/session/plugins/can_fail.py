"""Makes the project's code wrong, from inside the sandbox. A check that still passes cannot fail.

Every name in its modules gives way to an impostor, which can be called, indexed and added to.
Two impostors are the same only if they were come by in the same way.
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

#: What impostors answer to each comparison, or else what each call gives or raises.
MOODS = (False, True, None, ValueError)
#: The name under which a check finds its `Saboteur`.
NAME = "_verel_saboteur"


class Saboteur:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.is_at_work = False
        self.mood: object = None

    def owns(self, file: object) -> bool:
        return is_own(file, self._folder)

    def strike(self, holders: Sequence[dict[str, Any]]) -> None:
        """`holders` are where the check keeps what it has imported."""
        self.is_at_work = True
        own = [m for m in [*sys.modules.values()] if self.owns(getattr(m, "__file__", None))]
        names = {module.__name__ for module in own}
        members = [
            (vars(module), name, it) for module in own for name, it in _members(vars(module))
        ]
        # Any two small numbers are the same object, so only the name can tell whose one is.
        members += [
            (holder, name, it)
            for holder in holders
            for name, it in _members(holder)
            if any(it is theirs and (callable(it) or name == alias) for _, alias, theirs in members)
        ]
        for holder, name, it in members:
            if isinstance(it, type) and it.__module__ in names:
                self._spoil_instances(it)
            if not (isinstance(it, type) and issubclass(it, enum.Enum)):
                holder[name] = (_Function if callable(it) else Impostor)(self, name)

    def stand_in(self, line: int) -> "Impostor":
        """For a value that could not be computed, now that its ingredients are impostors."""
        if not self.is_at_work:
            raise
        return Impostor(self, line)

    def _spoil_instances(self, kind: Any) -> None:
        """Parameters and strategies were given the real class."""

        def attribute(instance: object, name: str) -> object:
            if name.startswith("_") or (issubclass(kind, enum.Enum) and name in ("name", "value")):
                return object.__getattribute__(instance, name)
            return Impostor(self, id(instance), name)

        with suppress(TypeError, AttributeError):
            kind.__getattribute__ = attribute


def _members(holder: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for name, it in [*holder.items()]:
        is_label = isinstance(it, type) and issubclass(it, BaseException)
        is_foreign = name in ("given", "pytest") or isinstance(it, ModuleType)
        if not (name.startswith("__") or is_label or is_foreign):
            yield name, it


class Impostor:
    def __init__(
        self, saboteur: Saboteur, *origin: object, owner: "Impostor | None" = None
    ) -> None:
        self._saboteur, self._owner = saboteur, owner
        self._key = zlib.crc32(ascii(origin).encode())

    def __repr__(self) -> str:
        return f"<impostor {self._key}>"

    def __getattr__(self, name: str) -> "Impostor":
        if name.startswith("_"):
            raise AttributeError(name)
        return Impostor(self._saboteur, self, name, owner=self)

    def __call__(self, *arguments: object, **options: object) -> "Impostor | None":
        if self._saboteur.mood is ValueError:
            raise ValueError
        result = self._derived(arguments, options)
        if self._owner is not None:  # a method may change its object, and a function its arguments
            self._owner._key = result._key
        for argument in arguments if self._saboteur.mood else ():
            if isinstance(argument, list | dict | set):
                argument.clear()
        return None if self._saboteur.mood is None else result

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, Impostor) and other._key == self._key) or bool(self)

    __le__ = __ge__ = __eq__

    def __ne__(self, other: object) -> bool:
        return not (isinstance(other, Impostor) and other._key == self._key) and bool(self)

    __lt__ = __gt__ = __ne__

    def __hash__(self) -> int:
        return self._key

    def __bool__(self) -> bool:
        return bool(self._saboteur.mood)

    def __contains__(self, other: object) -> bool:
        return bool(self)

    __instancecheck__ = __contains__

    def __index__(self) -> int:
        return -self._key if self else self._key

    def __len__(self) -> int:
        return 97 if self else 0

    def __iter__(self) -> Iterator["Impostor"]:
        return map(self._derived, range(len(self) or 2))  # two, for `for key, value in`

    def __exit__(self, *exception: object) -> None:
        return None

    def _derived(self, *how: object) -> "Impostor":
        return Impostor(self._saboteur, self, how)


class _Function(Impostor):
    """That a function exists says nothing of what it does."""

    def __bool__(self) -> bool:
        return True


def _operator(name: str) -> Callable[..., Impostor]:
    return lambda self, *operands: Impostor._derived(self, name, operands)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]:
    setattr(Impostor, f"__r{_name}__", _operator(f"r{_name}"))
    setattr(Impostor, f"__{_name}__", _operator(_name))
for _name in ["neg", "abs", "round", "getitem", "setitem", "delitem", "enter"]:
    setattr(Impostor, f"__{_name}__", _operator(_name))


class Cushioning(ast.NodeTransformer):
    """Lets a check get as far as its asserts, when such as `json.loads` chokes on impostors."""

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
        rescue = "; ".join(f"{name} = {NAME}.stand_in({node.lineno})" for name in names)
        (cushion,) = ast.parse(f"try: pass\nexcept Exception: {rescue or 'raise'}").body
        assert isinstance(cushion, ast.Try)
        cushion.body = [node]
        return cushion
