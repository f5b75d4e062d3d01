"""Makes the project's code wrong, from inside the sandbox. A check that still passes cannot fail.

Every name in its modules gives way to an impostor, which can be called, indexed and added to.
Two impostors are the same only if they were come by in the same way.
"""

import ast
import enum
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import ModuleType
from typing import Any

#: What impostors answer to each comparison. With None, each call gives None as well.
MOODS = (False, True, None)
#: The name under which a check finds its `Saboteur`.
NAME = "_verel_saboteur"


class Saboteur:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.is_at_work = False
        self.mood: bool | None = None

    def owns(self, file: object) -> bool:
        return str(file).startswith(self._folder) and "site-packages" not in str(file)

    def strike(self, check: ModuleType) -> None:
        self.is_at_work = True
        own = [m for m in [*sys.modules.values()] if self.owns(getattr(m, "__file__", None))]
        members = [(module, name, it) for module in own for name, it in _members(module)]
        members += [
            (check, name, it)
            for name, it in _members(check)
            if any(it is theirs for _, _, theirs in members)
        ]
        names = {module.__name__ for module in own}
        for module, name, it in members:
            if isinstance(it, type) and it.__module__ in names:
                self._spoil_instances(it)
            setattr(module, name, Impostor(self, name))

    def stand_in(self, line: int) -> "Impostor":
        """For a value that could not be computed, now that its ingredients are impostors."""
        if not self.is_at_work:
            raise
        return Impostor(self, line)

    def _spoil_instances(self, kind: Any) -> None:
        """Parameters and strategies were given the real class."""

        def attribute(instance: object, name: str) -> object:
            if name.startswith("_"):
                return object.__getattribute__(instance, name)
            return Impostor(self, id(instance), name)

        with suppress(TypeError, AttributeError):
            kind.__getattribute__ = attribute


def _members(module: ModuleType) -> Iterator[tuple[str, object]]:
    for name, it in [*vars(module).items()]:
        is_label = isinstance(it, type) and issubclass(it, BaseException | enum.Enum)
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
        return map(self._derived, range(len(self)))

    def __exit__(self, *exception: object) -> None:
        return None

    def _derived(self, *how: object) -> "Impostor":
        return Impostor(self._saboteur, self, how)


def _operator(name: str) -> Callable[..., Impostor]:
    return lambda self, *operands: Impostor._derived(self, name, operands)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]:
    setattr(Impostor, f"__r{_name}__", _operator(f"r{_name}"))
    setattr(Impostor, f"__{_name}__", _operator(_name))
for _name in ["neg", "abs", "round", "getitem", "setitem", "delitem", "enter"]:
    setattr(Impostor, f"__{_name}__", _operator(_name))


class Cushioning(ast.NodeTransformer):
    """Lets a check get as far as its asserts, when such as `json.loads` chokes on impostors."""

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        parts = (part for target in node.targets for part in ast.walk(target))
        names = [p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)]
        rescue = "; ".join(f"{name} = {NAME}.stand_in({node.lineno})" for name in names)
        (cushion,) = ast.parse(f"try: pass\nexcept Exception: {rescue or 'raise'}").body
        assert isinstance(cushion, ast.Try)
        cushion.body = [node]
        return ast.copy_location(cushion, node)
