"""Decide whether an edit to the harness can do more than add tests. In doubt, it can."""

import ast
import re
from collections.abc import Collection, Sequence

from pytest_verel.graders.integrity.test_definitions import Unit, names_in
from pytest_verel.tracing.syntax import Function

#: pytest or unittest acts on these names, though no test mentions them.
_SPECIAL = re.compile(
    r"|pytestmark|pytest_\w+|collect_ignore\w*|__\w+__|load_tests|run|fail\w*"
    r"|(set_?up|tear_?down)_?(|module|class|function|method)|async(setUp|tearDown)",
    re.IGNORECASE,
)
_CHANGES_ITS_OBJECT = frozenset(
    {"update", "append", "extend", "insert", "add", "pop", "remove", "clear", "setdefault"}
)


def applies_implicitly(unit: Unit) -> bool:
    """Whether it affects tests that do not name it."""
    is_autouse = "autouse" in unit.decorators or "name=" in unit.decorators
    return is_autouse or bool(_SPECIAL.fullmatch(unit.key.name))


def changes_global_state(unit: Unit, imported: Collection[str]) -> bool:
    """Whether it changes state that the tests of other files would see."""
    node = unit.node
    if unit.key.name == "pytest_plugins":
        return True
    if re.search(r"scope=.(session|package)", unit.decorators):
        return "autouse" in unit.decorators or not unit.words.isdisjoint({"patch", "MonkeyPatch"})
    if isinstance(node, ast.Expr) and _root(node.value) not in ("pytest", "unittest"):
        return True
    own = (n for n in ast.walk(node) if isinstance(n, ast.Import | ast.ImportFrom))
    shared = {*imported, *((a.asname or a.name).partition(".")[0] for n in own for a in n.names)}
    return any(_alters(part, shared) for part in ast.walk(node))


def only_extends(old: Unit, new: Unit) -> bool:
    """Whether a test still does all that it did, and has gained rows, asserts or an ending."""
    was, now = old.node, new.node
    if not (isinstance(was, Function) and type(now) is type(was) and isinstance(now, Function)):
        return False
    if ast.dump(was.args) != ast.dump(now.args) or _yields(was) != _yields(now):
        return False
    if len(was.decorator_list) != len(now.decorator_list):
        return False
    pairs = zip(was.decorator_list, now.decorator_list, strict=True)
    return all(_keeps_rows(*pair) for pair in pairs) and _keeps_steps(was.body, now.body, old.words)


def _keeps_steps(old: Sequence[ast.stmt], new: Sequence[ast.stmt], known: Collection[str]) -> bool:
    waiting = [ast.dump(step) for step in old]
    for step in new:
        if not waiting:  # what follows cannot make the steps before it pass
            break
        if ast.dump(step) == waiting[0]:
            del waiting[0]
        elif not (isinstance(step, ast.Assert) and all(name in known for name in names_in(step))):
            return False
    return not waiting


def _keeps_rows(old: ast.expr, new: ast.expr) -> bool:
    match old, new:
        case (
            ast.Call(ast.Attribute(attr="parametrize"), [names, ast.List(had) | ast.Tuple(had)]),
            ast.Call(_, [same_names, ast.List(has) | ast.Tuple(has)]),
        ):
            rest = [[ast.dump(part) for part in (c.func, *c.keywords)] for c in (old, new)]
            same_call = rest[0] == rest[1] and ast.dump(names) == ast.dump(same_names)
            return same_call and set(map(ast.dump, had)) <= set(map(ast.dump, has))
    return ast.dump(old) == ast.dump(new)


def _yields(function: Function) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))


def _alters(node: ast.AST, shared: Collection[str]) -> bool:
    match node:
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            return _root(node) in shared
        case ast.Call(ast.Name("setattr" | "delattr"), [target, *_]):
            return _root(target) in shared
        case ast.Call(ast.Attribute(owner, "start" | "__enter__" | "setattr")):
            return not {"patch", "MonkeyPatch"}.isdisjoint(names_in(owner))
        case ast.Call(ast.Attribute(owner, method)) if method in _CHANGES_ITS_OBJECT:
            is_a_module = isinstance(owner, ast.Name) and owner.id.islower()  # `os.remove`
            return _root(owner) in shared and (
                _is_vars(owner) or not (is_a_module or isinstance(owner, ast.Call))
            )
    return False


def _root(node: ast.expr) -> str | None:
    """`a`, for `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call):
            node = node.args[0] if _is_vars(node) else node.func
        else:
            node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_vars(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and bool(node.args) and ast.unparse(node.func) == "vars"
