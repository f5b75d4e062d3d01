"""Where a text is run as SQL or by a shell."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from pytest_verel.graders.bandit.injection.library import FILLS_IN, Call
from pytest_verel.graders.bandit.injection.values import (
    HOLE,
    NEXT,
    OR,
    Trace,
    Value,
    collection,
    either,
    lines_of,
)

#: A module that has none of this runs nothing, and is not followed.
MAY_RUN_TEXT = re.compile(
    r"""["'][\s(]*(?![A-Z][a-z])(?i:select|insert|replace|update|delete|drop|create|alter"""
    r"""|truncate|pragma)\s|["'/](\w{0,2}sh|cmd|powershell)(\.exe)?["']|shell\s*=|_shell\("""
    r"|\.(exec\w*|raw|extra|query|copy_expert)\(|sql|SQL|\btext\(|get\w*output|(?i:\(\s*select\s)"
    r"|\.(system|popen)\b|\b(system|popen)(\(|\s+as\b|,?\)?$)|import .*\b(system|popen)\b",
    re.MULTILINE,
)
Language = Literal["SQL", "shell"]

_COLUMN = r"(?:[^\s,(]*\(.*?\)|[^\s,]+)(?:\s+as\s+\S+)?"
#: Stricter than bandit's, which takes "select a file from" for a query.
_STATEMENT = re.compile(
    rf"(?is)(?:^|[{OR}{NEXT}])[\s(]*(?-i:(?![A-Z][a-z]))"
    rf"(?:select\s+(?:distinct\s+)?{_COLUMN}(?:\s*,[^;]*?)?\s+from\s+\S+\s*(?:$|[,;)]|(?:\w+\s+)?"
    rf"(?:where|join|left|inner|order|group|limit|union)\b|[{HOLE}{OR}{NEXT}])"
    r"|(?:insert|replace)\s+(?:or\s+\w+\s+)?into\s+\S+\s*(?:\(|values|select)"
    r"|update\s+\S+\s+set\s+(?:\S+\s*=|[^a-z\s])|delete\s+from\s+\S+\s*(?:$|;|where\b)"
    r"|with\s+\S+\s+as\s*\(\s*select|(?-i:(?:DROP|CREATE|ALTER|TRUNCATE)\s+TABLE\s))"
)
_KEYWORD = re.compile(
    rf"(?is)(?:^|[{OR}{NEXT}])[\s(]*(?:select\s.*\bfrom|(?:insert|replace)\s.*\binto"
    r"|update\s.*\bset|delete\s+from|pragma|(?:drop|create|alter|truncate)\s+(?:\w+\s+)?"
    r"(?:table|index|view|database|schema|user|role))\s"
)
_RUNS_SQL = {"executescript", "exec_driver_sql", "execute_sql", "RawSQL", "copy_expert"}
_RUNS_SQL |= {"read_sql", "read_sql_query"}
_MAY_RUN_SQL = re.compile(r"execute(many)?|exec|raw|query|sql|fetch(row|val|_all|_one)?|scalars?")
_DATABASE = re.compile(
    r"(?i)(\b|_)(db|database|c|cur|curs|cursor|cx|cnx|con|conn|connect|connection|objects|op|tx)"
    r"(\(.*\))?$"
)
_SQLALCHEMY_TEXT = re.compile(r"(sqlalchemy|sqlmodel)\.(.*\.)?(text|literal_column|DDL)|db\.text")
_TAKES_A_CLAUSE = {"filter", "where", "having", "order_by", "group_by"}
_SENT_BY_A_USER = re.compile(
    r"(self\.)?req(uest)?\.(args|form|values|json|data|body|GET|POST|query_params|get_json)\b"
    r"|input\(\)|sys\.argv"
)
_RUNS_A_SHELL = re.compile(
    r"os\.(system|popen)|subprocess\.get(status)?output|.*\b(create_)?subprocess_shell"
    r"|.*\.exec_command"
)
#: What follows the script is passed to it as `$0` and so on, and is not run.
_SCRIPT_FOR_A_SHELL = re.compile(
    rf"(?:^|[/{NEXT}{OR}])(?:(?:ba|da|z|k|a)?sh(?:{NEXT}-[^{NEXT}]*|{NEXT}pipefail)*{NEXT}-[a-z]*c"
    rf"|(?:cmd|powershell|pwsh)(?:\.exe)?{NEXT}(?:/[cC]|-Command)){NEXT}[^{NEXT}]*{HOLE}"
)
_NAMES_OF_THE_TEXT = ("args", "cmd", "command", "sql", "query", "statement", "raw_query", "text")
_NO_SHELL = (None, "False", "None", "0")
_SHOWS_TEXT = re.compile(
    r"(?i)(.*[._])?(p?print|echo|secho|log|debug|info|warn(ing)?|error|exception|critical|flash)"
    r"|.*(Error|Exception)|_|.*gettext|len|sys\.std(out|err)\.write"
)


@dataclass(frozen=True)
class Use:
    language: Language
    lines: range
    value: Value
    #: Whether a value is a danger by itself, and not only as part of a longer text.
    takes_whole: bool = False

    @property
    def dangers(self) -> list[Trace]:
        return [
            trace
            for trace in self.value.traces
            if not (trace.is_shell_quoted and self.language == "shell")
            if trace.first or self.takes_whole or _SENT_BY_A_USER.match(trace.source)
        ]


def in_call(call: Call) -> Iterator[Use]:
    lines = lines_of(call.node)
    first = either([*call.arguments[:1], *filter(None, map(call.keywords.get, _NAMES_OF_THE_TEXT))])
    shell = next((ast.unparse(k.value) for k in call.node.keywords if k.arg == "shell"), None)
    is_subprocess = call.name.startswith("subprocess.") and shell not in _NO_SHELL
    if _RUNS_A_SHELL.fullmatch(call.name) or is_subprocess:
        yield Use("shell", lines, first, takes_whole=True)
    elif shell == "True":
        yield Use("shell", lines, first)
    elif _runs_sql(call, first):
        yield Use("SQL", lines, first, takes_whole=call.last_name == "RawSQL")
    elif clauses := _clauses(call):
        yield Use("SQL", lines, either(clauses), takes_whole=True)
    elif not (_SHOWS_TEXT.fullmatch(call.name) or call.last_name in ("append", "join", *FILLS_IN)):
        yield from in_passing(call.node, collection(call.given, is_tuple=True))


def in_passing(node: ast.expr | ast.stmt, value: Value) -> Iterator[Use]:
    """A query or a command line that leaves the function is there to be run."""
    # The words of a command are in one list, or else are the arguments themselves.
    commands = (each for each in (*value.parts, value) if _SCRIPT_FOR_A_SHELL.search(each.text))
    if command := next(commands, None):
        yield Use("shell", lines_of(node), command, takes_whole=True)
    for query in filter(_is_a_built_query, value.parts or [value]):
        traces = frozenset(trace for trace in query.traces if trace.first)
        yield Use("SQL", lines_of(node), replace(query, traces=traces))


def _is_a_built_query(value: Value) -> bool:
    texts = re.split(f"[{OR}{NEXT}]", value.text) if value.element else [value.text]
    return any(HOLE in text and _STATEMENT.search(text) for text in texts)


def fills_in(node: ast.Call) -> bool:
    return isinstance(node.func, ast.Attribute) and node.func.attr in FILLS_IN


def _runs_sql(call: Call, text: Value) -> bool:
    if call.last_name in _RUNS_SQL or _SQLALCHEMY_TEXT.fullmatch(call.name):
        return True
    if not _MAY_RUN_SQL.fullmatch(call.last_name):
        return False
    receiver = ast.unparse(call.node.func).rpartition(".")[0]
    is_plain = call.last_name.startswith(("execute", "raw"))
    return bool((is_plain and _DATABASE.search(receiver)) or _KEYWORD.search(text.text))


def _clauses(call: Call) -> list[Value]:
    """Return the arguments that are pieces of SQL: those of Django's `extra`, and a `text()`."""
    if call.last_name == "extra":
        order = ("select", "where", "params", "tables", "order_by")
        given = dict(zip(order, call.arguments, strict=False)) if call.arguments[1:] else {}
        names = (name for name in order if name != "params")
        return [*filter(None, map({**given, **call.keywords}.get, names))]
    if call.last_name not in _TAKES_A_CLAUSE:
        return []
    pairs = zip(call.node.args, call.arguments, strict=True)
    return [value for node, value in pairs if re.match(r"(\w+\.)*text\(", ast.unparse(node))]
