"""Kustomize's patches. Each is checked alone: we do not apply them."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import yaml

from pytest_verel.graders.iac.paths import Found, find
from pytest_verel.graders.iac.resources import Trail

_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
KINDS = ("Kustomization", "Component")


def inline_patches(kustomization: Found, line: Callable[[Trail], int]) -> Iterator[Found]:
    """Yield each one as the part of an object that it sets. Flux keeps them under `spec`."""
    for path in ("patches", "patchesJson6902", "spec.patches"):
        for entry, trail in find(kustomization, path, in_pod=True):
            if not (isinstance(entry, dict) and isinstance(text := entry.get("patch"), str)):
                continue
            target = entry["target"] if isinstance(entry.get("target"), dict) else {}
            names = {"kind": target.get("kind", ""), "metadata": target}
            place = (*trail, "patch")
            for patch in yaml.safe_load_all("\n" * line(place) + text):  # for an error's line
                for part in map(_set_by, patch) if isinstance(patch, list) else [patch]:
                    if isinstance(part, dict):
                        yield Found(names | part, place)


def _set_by(operation: Any) -> Any:
    """Return what an operation of a JSON Patch sets. To the rules, an item stands for its list."""
    match operation:
        case {"op": "add" | "replace", "path": str(path), "value": value}:
            for step in reversed(path.split("/")[1:]):
                key = step.replace("~1", "/").replace("~0", "~")
                value = value if step == "-" or step.isdigit() else {key: value}
            return value
    return None


def is_patch(path: str, read: Callable[[str], bytes | None]) -> bool:
    """Whether a kustomization applies that file as a patch. Only one above it can."""
    for file in (folder / name for folder in PurePosixPath(path).parents for name in _FILES):
        with suppress(yaml.YAMLError, ValueError):
            whole = Found(yaml.safe_load(read(str(file)) or b""))
            for key in ("patches", "patches.path", "patchesStrategicMerge"):
                names = (each.value for each in find(whole, key, in_pod=True))
                if path in (posixpath.normpath(f"{file.parent}/{name}") for name in names):
                    return True
    return False
