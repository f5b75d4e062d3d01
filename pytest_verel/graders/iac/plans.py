"""The JSON of `terraform show -json` or `tofu show -json`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pytest_verel.errors import ToolError
from pytest_verel.graders.iac.resources import Resource, Unknown
from pytest_verel.system import documents

_Object = Mapping[str, Any]
_HOW = "Make it with `terraform show -json PLANFILE`"
_INDEX = re.compile(r'\[(\d+|"(\\.|[^"\\])*")\]')
#: The name of one of these is unknown until it exists, but what it grants is checked where it is.
_CHECKED_ITSELF = re.compile(
    r"(aws_iam_policy|google_service_account|google_\w+_iam_custom_role|azurerm_role_definition)\."
)
_NAMING = ("policy_arn", "managed_policy_arns", "member", "members", "role", "role_definition_id")
#: Either one says it all.
_AZURE_ROLE = ("role_definition_name", "role_definition_id")
#: The provider fills these in. Only a plan's `configuration` can tell us that the user did.
_COMPUTED = re.compile(
    r"\w+\.(inline_policy|managed_policy_arns|ingress|security_rule|direction)"
    r"|aws_(s3_bucket|sqs_queue|sns_topic|kms_key|secretsmanager_secret)\.(policy|acl)"
)


def read(name: str, content: bytes) -> list[Resource]:
    try:
        plan = json.loads(documents.decode(content))
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise ToolError(f"{name} is not JSON{where}. {_HOW}") from None
    if not isinstance(plan, dict) or not {"resource_changes", "planned_values"} & plan.keys():
        raise ToolError(f"{name} is no plan. {_HOW}")
    if not re.match(r"[01]\.", str(plan.get("format_version", "1."))):
        raise ToolError(f"{name} is in a newer format than 1.x")
    if plan.get("errored") or plan.get("deferred_changes"):
        raise ToolError(f"{name} is not whole: planning failed, or deferred some changes")
    try:
        settings = dict(_settings(plan.get("configuration", {}).get("root_module", {}), ""))
        planned = _planned(plan.get("planned_values", {}).get("root_module", {}))
        changes = plan.get("resource_changes") or planned
        return [_resource(change, settings) for change in changes if change.get("mode") != "data"]
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise ToolError(f"{name} is no whole plan. {_HOW}") from None


def _settings(module: _Object, prefix: str) -> Iterator[tuple[str, _Object]]:
    for resource in module.get("resources", ()):
        yield prefix + resource["address"], resource.get("expressions", {})
    for name, call in module.get("module_calls", {}).items():
        yield from _settings(call.get("module", {}), f"{prefix}module.{name}.")


def _planned(module: _Object) -> Iterator[_Object]:
    for resource in module.get("resources", ()):
        yield {**resource, "change": {"actions": ["create"], "after": resource["values"]}}
    for child in module.get("child_modules", ()):
        yield from _planned(child)


def _resource(entry: _Object, settings: Mapping[str, _Object]) -> Resource:
    change, kind, address = entry["change"], entry["type"], entry["address"]
    actions, values, before = change["actions"], change.get("after"), change.get("before")
    if "create" in actions or "update" in actions:
        expressions, values = settings.get(_INDEX.sub("", address)), dict(values or {})
        is_named = any(values.get(name) for name in _AZURE_ROLE)
        for name, unknown in (change.get("after_unknown") or {}).items():
            if _matters(kind, name, unknown, expressions) and not (
                is_named and name in _AZURE_ROLE
            ):
                values[name] = _with_unknowns(values.get(name), unknown)
    if kind == "kubernetes_manifest" and values:
        values, before = values.get("manifest"), before and before.get("manifest")
        kind = values.get("kind") if isinstance(values, dict) else None
        kind = kind if isinstance(kind, str) else "ClusterRole"  # it could be anything
    fate = ("replaced" if "create" in actions else "destroyed") if "delete" in actions else None
    return Resource(address, kind, values, before, fate)


def _matters(kind: str, name: str, unknown: object, expressions: _Object | None) -> bool:
    if expressions is None:
        return unknown is not True or not _COMPUTED.fullmatch(f"{kind}.{name}")
    if name not in expressions:  # a `dynamic` block is not there either, and is partly known
        return unknown is not True
    sources = expressions[name].get("references") if name in _NAMING else None
    return not (sources and all(map(_CHECKED_ITSELF.match, sources)))


def _with_unknowns(value: Any, unknown: Any) -> Any:
    if unknown is True:
        return Unknown.VALUE
    if isinstance(unknown, dict) and isinstance(value, dict):
        return value | {key: _with_unknowns(value.get(key), it) for key, it in unknown.items()}
    if isinstance(unknown, list) and isinstance(value, list):
        return [*map(_with_unknowns, value, [*unknown, *[False] * len(value)])]
    return value
