"""With no database to run them on, follow the tables and columns that the revisions name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from alembic.operations import BatchOperations, Operations, ops
from alembic.runtime.environment import EnvironmentContext
from alembic.script import ScriptDirectory
from sqlalchemy import Column, MetaData, Table

from .messages import DRIFT, Finding

#: In a revision with these, SQL may do what its operations do not show.
_RAW_SQL = re.compile(r"execute|get_bind")


def compare_names(config: Any) -> list[Finding]:
    scripts, schema, findings = ScriptDirectory.from_config(config), _Schema(), list[Finding]()

    def run_migrations(environment: Any, **arguments: Any) -> None:
        context = environment.get_context()
        with Operations.context(context):
            for revision in reversed([*scripts.walk_revisions()]):
                schema.follow(revision, arguments)
        findings.extend(schema.differences(context.opts))

    EnvironmentContext.run_migrations = run_migrations
    Operations.invoke = BatchOperations.invoke = lambda _, operation: schema.apply(operation)
    with EnvironmentContext(config, scripts, as_sql=True):
        scripts.run_env()
    return findings


class _Schema:
    def __init__(self) -> None:
        self._tables: defaultdict[str, set[str]] = defaultdict(set)
        #: The words of each revision that could not be followed in full.
        self._unclear: list[set[str]] = []

    def follow(self, revision: Any, arguments: dict[str, Any]) -> None:
        text = Path(revision.path).read_text("utf-8", "replace")
        with suppress(Exception):  # as when it reads the rows of a table
            revision.module.upgrade(**arguments)
            if not _RAW_SQL.search(text):
                return
        self._unclear.append({*re.findall(r"\w+", text.lower())})

    def apply(self, operation: Any) -> Any:
        tables, name = self._tables, getattr(operation, "table_name", "")
        if isinstance(operation, ops.CreateTableOp):
            tables[name] = {each.name for each in operation.columns if isinstance(each, Column)}
            return operation.to_table()
        if isinstance(operation, ops.DropTableOp):
            tables.pop(name, None)
        elif isinstance(operation, ops.RenameTableOp):
            tables[operation.new_table_name] = tables.pop(name, set())
        elif isinstance(operation, ops.AddColumnOp):
            tables[name].add(operation.column.name)
        elif isinstance(operation, ops.DropColumnOp):
            tables[name].discard(operation.column_name)
        elif isinstance(operation, ops.AlterColumnOp) and operation.modify_name:
            tables[name] = tables[name] - {operation.column_name} | {operation.modify_name}
        return None

    def differences(self, options: dict[str, Any]) -> Iterator[Finding]:
        given = options["target_metadata"]
        several = given if isinstance(given, list | tuple) else [given]
        models = {table.name: table for each in several for table in each.tables.values()}
        made = {n: Table(n, MetaData(), *map(Column, names)) for n, names in self._tables.items()}
        includes = options.get("include_object") or (lambda *_: True)
        for verb, ours, theirs in (("add", models, made), ("drop", made, models)):
            for name, table in sorted(ours.items()):
                if not includes(table, name, "table", ours is made, theirs.get(name)):
                    continue
                if name not in theirs:
                    yield from self._finding(f"{verb} the table", name)
                    continue
                known = {column.name for column in theirs[name].columns}
                for column in (each for each in table.columns if each.name not in known):
                    if includes(column, column.name, "column", ours is made, None):
                        yield from self._finding(f"{verb} the column", name, column.name)

    def _finding(self, what: str, *names: str) -> Iterator[Finding]:
        if not any(words.issuperset(map(str.lower, names)) for words in self._unclear):
            yield Finding(DRIFT, f"{what} {'.'.join(names)}")
