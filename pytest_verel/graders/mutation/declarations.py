"""Values that a module only declares, so that a test could do no more than repeat them.

They are those that it hands to a library while it is imported: as the arguments of a call, as the
attributes of a subclass, or as settings. What decides who is let in, which input is refused, or
which status is sent is behaviour wherever it stands.
"""

import ast
import re
from collections.abc import Sequence
from functools import cache, cached_property

from pytest_verel.graders.mutation.exemptions import assigned_names, dotted
from pytest_verel.graders.mutation.project_names import Own, ProjectNames, is_third_party
from pytest_verel.graders.mutation.tuning import reads_in
from pytest_verel.tracing.syntax import Function

_SETTINGS_FILE = re.compile(
    r"(^|/)((\w+[_.])?(settings|config|conf)|settings(/|_)\w+|celeryconfig|[aw]sgi)\.py$"
)
_DJANGO_SETTINGS = frozenset({"INSTALLED_APPS", "ALLOWED_HOSTS", "DATABASES", "MIDDLEWARE"})
_ENVIRONMENT = re.compile(r"(^|\.)(environ|getenv)(\.|$)")
_SETTING = re.compile(r"(^|\.)(get_)?(settings|config)(\.|$)")
_BEHAVIOUR = re.compile(
    r"""status_code|permanent|response_model_\w+
    |[gl][te]|min_(length|items|value)|max_value|multiple_of|validators|\w+Validator
    |\w*permission\w*|login_required|dependencies|can_[a-z]+|write_only|auto_error
    |filter|exclude|where""",
    re.VERBOSE,
)
#: The default of a column is part of the schema, where that of a parameter is behaviour.
_COLUMN = re.compile(r"^(django|sqlalchemy|sqlmodel)\.|[cC]olumn$")


class Declarations:
    def __init__(self, path: str, module: ast.Module, names: ProjectNames) -> None:
        self._path, self._names, self._module = path, names, module
        self._bases = cache(lambda owner: [*names.library_bases(path, owner)])
        assigned = {name for node in module.body for name in assigned_names(node)}
        self._is_settings = bool(_SETTINGS_FILE.search(path) or assigned & _DJANGO_SETTINGS)

    def covers(self, nodes: Sequence[ast.AST], classes: Sequence[ast.ClassDef]) -> bool:
        """`nodes` lead from a statement outside any function to an edit, inside these classes."""
        statement = nodes[0]
        is_function = isinstance(statement, Function)
        if any(isinstance(node, ast.Lambda) for node in nodes):
            return False
        if not is_function and self._is_setting(statement, classes):
            return True
        # An edit of the statement itself drops or subtracts its value.
        edited = nodes[1:] or [getattr(statement, "value", statement)]
        calls = [node for node in edited if isinstance(node, ast.Call)]
        options = [node.arg or "" for node in nodes if isinstance(node, ast.keyword)]
        named = [dotted(call).rpartition(".")[2] for call in calls] or assigned_names(statement)
        if any(map(_BEHAVIOUR.fullmatch, [*options, *named])):
            return False
        is_constant = any(name.isupper() for name in assigned_names(statement))
        if is_constant and not calls and all(map(self._only_declares, assigned_names(statement))):
            return True
        if calls and not is_constant and self._is_for_library(calls, classes):
            is_default = self._is_default(nodes, calls[0])
            return not (is_default and (is_function or self._is_read(statement)))
        return not is_function and self._is_attribute_for_library(nodes, classes)

    def is_library_subclass(self, classes: Sequence[ast.ClassDef]) -> bool:
        """A nested class, such as `Meta`, goes with the one around it."""
        is_meta = any(owner.name == "Meta" for owner in classes[1:])
        return is_meta or any(map(is_third_party, self._all_bases(classes)))

    def _only_declares(self, constant: str) -> bool:
        """Whether each use of it is a declaration, as for the table of a field's choices."""
        uses = self._reads[constant]
        elsewhere = rf"(\.|\bimport (\([^)]*|.*)\b){constant}\b"
        is_declared = bool(uses) and all(map(self._is_in_a_declaration, uses))
        return is_declared and not self._names.is_mentioned(elsewhere)

    def _is_in_a_declaration(self, route: Sequence[ast.AST]) -> bool:
        classes = [node for node in route if isinstance(node, ast.ClassDef)]
        nodes = route[len(classes) :]
        is_plain = isinstance(nodes[0], ast.Assign | ast.AnnAssign | ast.Expr)
        if not is_plain or any(name.isupper() for name in assigned_names(nodes[0])):
            return False
        return not any(isinstance(n, Function) for n in route) and self.covers(nodes, classes)

    @cached_property
    def _reads(self) -> dict[str, list[Sequence[ast.AST]]]:
        return reads_in(self._module)

    def _all_bases(self, classes: Sequence[ast.ClassDef]) -> list[str]:
        return [base for owner in classes for base in self._bases(owner)]

    def _is_setting(self, statement: ast.AST, classes: Sequence[ast.ClassDef]) -> bool:
        is_loose = not classes or any(name.isupper() for name in assigned_names(statement))
        if self._is_settings and is_loose:  # `schemas/settings.py` has the name too
            return True
        if any(base.endswith(".BaseSettings") for base in self._all_bases(classes)):
            return True
        if isinstance(statement, ast.If):  # no test can take the other branch without a restart
            read = [*map(dotted, ast.walk(statement.test))]
            return any(_ENVIRONMENT.search(name) or _SETTING.search(name) for name in read)
        value = getattr(statement, "value", None)
        return bool(value and any(_ENVIRONMENT.search(dotted(node)) for node in ast.walk(value)))

    def _is_for_library(self, calls: Sequence[ast.Call], classes: Sequence[ast.ClassDef]) -> bool:
        if dotted(calls[0]).endswith((".append", ".extend", ".insert")):  # as to a table of URLs
            added = (node for node in ast.walk(calls[0]) if isinstance(node, ast.Call))
            return any(is_third_party(self._find(call)) for call in added)
        outer, *_ = found = [*map(self._find, calls)]
        if any(isinstance(each, Own) and isinstance(each.node, Function) for each in found):
            return False
        if isinstance(outer, Own) and self.is_library_subclass(classes):  # the project's own field
            return any(map(is_third_party, self._names.library_bases(*outer)))
        return is_third_party(outer)

    def _is_default(self, nodes: Sequence[ast.AST], call: ast.Call) -> bool:
        """Whether the edit is to what stands in for missing input, as in `size = Query(20)`."""
        if not isinstance(nodes[0], Function | ast.AnnAssign):
            return False
        given: list[ast.AST] = [option for option in call.keywords if option.arg == "default"]
        given += call.args[:1] if call not in getattr(nodes[0], "decorator_list", ()) else []
        return any(node in given for node in nodes) and not _COLUMN.search(str(self._find(call)))

    def _is_attribute_for_library(
        self, nodes: Sequence[ast.AST], classes: Sequence[ast.ClassDef]
    ) -> bool:
        statement, bases = nodes[0], self._all_bases(classes)
        targets = getattr(statement, "targets", ())
        if any(isinstance(t, ast.Attribute) and is_third_party(self._find(t)) for t in targets):
            return True
        if not (names := assigned_names(statement)):
            return False
        is_label = isinstance(nodes[-1], ast.Constant) and isinstance(nodes[-1].value, str)
        if not self.is_library_subclass(classes):
            return is_label and any(base.startswith("enum.") for base in bases)
        if is_label or any(name.lower().endswith("choices") for name in [*bases, *names]):
            return True
        return classes[-1].name == "Meta" or not self._is_read(statement)

    def _is_read(self, assignment: ast.AST) -> bool:
        """Whether the project's own code uses the attribute, so that it is not just a library's."""
        reads = (rf"\.{name}\b(?!\s*=[^=])" for name in assigned_names(assignment))
        return any(map(self._names.is_mentioned, reads))

    def _find(self, node: ast.AST) -> Own | str | None:
        return self._names.find(self._path, dotted(node))
