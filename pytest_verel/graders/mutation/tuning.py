"""Values that end up only as a timeout, a stack level or the like, by way of a name or a helper."""

import ast
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from pytest_verel.graders.mutation.exemptions import TUNING, dotted, is_logging
from pytest_verel.graders.mutation.project_names import Own, ProjectNames
from pytest_verel.tracing.syntax import Function, defaults

#: How many names and helpers a value is followed through.
_MOST_STEPS = 4
_Nodes = Sequence[ast.AST]


class Tuning:
    def __init__(self, path: str, names: ProjectNames) -> None:
        self._path, self._names = path, names
        self._reads = cache(reads_in)

    def covers(self, nodes: _Nodes, scopes: _Nodes) -> bool:
        """`nodes` lead from a statement to an edit. `scopes` hold it, from the module inwards."""
        value = [nodes[-1].value] if isinstance(nodes[-1], ast.AugAssign) else []
        return self._tunes(self._path, [*scopes, *nodes, *value], 0)

    def _tunes(self, path: str, nodes: _Nodes, steps: int) -> bool:
        """Whether the last of these nodes, which lead down from the module, only tunes."""
        if steps > _MOST_STEPS:
            return False
        node, parent, above = nodes[-1], nodes[-2], nodes[:-1]
        match parent:
            case ast.BinOp() | ast.UnaryOp():
                return self._tunes(path, above, steps)
            case ast.IfExp(test=test) if node is not test:
                return self._tunes(path, above, steps)
            case ast.keyword(arg=name) if name in TUNING:
                return True
            case ast.keyword():
                return self._is_passed_on(path, above, steps)
            case ast.Call(args=arguments) if node in arguments:
                is_direct = dotted(parent).rpartition(".")[2] in ("sleep", "warn")
                return is_direct or self._is_passed_on(path, nodes, steps)
            case ast.arguments() if isinstance(function := nodes[-3], Function):
                names = (name for name, value in defaults(function).items() if value is node)
                return any(self._name_tunes(path, nodes[:-2], name, steps) for name in names)
            case (
                ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.AugAssign(target=ast.Name(id=name))
            ):
                return self._variable_tunes(path, above, name, steps)
        return False

    def _variable_tunes(self, path: str, nodes: _Nodes, name: str, steps: int) -> bool:
        scopes = [n for n in nodes if isinstance(n, ast.Module | ast.ClassDef | Function)]
        if isinstance(scopes[-1], ast.ClassDef) or not self._name_tunes(path, scopes, name, steps):
            return False
        elsewhere = rf"(\.|\bimport (\([^)]*|.*)\b){name}\b"
        return len(scopes) > 1 or not self._names.is_mentioned(elsewhere)

    def _name_tunes(self, path: str, scopes: _Nodes, name: str, steps: int) -> bool:
        """Whether the innermost scope uses the name for tuning, and otherwise only logs it."""
        uses = [[*scopes, *use] for use in self._reads(scopes[-1])[name]]
        tunes = [self._tunes(path, use, steps + 1) for use in uses]
        logs = (any(isinstance(n, ast.Call) and is_logging(n) for n in use) for use in uses)
        return any(tunes) and all(a or b for a, b in zip(tunes, logs, strict=True))

    def _is_passed_on(self, path: str, nodes: _Nodes, steps: int) -> bool:
        """Whether an argument goes to a function of the project's that only tunes with it."""
        *_, call, argument = nodes
        if not isinstance(call, ast.Call):
            return False
        owner, _, method = dotted(call.func).rpartition(".")
        classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
        if is_method := owner in ("self", "cls"):
            members = (member for each in classes for member in each.body)
            own = (m for m in members if isinstance(m, Function) and m.name == method)
            helper: Own | str | None = next((Own(path, member) for member in own), None)
        else:
            helper = self._names.find(path, dotted(call.func))
        if not (isinstance(helper, Own) and isinstance(helper.node, Function)):
            return False
        is_bound = is_method and "staticmethod" not in map(dotted, helper.node.decorator_list)
        name = _parameter(helper.node, call, argument, skipped=int(is_bound))
        scopes = [nodes[0], *(classes if is_method else ()), helper.node]
        return name == "stacklevel" or self._name_tunes(helper.path, scopes, name, steps)


def _parameter(function: Function, call: ast.Call, argument: ast.AST, skipped: int) -> str:
    if isinstance(argument, ast.keyword):
        return argument.arg or ""
    parameters = [*function.args.posonlyargs, *function.args.args][skipped:]
    for parameter, given in zip(parameters, call.args, strict=False):
        if isinstance(given, ast.Starred):
            break
        if given is argument:
            return parameter.arg
    return ""


def reads_in(scope: ast.AST) -> dict[str, list[_Nodes]]:
    """For each name, the nodes that lead from inside the scope to each place that reads it."""
    found = defaultdict[str, list[_Nodes]](list)
    pending = [[child] for child in ast.iter_child_nodes(scope)]
    while pending:
        *_, node = nodes = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            found[node.id].append(nodes)
        pending += [[*nodes, child] for child in ast.iter_child_nodes(node)]
    return found
