"""show our version, and those of the tools that the gate runs"""

import argparse
import platform
from importlib import metadata

from pytest_verel import __version__
from pytest_verel.bus.vocabulary import REPORT_SCHEMA, TAXONOMY_VERSION
from pytest_verel.graders.registry import BUILT_IN, python_tools
from verel_hooks.commands._common import Exit, Reply


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(options: argparse.Namespace) -> Reply:
    used = (name for name in python_tools() if BUILT_IN[name].stages or _version(name))
    names = ("pytest", *used, "mutmut")
    tools = {"python": platform.python_version(), **{tool: _version(tool) for tool in names}}
    data = {
        "version": __version__,
        "report_schema": REPORT_SCHEMA,
        "taxonomy": TAXONOMY_VERSION,
        "tools": tools,
    }
    lines = (f"  {tool} {version or 'is not installed'}" for tool, version in tools.items())
    return Reply(Exit.YES, data, "\n".join([f"pytest-verel {__version__}", *lines]))


def _version(tool: str) -> str | None:
    try:
        return metadata.version(tool)
    except metadata.PackageNotFoundError:
        return None
