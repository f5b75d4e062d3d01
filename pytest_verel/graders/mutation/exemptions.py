"""Code that gets no mutants, such as logging, because a test for it would be worth nothing."""

import ast
import re

from pytest_verel.system.statements import is_message, is_prose
from pytest_verel.tracing.syntax import Function

_LOGGING = re.compile(
    r"""(^|\.)_*(\w+_)?(log|logger|logging|getLogger|get_logger)\.(\w+\.)*(
        debug|info|warn|warning|error|exception|critical|fatal|trace|success|log|msg
        |isEnabledFor|setLevel|addHandler|basicConfig
    )$|(^|\.)_*(warn|warn_explicit|print_exc|deprecated)$
    |^(print|pprint|(click|typer)\.s?echo|self\.std(out|err)\.write)$""",
    re.VERBOSE | re.IGNORECASE,
)
#: Only as a whole statement, since `log(x)` in a formula is a logarithm.
_LOG_HELPER = re.compile(r"(^|\.)_*(log|debug|log_(debug|info|warning|error))$")
#: Calls whose arguments are types, prose, or a matter of speed.
_INERT_CALLS = re.compile(
    r"(^|\.)(TypeVar|ParamSpec|TypeVarTuple|NewType|TypedDict|model_rebuild|update_forward_refs"
    r"|lru_cache|sleep|_|N_|gettext)$"
)
#: A body that is read and thrown away frees a real connection, which a test client does not have.
_DRAINS = re.compile(r"(^|\.)(request|response|resp)\.(stream\.)?(read|get_data|body|drain_conn)$")
TUNING = frozenset(
    {
        *("stacklevel", "timeout", "maxsize", "buffering"),
        *("chunk_size", "batch_size", "pool_size", "max_workers"),
    }
)
_INERT_KEYWORDS = frozenset(
    {
        *(*TUNING, "flush", "slots", "repr"),
        *("msg", "message", "help", "description", "doc", "detail", "reason", "hint"),
        *("help_text", "show_default", "deprecated", "include_in_schema", "example", "examples"),
        *("openapi_examples", "openapi_extra", "json_schema_extra"),
    }
)
_TYPES = re.compile(r"(^|\.)(Literal|Union|Optional|Callable|TypeAlias)$")
_MESSAGE_NAME = re.compile(r"(^|_)(msg|message|warning|hint|help|usage|reason)s?$", re.IGNORECASE)
_NEVER_MEANT_TO_RUN = re.compile(r"(^|\.)(NotImplementedError|AssertionError|assert_never)$")
_ENTRY_POINT = re.compile(r"(^|\.)(command|task|shared_task)$")
_PLAIN = (ast.Name, ast.Attribute, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.Load)


def dotted(node: ast.AST | None) -> str:
    """`a.b().c` as `a.b.c`, and nothing for what has no name."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=owner, attr=name):
            return f"{dotted(owner)}.{name}"
        case ast.Call(func=inner) | ast.Await(value=inner):
            return dotted(inner)
    return ""


def assigned_names(node: ast.AST) -> list[str]:
    match node:
        case ast.Assign(targets=targets):
            return [dotted(target).rpartition(".")[2] for target in targets]
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return [dotted(target).rpartition(".")[2]]
    return []


def is_exempt(node: ast.stmt) -> bool:
    """Whether to pass over a statement, with all that is inside it."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return node.name == "__hash__" or all(map(_is_placeholder, node.body))
        case ast.If(test=head) | ast.For(iter=head):
            return _only_logs([*node.body, *node.orelse]) and not _has_effect(head)
        case ast.Raise(exc=raised):
            return bool(_NEVER_MEANT_TO_RUN.search(dotted(raised)))
        case ast.Expr(value=ast.Call() | ast.Await() as call):
            name = dotted(call)
            return is_logging(call) or any(
                sign.search(name)
                for sign in (_LOG_HELPER, _NEVER_MEANT_TO_RUN, _INERT_CALLS, _DRAINS)
            )
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign() if node.value:
            return _is_metadata(node) or _assigns_message(node, node.value)
    inert = ast.Assert | ast.Pass | ast.Import | ast.ImportFrom | ast.Global | ast.Nonlocal
    return is_prose(node) or isinstance(node, inert) or type(node).__name__ == "TypeAlias"


def only_launches(function: Function) -> bool:
    """Whether it is a command or a task that only hands its arguments on to one other function."""
    is_entry = any(_ENTRY_POINT.search(dotted(each)) for each in function.decorator_list)
    match [node for node in function.body if not is_exempt(node)] if is_entry else []:
        case [ast.Expr(value=value) | ast.Return(value=ast.expr() as value)]:
            call = value.value if isinstance(value, ast.Await) else value
            inside = (node for node in ast.walk(call) if node is not call)
            return isinstance(call, ast.Call) and all(isinstance(n, _PLAIN) for n in inside)
    return False


def is_logging(node: ast.AST) -> bool:
    return bool(_LOGGING.search(dotted(node)))


def is_inert(node: ast.AST, parent: ast.AST) -> bool:
    """Whether to pass over a part of a statement."""
    match node, parent:
        case (ast.JoinedStr() | ast.MatchMapping(), _) | (_, ast.Raise() | ast.ExceptHandler()):
            return True
        case ast.keyword(arg=name), ast.Call(func=called):
            return name in _INERT_KEYWORDS or (name, dotted(called)) == ("strict", "zip")
        case _, ast.Call() as call if _is_type_argument(node, call):
            return True
        case ast.Call(), _:
            return bool(_INERT_CALLS.search(dotted(node))) or is_logging(node)
        case ast.Subscript(value=generic), _:
            return bool(_TYPES.search(dotted(generic)))
    return False


def _is_type_argument(node: ast.AST, call: ast.Call) -> bool:
    name = dotted(call).rpartition(".")[2]
    is_check = name in ("isinstance", "issubclass")
    return node in call.args[1:] if is_check else name == "cast" and node in call.args[:1]


def _is_placeholder(node: ast.stmt) -> bool:
    """What an overload, a protocol or an abstract method has for a body."""
    is_refusal = isinstance(node, ast.Raise) and is_exempt(node)
    return is_prose(node) or isinstance(node, ast.Pass) or is_refusal


def _only_logs(body: list[ast.stmt]) -> bool:
    return all(map(is_exempt, body)) and any(
        isinstance(node, ast.Call) and is_logging(node) for s in body for node in ast.walk(s)
    )


def _has_effect(test: ast.AST) -> bool:
    """`if not save(order): log.error(...)` is more than logging."""
    calls = (node for node in ast.walk(test) if isinstance(node, ast.Call | ast.NamedExpr))
    return not all(is_logging(call) or dotted(call) in ("len", "isinstance") for call in calls)


def _is_metadata(node: ast.stmt) -> bool:
    names = assigned_names(node)
    is_alias = bool(_TYPES.search(dotted(getattr(node, "annotation", None))))
    return is_alias or all(re.fullmatch(r"__\w+__|TYPE_CHECKING", name) for name in names)


def _assigns_message(node: ast.stmt, value: ast.expr) -> bool:
    is_named_so = all(map(_MESSAGE_NAME.search, assigned_names(node)))
    return is_named_so and is_message(value)
