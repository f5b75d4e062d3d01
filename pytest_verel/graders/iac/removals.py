"""What a change destroys. It blocks if it holds data or keeps data private. The rest is listed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from pytest_verel.bus.digests import digest
from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind, Severity
from pytest_verel.errors import VerelError
from pytest_verel.graders.iac import kustomize, manifests
from pytest_verel.graders.iac.changes import changed_texts
from pytest_verel.graders.iac.engine import Rule, rules
from pytest_verel.graders.iac.paths import Found, as_text, find
from pytest_verel.graders.iac.resources import Resource, Unknown
from pytest_verel.graders.workspace import Workspace
from pytest_verel.messages.text import some_of

_DATA_LOSS = "data-loss"
#: These tell a resource from a later one at its address, or from its twin in another environment.
_IDENTIFIERS = (
    *("id", "arn", "resource_id", "cluster_resource_id", "self_link", "identifier", "name"),
    *("bucket", "create_time", "creation_time", "creation_timestamp", "metadata.uid"),
)
#: What a guard such as a public access block is for.
_GUARDED = ("bucket", "storage_account_id")


def issues(resources: Sequence[Resource], path: str | None) -> Iterator[Issue]:
    for resource in (each for each in resources if each.fate):
        message = f"{resource.address} will be {resource.fate}"
        issue = Issue(kind=IssueKind.DESTRUCTION, rule=resource.fate, message=message, path=path)
        if rule := next((r for r in rules("removals") if _breaks(r, resource, resources)), None):
            # Or one waiver would cover whatever is destroyed at this address in future.
            # A manifest has no id, and only its file tells it from its twin in production.
            which = digest(_values(resource.before, _IDENTIFIERS) or path)[:10]
            issue.rule, issue.message = rule.id, f"{message}, and it {rule.message} (id {which})"
        else:
            issue.severity = Severity.INFO
        yield issue


def notes(resources: Sequence[Resource]) -> Iterator[str]:
    for fate in ("destroyed", "replaced"):
        if addresses := [resource.address for resource in resources if resource.fate == fate]:
            yield f"to be {fate}: {some_of(addresses, 20)}"


def from_manifests(names: Sequence[str], workspace: Workspace) -> dict[str, list[Resource]]:
    """Return the objects that the change takes out of the manifests, by the file that had them."""
    places, root = [(workspace.folder / name).resolve() for name in names], workspace.root
    texts = changed_texts(workspace, lambda p: any(manifests.is_in(it, root / p) for it in places))
    now = Counter((path, o.address) for path in texts for o in _objects(path, texts[path][1]))
    missing, on_base = [], cache(partial(workspace.checkout.content_at, workspace.since or ""))
    for path, (before, _) in texts.items():
        for each in _objects(path, before):
            now[path, each.address] -= 1
            if now[path, each.address] < 0 and not kustomize.is_patch(path, on_base):
                missing.append((path, each))
    arrived, gone = Counter(address for _, address in now.elements()), defaultdict(list)
    for path, each in missing:
        arrived[each.address] -= 1
        if arrived[each.address] < 0:  # or it has only moved to another file
            gone[path].append(replace(each, values=None, before=each.values, fate="destroyed"))
    return gone


def _objects(path: str, content: bytes) -> list[Resource]:
    with suppress(VerelError):  # the base's may be broken, and this change mends it
        return [each for each in manifests.read(path, content) if not each.is_patch]
    return []


def _breaks(rule: Rule, resource: Resource, others: Sequence[Resource]) -> bool:
    found = rule.violations(resource.type, resource.before or {})
    if not any(each.is_certain for each in found):
        return False
    if rule.id == _DATA_LOSS:
        return True
    guarded = _values(resource.before, _GUARDED)
    if resource.fate == "replaced" and guarded == _values(resource.values, _GUARDED):
        return False  # the other rules check what takes its place
    stores = (
        o for o in others if o.fate and o.type in ("aws_s3_bucket", "azurerm_storage_account")
    )
    return not any({*guarded} & {*_values(store.before, ("id", "bucket"))} for store in stores)


def _values(values: object, paths: Sequence[str]) -> list[str]:
    found = (each.value for path in paths for each in find(Found(values), path))
    return [as_text(value) for value in found if value is not Unknown.VALUE]
