"""The JSON of `terraform show -json` or `tofu show -json`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from pytest_verel.errors import ToolError
from pytest_verel.graders.iac.configuration import Block, resources_in, without_indexes
from pytest_verel.graders.iac.resources import Resource, Unknown
from pytest_verel.system import text_files

_Object = Mapping[str, Any]
_HOW = "Make it with `terraform show -json PLANFILE`"
#: The name of one of these is unknown until it exists, but what it grants is checked where it is.
_CHECKED_ITSELF = re.compile(
    r"(aws_iam_policy|google_service_account|google_\w+_iam_custom_role|azurerm_role_definition)\."
)
_NAMING = ("policy_arn", "managed_policy_arns", "member", "members", "role", "role_definition_id")
#: From an argument to the origins that make it harmless, whatever its value will be.
_HARMLESS = dict.fromkeys(_NAMING, _CHECKED_ITSELF) | {"scope": re.compile("azurerm_key_vault")}
_WRAPPERS = ("kubernetes_manifest", "kubectl_manifest")
#: Either one says it all.
_AZURE_ROLE = ("role_definition_name", "role_definition_id")
#: The provider fills these in. Only a plan's `configuration` can tell us that the user did.
_COMPUTED = re.compile(
    r"\w+\.(inline_policy|access_policies|managed_policy_arns|ingress|security_rule|direction)"
    r"|\w+\.(public_access_prevention|public_network_access|network_rules|network_config|grant)"
    r"|aws_s3_(bucket_)?object\.acl|google_storage_\w+\.role_entity"
    r"|aws_(rds_cluster_instance|dms_replication_instance|timestream\w+)\.publicly_accessible"
    r"|aws_(s3_bucket|sqs_queue|sns_topic|kms_key|secretsmanager_secret)\.(policy|acl)"
)
#: Set to null, these are unknown too. A module does that when its variable is left out.
_SWITCHES = ("publicly_accessible", "public_connectivity", "public_access_prevention", "acl")
#: Azure's provider turns these on by default. That alone makes nothing public.
_ON_BY_DEFAULT = ("allow_nested_items_to_be_public", "public_network_access_enabled")


def read(name: str, content: bytes) -> list[Resource]:
    try:
        plan = json.loads(text_files.decode(content))
    except (ValueError, RecursionError) as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise ToolError(f"{name} is not JSON{where}. {_HOW}") from None
    if not isinstance(plan, dict) or not _is_plan(plan):
        raise ToolError(f"{name} is no plan. {_HOW}")
    if not re.match(r"[01]\.", str(plan.get("format_version", "1."))):
        raise ToolError(f"{name} is in a newer format than 1.x")
    if plan.get("errored") or plan.get("deferred_changes"):
        raise ToolError(f"{name} is not whole: planning failed, or deferred some changes")
    try:
        blocks = dict(resources_in(plan.get("configuration", {}).get("root_module", {})))
        planned = _planned(plan.get("planned_values", {}).get("root_module", {}))
        changes = plan.get("resource_changes") or planned
        managed = (change for change in changes if change.get("mode") != "data")
        return [_resource(each, blocks.get(without_indexes(each["address"]))) for each in managed]
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise ToolError(f"{name} is no whole plan. {_HOW}") from None


def _is_plan(document: _Object) -> bool:
    """Whether the document is a plan. An empty plan has no `resource_changes`."""
    match document:
        case {"resource_changes": list()} | {"planned_values": {"root_module": dict()}}:
            return True
    return "format_version" in document and isinstance(document.get("planned_values"), dict)


def _planned(module: _Object) -> Iterator[_Object]:
    for resource in module.get("resources", ()):
        yield {**resource, "change": {"actions": ["create"], "after": resource["values"]}}
    for child in module.get("child_modules", ()):
        yield from _planned(child)


def _resource(entry: _Object, block: Block | None) -> Resource:
    change, kind, address = entry["change"], entry["type"], entry["address"]
    actions, values, before = change["actions"], change.get("after"), change.get("before")
    if "create" in actions or "update" in actions:
        values = _after(kind, change, block)
    if kind in _WRAPPERS and (values or before):
        values, before = (each and _manifest_in(each) for each in (values, before))
        kind = manifest.get("kind") if isinstance(manifest := values or before, dict) else None
        kind = kind if isinstance(kind, str) else "ClusterRole"  # it could be anything
    fate = ("replaced" if "create" in actions else "destroyed") if "delete" in actions else None
    return Resource(address, kind, values, before, fate)


def _after(kind: str, change: _Object, block: Block | None) -> dict[str, Any]:
    values = dict(change.get("after") or {})
    is_named = any(values.get(name) for name in _AZURE_ROLE)
    for name, unknown in (change.get("after_unknown") or {}).items():
        if _matters(kind, name, unknown, block) and not (is_named and name in _AZURE_ROLE):
            written = block.arguments.get(name) if block else None
            values[name] = _with_unknowns(values.get(name), _less_computed(unknown, written))
    for name in _ON_BY_DEFAULT:
        was_off = (change.get("before") or {}).get(name) is False
        if block and not (was_off or name in block.arguments):
            values.pop(name, None)
    return values


def _manifest_in(values: _Object) -> Any:
    if not isinstance(body := values.get("yaml_body", values.get("manifest")), str):
        return body
    try:
        return yaml.safe_load(body)
    except (yaml.YAMLError, ValueError):
        return Unknown.VALUE


def _matters(kind: str, name: str, unknown: object, block: Block | None) -> bool:
    if block is None:
        return unknown is not True or not _COMPUTED.fullmatch(f"{kind}.{name}")
    if name not in block.arguments:  # a `dynamic` block is not there either, and is partly known
        return unknown is not True
    if name in _SWITCHES and (written := block.arguments[name]):
        return not all(each.startswith(("var.", "each.")) for each in block.origins(written))
    origins = [*block.origins(block.arguments[name])] if name in _HARMLESS else []
    return not (origins and all(map(_HARMLESS[name].match, origins)))


def _less_computed(unknown: Any, written: object) -> Any:
    """Drop the unknown values that the provider fills in, and the user did not write."""
    if not (isinstance(unknown, list) and isinstance(written, list) and len(written) == 1):
        return unknown
    return [
        {key: it for key, it in each.items() if it is not True or key in written[0]}
        if isinstance(each, dict) and len(unknown) == 1
        else each
        for each in unknown
    ]


def _with_unknowns(value: Any, unknown: Any) -> Any:
    if unknown is True:
        return Unknown.VALUE
    if isinstance(unknown, dict) and isinstance(value, dict):
        return value | {key: _with_unknowns(value.get(key), it) for key, it in unknown.items()}
    if isinstance(unknown, list) and isinstance(value, list):
        return [*map(_with_unknowns, value, [*unknown, *[False] * len(value)])]
    return value
