"""A plan's `configuration`: which arguments the user set, and where their values come from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_Object = Mapping[str, Any]
_INDEX = re.compile(r'\[(\d+|"(\\.|[^"\\])*")\]')


@dataclass(frozen=True)
class Block:
    """A resource, or the call of a module, as it is written in `module`."""

    body: _Object
    module: _Object
    #: The block that calls that module, unless it is the root.
    caller: "Block | None" = None

    @property
    def arguments(self) -> _Object:
        return dict(self.body.get("expressions", {}))

    def origins(self, expression: object) -> Iterator[str]:
        """Yield what an expression refers to, following modules and `for_each` where possible."""
        references = expression.get("references", ()) if isinstance(expression, dict) else ()
        names = [without_indexes(reference) for reference in references]
        for name in names:
            is_said_in_full = any(other.startswith(f"{name}.") for other in names)
            if not is_said_in_full and name not in ("count.index", "each.key"):
                yield from [*self._followed(name.split("."))] or [name]

    def _followed(self, steps: list[str]) -> Iterator[str]:
        match steps:
            case ["each", "value", *_]:
                outside = Block({}, self.module, self.caller)
                yield from outside.origins(self.body.get("for_each_expression"))
            case ["var", name, *_] if self.caller:
                yield from self.caller.origins(self.caller.arguments.get(name))
            case ["module", name, output, *_]:
                call = Block(self.module["module_calls"][name], self.module, self.caller)
                inner = call.body.get("module", {})
                expression = inner.get("outputs", {}).get(output, {}).get("expression")
                yield from Block({}, inner, call).origins(expression)


def without_indexes(address: str) -> str:
    return _INDEX.sub("", address)


def resources_in(module: _Object, caller: Block | None = None) -> Iterator[tuple[str, Block]]:
    for resource in module.get("resources", ()):
        yield resource["address"], Block(resource, module, caller)
    for name, call in module.get("module_calls", {}).items():
        inner = resources_in(call.get("module", {}), Block(call, module, caller))
        yield from ((f"module.{name}.{address}", block) for address, block in inner)
