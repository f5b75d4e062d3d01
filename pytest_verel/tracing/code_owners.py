"""Whose code a frame runs: the project's, a library's, or that of the test runner."""

import sys
from enum import Enum, auto
from functools import cache
from types import FrameType

from pytest_verel.tracing.unmocked import os, path


class Owner(Enum):
    PROJECT = auto()
    #: It may keep what it read, out of our sight.
    LIBRARY = auto()
    RUNNER = auto()
    IMPORT_SYSTEM = auto()
    #: It acts for its caller, as most of the standard library does.
    HELPER = auto()


_STANDARD = path.join(path.dirname(os.__file__), "")
_RUNNERS = (
    *("_pytest.", "pytest.", "pluggy.", "xdist.", "execnet.", "__channelexec__.", "coverage."),
    *("pytest_cov.", "pytest_rerunfailures.", "pytest_verel.", "verel_hooks."),
)
_HELPERS = (
    *("_pytest._py.", "_pytest.pytester.", "pytest_mock.", "mock.", "sitecustomize."),
    *("pytest_verel.tracing.", "pytest_verel.execution."),
)
_KEEP_WHAT_THEY_READ = ("gettext.", "zoneinfo.", "mimetypes.", "platform.", "ctypes.", "uuid.")
#: Those that look for packages list each folder on the path, and care for little in it.
_IMPORT_SYSTEM = (
    *("importlib._bootstrap", "_frozen_importlib", "zipimport"),
    *("importlib.metadata", "importlib_metadata", "pkg_resources"),
)
_PYTHONS_OWN = (_STANDARD, path.join(sys.base_exec_prefix, "DLLs"))


@cache
def is_installed(file: str) -> bool:
    """Whether it is part of Python or of an installed package."""
    return "site-packages" in file or "dist-packages" in file or file.startswith(_PYTHONS_OWN)


def is_standard(file: str) -> bool:
    return file.startswith(_PYTHONS_OWN) and "-packages" not in file


@cache
def owner_of(module: str, file: str) -> Owner:
    name = f"{module}."
    if name.startswith(_IMPORT_SYSTEM):
        return Owner.IMPORT_SYSTEM
    if name.startswith(_HELPERS):
        return Owner.HELPER
    if name.startswith(_RUNNERS) or (module == "__main__" and is_installed(file)):
        return Owner.RUNNER
    if not file or is_standard(file):
        return Owner.LIBRARY if name.startswith(_KEEP_WHAT_THEY_READ) else Owner.HELPER
    return Owner.LIBRARY if is_installed(file) else Owner.PROJECT


def frame_owner(frame: FrameType) -> Owner:
    """By its globals, since asking a frame for its code calls every audit hook."""
    module, file = frame.f_globals.get("__name__"), frame.f_globals.get("__file__")
    return owner_of(module if type(module) is str else "", file if type(file) is str else "")
