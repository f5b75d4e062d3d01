"""Kubernetes objects, in YAML or JSON."""

from collections.abc import Iterator
from typing import Any

import yaml

from pytest_verel.errors import ToolError
from pytest_verel.graders.iac.resources import Resource
from pytest_verel.graders.tool import from_json
from pytest_verel.system import text_files

ENDINGS = (".yaml", ".yml", ".json")


class _Loader(yaml.SafeLoader):
    """Other tools' tags, such as `!Ref`, are no reason to refuse a folder."""


_Loader.add_constructor(None, lambda loader, node: None)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda loader, node: "=")


def read(name: str, content: bytes) -> list[Resource]:
    text = text_files.decode_strictly(name, content)
    try:
        if (document := from_json(dict[str, Any], text)) is not None:  # YAML would refuse its tabs
            return [*_objects(document, "")]
        return [
            each for document in yaml.load_all(text, _Loader) for each in _objects(document, "")
        ]  # nosec B506
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)  # its own message would quote the file
        where = f"{name}:{mark.line + 1}" if mark else name
        advice = ". Render its templates first" if "{{" in text else ""
        raise ToolError(f"{where} is not valid YAML{advice}") from None


def _objects(document: Any, kind_of_list: str) -> Iterator[Resource]:
    if isinstance(document, list):
        yield from (each for item in document for each in _objects(item, kind_of_list))
    elif isinstance(document, dict) and (kind := str(document.get("kind", kind_of_list))):
        if kind.endswith("List") and "items" in document:
            yield from _objects(document["items"], kind.removesuffix("List"))
            return
        about = document.get("metadata")
        names = [about.get("namespace"), about.get("name")] if isinstance(about, dict) else []
        yield Resource(f"{kind} {'/'.join(map(str, filter(None, names)))}".strip(), kind, document)
