"""Read one function or top-level statement: its digest, and what it names, calls and changes."""

import ast
import hashlib
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pytest_verel.selection import known_names as known
from pytest_verel.selection import outline as traits
from pytest_verel.selection.outline import AS_VALUE, QUIET_PACKAGE, Unit, is_a_class
from pytest_verel.tracing.syntax import Function, defaults, first_line

if TYPE_CHECKING:
    from pytest_verel.selection.read_module import ModuleReader

_IGNORED_FIELDS = ("ctx", "type_comment", "kind")
_RUNS_NOTHING = (ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.expr_context)


class UnitReader:
    def __init__(self, module: "ModuleReader", name: str, enclosing: frozenset[str]) -> None:
        self._module, self._unit, self._scope = module, Unit(name), name.partition("#")[0]
        self._enclosing = enclosing
        self._parameters: set[str] = set()
        self._locals: set[str] = set()
        #: What each local variable was taken from, since a change to one may change the other.
        self._origins: dict[str, ast.expr] = {}
        #: The parameters whose default is an object that lasts from one call to the next.
        self._lasting: set[str] = set()
        self._declared_global: set[str] = set()
        self._words: list[object] = []
        self._read: set[str] = set()
        self._in_class = False
        #: The nodes that are only called or used as a type, and the names that are used otherwise.
        self._shut: set[ast.AST] = set()
        self._opened: set[str] = set()
        self._strings: set[str] = set()

    def statement(self, node: ast.stmt) -> Unit:
        unit = self._unit
        unit.first_line, unit.last_line = first_line(node), node.end_lineno or 0
        self._visit(node)
        if isinstance(node, ast.ClassDef):
            heading = [*node.bases, *node.keywords, *node.decorator_list]
            unit.header = _digest([*map(ast.dump, heading)])
        if isinstance(node, ast.For) and unit.shared & unit.binds:  # it changes what it loops over
            unit.shared |= unit.names
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            unit.binds.add("__doc__")
        if isinstance(node, ast.Import | ast.ImportFrom):
            unit.traits.add(traits.IMPORTS)
        elif _is_static(node) and not (unit.calls or unit.methods):
            unit.traits.add(traits.STATIC)
        return self._finished()

    def function(self, node: Function) -> Unit:
        unit, is_documented = self._unit, ast.get_docstring(node, clean=False) is not None
        unit.first_line, unit.last_line = first_line(node), node.end_lineno or 0
        parameters = [each for each in ast.walk(node.args) if isinstance(each, ast.arg)]
        types = [node.returns, *(each.annotation for each in parameters)]
        self._shut.update(part for each in types if each for part in ast.walk(each))
        self._visit_all([node.args, node.returns, *node.body[:is_documented]])
        unit.header, self._words = _digest(self._words), [type(node).__name__]
        self._parameters = {each.arg for each in parameters}
        self._find_locals(node.body)
        self._lasting = {n for n, v in defaults(node).items() if not isinstance(v, ast.Constant)}
        decorators = {_chain(each)[-1] for each in node.decorator_list} - known.PLAIN_DECORATORS
        unit.decorators = {*map(self._original, filter(None, decorators))}
        unit.traits |= {traits.DECORATED} if decorators else set()
        unit.traits |= {traits.CACHED} if any(map(known.CACHING.search, decorators)) else set()
        self._visit_all(node.body[is_documented:])
        return self._finished()

    def _finished(self) -> Unit:
        unit = self._unit
        if not known.BY_STRING.isdisjoint(unit.names | unit.attributes):
            unit.attributes |= self._strings
            self._read |= self._strings
        unit.unopened = {*map(self._spelling, self._shut)} - self._opened - self._strings - {""}
        unit.digest, unit.unread = _digest(self._words), unit.stores - self._read
        if "sys" in unit.names and "modules" in unit.attributes:
            is_own = "__name__" in unit.names
            unit.traits.add(traits.REFLECTS if is_own else traits.REFLECTS_ANYWHERE)
        return unit

    def _spelling(self, node: ast.AST) -> str:
        return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")

    def _find_locals(self, body: list[Any]) -> None:
        """Only those of plain assignments. Taking a local for a global just runs more tests."""
        pending = [*body]
        for node in pending:
            match node:
                case ast.Global(names):
                    self._declared_global.update(names)
                case (
                    ast.Assign([ast.Name(name)], value)
                    | ast.AnnAssign(ast.Name(name), _, ast.expr() as value)
                    | ast.For(ast.Name(name), value)
                ):
                    self._locals.add(name)
                    self._origins.setdefault(name, value)
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                    self._locals.add(name)
                    continue
            for field in ("body", "orelse", "handlers", "finalbody"):
                pending += getattr(node, field, ())
        self._locals = (self._locals | self._parameters) - self._declared_global

    def _visit_all(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            self._visit(node)

    def _visit(self, node: Any) -> None:
        kind = type(node)
        if kind is list:
            self._words.append(len(node))
            self._visit_all(node)
        elif not isinstance(node, ast.AST):
            self._words.append(node)
        else:
            self._words.append(kind.__name__)
            if not ((special := _VISITORS.get(kind)) and special(self, node)):
                for field in node._fields:
                    if field not in _IGNORED_FIELDS:
                        self._visit(getattr(node, field, None))

    # Each of these returns True if it has also visited what is inside the node.

    def _name(self, node: ast.Name, *, is_value: bool = True, is_read: bool = True) -> bool:
        unit, name = self._unit, node.id
        self._words.append(name)
        if node not in self._shut:
            self._opened.add(name)
        is_stored = not isinstance(node.ctx, ast.Load)
        if is_stored and not unit.name:
            (unit.members if self._in_class else unit.binds).add(name)
        elif is_stored and (name in self._declared_global or name in self._enclosing):
            unit.stores.add(name)
            unit.shared.add(name)
        elif name not in self._locals and (name not in self._enclosing or not is_stored):
            original = self._original(name)
            unit.names.add(name)
            self._read.update([name, original] if is_read else ())
            if name in self._module.imported:
                unit.attributes.update([original + AS_VALUE] if is_value else ())
                unit.attributes.update([original] if original != name else ())
            unit.traits.update(filter(None, [known.TRAITS_OF_NAMES.get(name)]))
        return True

    def _attribute(
        self, node: ast.Attribute, *, is_value: bool = True, is_read: bool = True
    ) -> bool:
        unit, name = self._unit, node.attr
        if is_stored := not isinstance(node.ctx, ast.Load):
            self._stores(node, is_assignment=True)
            is_read = False
        self._words.append(name)
        unit.attributes.add(name)
        if node not in self._shut:
            self._opened.add(name)
        if is_value and _chain(node)[0] in self._module.imported:
            unit.attributes.add(name + AS_VALUE)
        self._read.update([name] if is_read else ())
        unit.traits.update(filter(None, [known.TRAITS_OF_ATTRIBUTES.get(name)]))
        self._owner(node.value, is_value=name == "__dict__", is_read=not is_stored)
        return True

    def _owner(self, node: ast.expr, *, is_value: bool = False, is_read: bool = True) -> None:
        if isinstance(node, ast.Name):
            self._name(node, is_value=is_value, is_read=is_read)
        elif isinstance(node, ast.Attribute):
            self._attribute(node, is_value=is_value, is_read=is_read)
        else:
            self._visit(node)

    def _subscript(self, node: ast.Subscript) -> bool:
        if is_stored := not isinstance(node.ctx, ast.Load):
            self._stores(node.value, is_assignment=True)
        self._owner(node.value, is_read=not is_stored)
        self._visit(node.slice)
        return True

    def _constant(self, node: ast.Constant) -> bool:
        value = node.value
        self._words.append(hex(value) if type(value) is int else repr(value))
        if type(value) is str and not self._unit.name and known.TYPE_LIKE.fullmatch(value):
            self._quoted_type(value)
        if (
            type(value) is str
            and known.NAMING.fullmatch(value)
            and not known.SECRET_LIKE.search(value)
        ):
            names = re.findall(r"[^\W\d]\w*", value)
            self._strings.update(names)
            if "." in value or ":" in value:
                self._unit.attributes.update([value.rpartition("/")[2]])
                self._unit.attributes.update(names[-2:])
        elif type(value) is str and "lineno" in value:
            self._unit.traits.add(traits.READS_LINES)
        return True

    def _quoted_type(self, text: str) -> None:
        """A library may evaluate it, as pydantic does with `list["Item"]`."""
        for dotted in re.findall(r"[^\W\d][\w.]*", text):
            first, *rest = dotted.split(".")
            if is_a_class([first, *rest][-1]) and not known.SECRET_LIKE.search(dotted):
                self._unit.names.add(first)
                self._unit.attributes.update([*rest, self._original(first)])

    def _call(self, node: ast.Call) -> bool:
        unit, (root, *_), name = self._unit, _chain(node.func), _chain(node.func)[-1]
        self._calls(node.func)
        self._shut.add(node.func)
        self._hands_over(node)
        if name == "importorskip" and node.args and isinstance(node.args[0], ast.Constant):
            unit.attributes.add(str(node.args[0].value).rpartition(".")[2].strip() + AS_VALUE)
        if name in ("isinstance", "issubclass"):
            self._shut.update(part for each in node.args[1:] for part in ast.walk(each))
        if name in ("setattr", "delattr", "__setattr__") and len(node.args) > 1:
            key = getattr(node.args[1], "value", None)
            self._stores(ast.Attribute(node.args[0], str(key)), is_assignment=root == name)
            self._keeps(node.args[2:])
        elif isinstance(node.func, ast.Attribute) and known.MUTATES.fullmatch(name):
            self._stores(node.func.value, is_assignment=False)
            self._keeps(node.args[-1:])
        if name == "fixture" and any(each.arg in ("autouse", "name") for each in node.keywords):
            unit.traits.add(traits.UNNAMED_FIXTURE)
        if name == "create_autospec" or any(each.arg == "autospec" for each in node.keywords):
            unit.traits.add(traits.AUTOSPECS)
        if root in self._module.imported and root != name and known.CACHING.search(root):
            unit.traits.add(traits.CACHED)  # as with Django's `cache.get_or_set`
        if unit.name and known.SETS_UP_LOGGING.fullmatch(name):
            unit.traits.add(traits.CACHED)
        return False

    def _expression(self, node: ast.Expr) -> bool:
        call = node.value
        if not (self._unit.name or isinstance(call, ast.Constant)):
            self._unit.traits.add(traits.ACTION)
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
                self._stores(call.func.value, is_assignment=False)
        match call:
            case ast.Call(ast.Attribute(owner, "append" | "add" | "extend" | "update" as method)):
                self._call(call)
                self._words.append(method)
                self._owner(owner, is_read=False)
                self._visit([call.args, call.keywords])
                return True
        return False

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> bool:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        for target in targets:
            is_local = isinstance(target, ast.Name) and target.id not in self._declared_global
            self._keeps([] if is_local or node.value is None else [node.value])
            if isinstance(node, ast.AugAssign) and isinstance(target, ast.Name):
                self._name(ast.Name(target.id, ast.Load()), is_read=False)
                self._stores(target, is_assignment=False)
        if isinstance(node, ast.AnnAssign) and self._unit.name and not self._in_class:
            self._visit([node.target, node.value])  # Python never evaluates this annotation
            return True
        return False

    def _import(self, node: ast.Import | ast.ImportFrom) -> bool:
        unit = self._unit
        for name, full in self._module.targets(node):
            self._words += [name, full]
            unit.imports.add(full)
            unit.attributes.add(full.rpartition(".")[2])
            if not unit.name:
                unit.binds.add(name)
                unit.packages.add(_package_of(full))
        return True

    def _if(self, node: ast.If) -> bool:
        if self._unit.name or not known.NEVER_ON_IMPORT.fullmatch(ast.unparse(node.test)):
            return False
        self._visit(node.orelse)
        return True

    def _function(self, node: Function) -> bool:
        unit = self._unit
        self._module.defer(node, self._scope, self._enclosing | self._locals)
        if not unit.name:
            (unit.members if self._in_class else unit.binds).add(node.name)
        self._decorators(node.decorator_list)
        is_plain = all(_chain(each)[-1] in known.PLAIN_DECORATORS for each in node.decorator_list)
        values = [each for each in defaults(node).values() if not isinstance(each, ast.Constant)]
        self._visit([node.name, values])
        if not is_plain:  # a decorator may read these
            self._visit([node.args, node.returns, ast.get_docstring(node, clean=False)])
        return True

    def _class(self, node: ast.ClassDef) -> bool:
        unit = self._unit
        if not unit.name:
            (unit.members if self._in_class else unit.binds).add(node.name)
        self._decorators(node.decorator_list)
        for base in node.bases:
            unit.bases.add(_chain(base)[-1])
            self._note_package(base, unit.packages)
        for keyword in node.keywords:
            self._calls(keyword.value)
        self._visit([node.name, node.bases, node.keywords, getattr(node, "type_params", [])])
        outer, self._in_class = (self._scope, self._in_class), True
        self._scope = f"{self._scope}.{node.name}".lstrip(".")
        self._visit(node.body)
        self._scope, self._in_class = outer
        return True

    def _lambda(self, node: ast.Lambda | ast.GeneratorExp) -> bool:
        self._unit.traits.add(traits.HAS_LAMBDA)
        return False

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> bool:
        self._unit.traits.add(traits.YIELDS)
        return False

    def _await(self, node: ast.Await | ast.AsyncFor | ast.AsyncWith) -> bool:
        self._unit.traits.add(traits.AWAITS)
        return False

    def _with(self, node: ast.With | ast.AsyncWith) -> bool:
        self._unit.traits.add(traits.HAS_WITH)
        return isinstance(node, ast.AsyncWith) and self._await(node)

    def _decorators(self, decorators: list[ast.expr]) -> None:
        for each in decorators:
            called = each.func if isinstance(each, ast.Call) else each
            if _chain(called)[-1] not in known.PLAIN_DECORATORS:
                self._calls(called)
                self._unit.traits.update([] if self._unit.name else [traits.DECORATED])
                if isinstance(called, ast.Attribute):  # as in `@app.route`
                    self._stores(called.value, is_assignment=False)
        self._visit(decorators)

    def _hands_over(self, call: ast.Call) -> None:
        for each in [*call.args, *(keyword.value for keyword in call.keywords)]:
            match each:
                case ast.Name(name) if name not in self._locals and name not in self._enclosing:
                    self._unit.handed.add(self._original(name))
                case ast.Attribute(ast.Name(module), name) if module in self._module.imported:
                    self._unit.handed.add(name)

    def _original(self, name: str) -> str:
        return self._module.imported.get(name, name).rpartition(".")[2]

    def _calls(self, called: ast.expr) -> None:
        if isinstance(called, ast.Name) and called.id not in self._parameters:
            origin = self._origins.get(called.id)
            called = origin if isinstance(origin, ast.Attribute) else called  # `add = seen.add`
        unit, name = self._unit, _chain(called)[-1]
        self._note_package(called, unit.packages)
        if isinstance(called, ast.Attribute):
            unit.methods.add(name)
            is_global = (root := _chain(called)[0]) and root not in self._locals
            unit.calls.update([root] if is_global and root not in self._module.imported else ())
            if root in self._module.imported:
                unit.calls.update(_chain(called)[-2:])
        elif isinstance(called, ast.Name) and name not in self._locals | self._enclosing:
            unit.calls.add(self._original(name))
        else:
            unit.calls.update([name] if name else ())
            unit.traits.update([] if name in ("self", "cls") else [traits.CALLS_VALUE])
            unit.traits.update([traits.CALLS_ARGUMENT] if self._is_argument(name) else ())

    def _stores(self, changed: ast.expr, *, is_assignment: bool) -> None:
        """A parameter may be the argument, its default, or what the function put in its place."""
        root, *rest = _chain(changed)
        origin = None if root in ("self", "cls") else self._origins.get(root)
        is_new = isinstance(origin, ast.Call) and known.MAKES_AN_OBJECT.match(_chain(origin)[-1])
        owners = [_chain(origin)] if origin and not is_new else []
        owners += [[root]] if not origin or root in self._parameters else []
        owners += [[self._unit.short_name]] if root in self._lasting else []
        for owner in owners:
            self._stores_in([*owner, *rest], is_assignment=is_assignment)

    def _stores_in(self, chain: list[str], *, is_assignment: bool) -> None:
        unit, root, imported = self._unit, chain[0], self._module.imported
        if root in self._enclosing:
            unit.stores.update(self._scope.split("."))
        is_given = self._is_argument(root)
        unit.traits.update([traits.FILLS_ARGUMENT] if is_given else ())
        is_itself = root and root == unit.name and root not in self._locals  # `get.last = `
        unit.traits.update([traits.CACHED] if is_itself else ())
        is_a_fixture = is_given and unit.short_name.startswith("test")
        names = {self._original(name) for name in chain if name} - {"self", "cls"}
        unit.stores |= names if is_a_fixture else names - (self._locals & {root})
        if root and (root == "cls" or root not in self._locals | self._enclosing):
            # No statement or class need define the attribute, so its owner stands for it too.
            owners = chain[-2:] if is_assignment else chain[-1:]
            owners += [] if unit.name else chain  # only a library may know the last of them
            unit.shared.update(self._original(name) for name in owners if name != "cls")
            unit.traits.update([] if unit.name or not is_assignment else [traits.ACTION])
            is_setting = is_assignment or chain[-1] in ("environ", "path", "modules")
            if root in imported and is_setting:
                unit.patches.add(imported[root].partition(".")[0])

    def _keeps(self, values: Iterable[ast.expr]) -> None:
        """A parameter that only goes into a call, as the key of a cache does, is not kept."""
        pending: list[ast.AST] = [*values]
        for node in pending:
            if isinstance(node, ast.Name):
                if self._is_argument(node.id):
                    self._unit.traits.add(traits.KEEPS_ARGUMENT)
            elif not isinstance(node, ast.Call) or _chain(node)[0] in known.CONVERSIONS:
                pending += ast.iter_child_nodes(node)

    def _is_argument(self, name: str) -> bool:
        """A class's decorator may well call its argument `cls`."""
        return name in self._parameters and not (name in ("self", "cls") and self._unit.is_method)

    def _note_package(self, node: ast.expr, packages: set[str]) -> None:
        root, *rest = _chain(node)
        if root in self._module.imported and root not in self._locals:
            packages.add(_package_of(".".join([self._module.imported[root], *rest])))


_VISITORS: dict[type, Any] = {
    ast.Name: UnitReader._name,
    ast.Attribute: UnitReader._attribute,
    ast.Subscript: UnitReader._subscript,
    ast.Constant: UnitReader._constant,
    ast.Call: UnitReader._call,
    ast.Expr: UnitReader._expression,
    **dict.fromkeys([ast.With, ast.AsyncWith], UnitReader._with),
    **dict.fromkeys([ast.Yield, ast.YieldFrom], UnitReader._yield),
    **dict.fromkeys([ast.Await, ast.AsyncFor], UnitReader._await),
    ast.If: UnitReader._if,
    ast.ClassDef: UnitReader._class,
    **dict.fromkeys([ast.Assign, ast.AnnAssign, ast.AugAssign], UnitReader._assignment),
    **dict.fromkeys([ast.Import, ast.ImportFrom], UnitReader._import),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef], UnitReader._function),
    **dict.fromkeys([ast.Lambda, ast.GeneratorExp], UnitReader._lambda),
}


def _package_of(full_name: str) -> str:
    return (
        QUIET_PACKAGE if known.REGISTERS_NOTHING.match(full_name) else full_name.partition(".")[0]
    )


def _chain(node: ast.AST) -> list[str]:
    """Return the names in `a.b[0].c()`. The first is empty if it starts with none."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(owner, name):
            return [*_chain(owner), name]
        case ast.Call(inner) | ast.Subscript(inner) | ast.Await(inner):
            return _chain(inner)
    return [""]


def _is_static(node: ast.stmt) -> bool:
    """Whether it is a plain definition, or a literal."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr):
        parts = ast.walk(node.value) if node.value else ()
        return all(isinstance(each, _RUNS_NOTHING) for each in parts)
    return isinstance(node, Function) and all(
        isinstance(each, ast.Constant) for each in defaults(node).values()
    )


def _digest(words: list[object]) -> str:
    text = "\0".join(map(str, words)).encode("utf-8", "backslashreplace")
    return hashlib.blake2b(text, digest_size=8).hexdigest()
