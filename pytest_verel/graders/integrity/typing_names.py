"""Which names in a module stand for `cast` and `Any`, through imports and aliases."""

import ast
from functools import cached_property

from pytest_verel.graders.import_aliases import full_name, imported_names
from pytest_verel.graders.integrity.file_versions import Version, Versions
from pytest_verel.system import source

_TYPING = ("typing", "typing_extensions")
#: Without their parameters, these hold `Any`.
_GENERIC = {"list", "dict", "set", "frozenset", "tuple", "type", "callable", "mapping", "sequence"}
_GENERIC |= {"iterable", "iterator", "collection"}
_MAX_STEPS = 5


class TypingNames:
    def __init__(self, versions: Versions, version: Version, path: str) -> None:
        self._versions, self._version = versions, version
        self._tree = versions.tree(version, path)
        self._meanings: dict[str, str] = {}

    @cached_property
    def imports(self) -> dict[str, str]:
        return imported_names(self._tree)

    def is_any(self, node: ast.expr) -> bool:
        return self._meaning(full_name(_unquoted(node), {})) == "Any"

    def looseness(self, node: ast.expr) -> int:
        """Count the places in a type that accept anything. `Any` itself is looser than all."""
        return 1000 if self.is_any(node) else self._holes(node)

    def reads_casts_like(self, other: "TypingNames") -> bool:
        """Whether the same call is a cast in both, as far as this module has a say."""
        ours, theirs = ({**each.imports, **each._aliases} for each in (self, other))
        differing = {name for name, _ in ours.items() ^ theirs.items()}
        return self._identities == other._identities and not any(
            name == "*"
            or (name in ours and name in theirs)
            or "cast" in (self._meaning(name), other._meaning(name))
            for name in differing
        )

    def operand_of_cast(self, call: ast.Call) -> ast.expr | None:
        given = [
            *call.args,
            *(each.value for each in sorted(call.keywords, key=lambda k: str(k.arg))),
        ]
        name = full_name(call.func, {})
        if len(given) == 1 and name in self._identities:
            return given[0]
        return given[1] if len(given) == 2 and self._meaning(name) == "cast" else None

    def _holes(self, node: ast.expr) -> int:
        match node := _unquoted(node):
            case ast.Subscript(whole, ast.Tuple([ast.Constant(), result])) if (
                "Callable" in ast.unparse(whole)
            ):
                return 1 + self._holes(result)
            case ast.Subscript(whole, inner):
                return 0 if "Literal" in ast.unparse(whole) else self._holes(inner)
            case ast.Tuple(members) | ast.List(members):
                return sum(map(self._holes, members))
            case ast.BinOp(left, _, right):
                return self._holes(left) + self._holes(right)
        is_bare = full_name(node, {}).rpartition(".")[2].lower() in _GENERIC
        return 2 if is_bare else int(self.is_any(node))

    def _meaning(self, spelling: str) -> str:
        if spelling not in self._meanings:
            self._meanings[spelling] = self._resolved(spelling, _MAX_STEPS)
        return self._meanings[spelling]

    def _resolved(self, spelling: str, steps: int) -> str:
        """Return the name that it has in `typing`, or nothing if it is not from there."""
        head, dot, rest = spelling.partition(".")
        if not (steps and head):
            return ""
        if head in self._aliases:
            return self._resolved(self._aliases[head] + dot + rest, steps - 1)
        star = self.imports.get("*", "").replace("*", head)
        module, _, name = (self.imports.get(head, star) + dot + rest).rpartition(".")
        if module in _TYPING:
            return name
        path = f"/{module.replace('.', '/')}"
        endings = f"{path}.py", f"{path}/__init__.py"
        if module and (file := next((f for f in self._modules if f"/{f}".endswith(endings)), None)):
            return TypingNames(self._versions, self._version, file)._resolved(name, steps - 1)
        return ""

    @cached_property
    def _modules(self) -> list[str]:
        return sorted(path for path in self._versions.files(self._version) if path.endswith(".py"))

    @cached_property
    def _aliases(self) -> dict[str, str]:
        aliases = {}
        for node in self._tree.body:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, value
                ) if value:
                    aliases[name] = full_name(value, {})
                case _ if type(node).__name__ == "TypeAlias":  # from Python 3.12
                    aliases[vars(node)["name"].id] = full_name(vars(node)["value"], {})
        return aliases

    @cached_property
    def _identities(self) -> set[str]:
        """The functions that only return their argument, and so can serve as a cast."""
        return {
            node.name
            for node in self._tree.body
            if isinstance(node, ast.FunctionDef) and len(node.args.args) == 1
            if ast.unparse(node.body[-1]) == f"return {node.args.args[0].arg}"
            if len(node.body) == 1 + bool(ast.get_docstring(node))
        }


def has_shape_of(new: ast.expr, old: ast.expr) -> bool:
    """Whether it could be the old type with parts left open, and is not simply another type."""
    heads = [ast.unparse(_unquoted(each)).partition("[")[0].lower() for each in (new, old)]
    return heads[0] == heads[1] or "|" in heads[0]


def _unquoted(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        match source.parse(node.value):
            case ast.Module([ast.Expr(inner)]):
                return inner
    return node
