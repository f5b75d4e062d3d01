"""Where each Terraform block or Kubernetes object starts, so that its debt can move with it."""

import re
from collections.abc import Iterator

_BLOCK = re.compile(r'[ \t]*(resource|data|module)[ \t]+"([\w-]+)"(?:[ \t]+"([\w-]+)")?')
_KIND = re.compile(r"^kind:\W*(\w+)", re.M)
_NAME = re.compile(r"^metadata:.*?[\s{]name:\W*([\w.:-]+)", re.M | re.S)


def resources_by_line(path: str, text: str) -> dict[int, str]:
    return dict(_blocks(text) if path.endswith((".tf", ".tofu")) else _objects(text))


def _blocks(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if block := _BLOCK.match(line):
            yield number, " ".join(filter(None, block.groups()))


def _objects(text: str) -> Iterator[tuple[int, str]]:
    number = 1
    for document in re.split(r"(?m)^---", text):
        kind, name = _KIND.search(document), _NAME.search(document)
        yield number, f"{kind[1]} {name[1]}" if kind and name else ""
        number += document.count("\n")
