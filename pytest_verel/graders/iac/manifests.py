"""Kubernetes objects, in YAML or JSON."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import yaml

from pytest_verel.errors import ToolError, VerelError
from pytest_verel.graders.iac import kustomize
from pytest_verel.graders.iac.paths import Found
from pytest_verel.graders.iac.resources import Resource, Trail
from pytest_verel.graders.tool import from_json
from pytest_verel.system import text_files

ENDINGS = (".yaml", ".yml", ".json")
_REQUIRED = ("apiVersion", "kind")
_HIDDEN = {"node_modules", ".git", ".venv", ".verel", ".terraform"}


class _Loader(yaml.SafeLoader):
    """Other tools' tags, such as `!Ref`, are no reason to refuse a folder."""


_Loader.add_constructor(None, lambda loader, node: None)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda loader, node: "=")


def is_in(place: Path, file: Path) -> bool:
    """Whether it is the file that the user named, or one to read in the folder that they named."""
    is_inside = file.is_relative_to(place) and _HIDDEN.isdisjoint(file.relative_to(place).parts)
    return file == place or (is_inside and file.suffix.lower() in ENDINGS)


def read(name: str, content: bytes) -> list[Resource]:
    text = text_files.decode_strictly(name, content)
    try:
        if (document := from_json(object, text)) is not None:  # YAML would refuse its tabs
            return [*_objects(Found(document), "", partial(_line_in_json, text))]
        documents = _documents(text)
        return [o for node, it in documents for o in _objects(Found(it), "", partial(_line, node))]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # its own message would quote the file
        where = f"{name}:{mark.line + 1}" if mark else name
        advice = ". Render its templates first" if "{{" in text else ""
        raise ToolError(f"{where} is not valid YAML{advice}") from None


def is_broken(content: bytes) -> bool:
    """Whether it is meant as a manifest, is no template, and cannot be read."""
    text = text_files.decode(content)
    if "{{" in text or not all(re.search(rf'(?m)^{key}:|"{key}":', text) for key in _REQUIRED):
        return False
    with suppress(VerelError):
        read("", content)
        return False
    return True


def _documents(text: str) -> Iterator[tuple[yaml.Node, Any]]:
    loader = _Loader(text)
    while loader.check_node() and (node := loader.get_node()):
        yield node, loader.construct_document(node)  # which also puts merged keys into the node


def _objects(found: Found, kind_of_list: str, line: Callable[[Trail], int]) -> Iterator[Resource]:
    document, place = found
    if isinstance(document, list):
        for index, item in enumerate(document):
            yield from _objects(Found(item, (*place, index)), kind_of_list, line)
    elif isinstance(document, dict) and (kind := str(document.get("kind", kind_of_list))):
        if kind.endswith("List") and "items" in document:
            items = Found(document["items"], (*place, "items"))
            yield from _objects(items, kind.removesuffix("List"), line)
            return
        if kind == "Template":  # OpenShift's
            yield from _objects(Found(document.get("objects"), (*place, "objects")), "", line)
        for patch in kustomize.inline_patches(found, line) if kind in kustomize.KINDS else ():
            yield from (replace(each, is_patch=True) for each in _objects(patch, "", line))
        about = document.get("metadata")
        names = [about.get("namespace"), about.get("name")] if isinstance(about, dict) else []
        address = f"{kind} {'/'.join(map(str, filter(None, names)))}".strip()
        yield Resource(address, kind, document, line_of=lambda trail: line((*place, *trail)))


def _line(node: yaml.Node, trail: Trail) -> int:
    """Return the line of the last key or item of the trail that is written out."""
    mark = node.start_mark
    for step in trail:
        if isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
            label = node = node.value[step]
        elif isinstance(node, yaml.MappingNode) and (
            pairs := [pair for pair in node.value if pair[0].value == step]
        ):
            label, node = pairs[-1]
        else:
            break
        mark = label.start_mark
    return int(mark.line) + 1


def _line_in_json(text: str, trail: Trail) -> int:
    node = _as_yaml(text)
    return _line(node, trail) if node else 1


@lru_cache(maxsize=1)
def _as_yaml(text: str) -> yaml.Node | None:
    """JSON is YAML, but for its tabs and a few characters in its strings."""
    with suppress(yaml.YAMLError):
        return yaml.compose(re.sub(r"[^\n -~]", " ", text), _Loader)
    return None
