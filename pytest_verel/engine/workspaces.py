"""What every grader of one run is given."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_verel.graders.workspace import Workspace
from pytest_verel.system.change import Change
from pytest_verel.system.files import keep_private, locked
from pytest_verel.system.inputs import Checkout, FileState


@dataclass(frozen=True)
class Workspaces:
    checkout: Checkout
    inputs: frozenset[str]
    change: Change
    environ: Mapping[str, str]
    timeout: float
    scratch: Path
    cache: Path
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    settled: Mapping[str, FileState] = field(default_factory=dict)
    shared: dict[str, Any] = field(default_factory=dict)
    #: A time before `change` was worked out.
    started_ns: int = 0

    @contextmanager
    def workspace(self, name: str) -> Iterator[Workspace]:
        scratch, spare_cache = self.scratch / name, self.scratch / f"{name}-cache"
        scratch.mkdir(exist_ok=True)
        spare_cache.mkdir(exist_ok=True)
        with ExitStack() as stack:
            cache = spare_cache  # for when the real one is read-only, or another run has it
            with suppress(OSError):
                (self.cache / name).mkdir(parents=True, exist_ok=True)
                keep_private(self.cache)  # tools keep their messages there, and lines of code
                free = stack.enter_context(locked(self.cache / name, wait=False))
                if free and os.access(self.cache / name, os.W_OK):
                    cache = self.cache / name
            yield Workspace(
                self.checkout,
                self.checkout,
                self.inputs,
                self.change.files,
                self.change.since,
                self.environ,
                scratch,
                cache,
                self.timeout,
                self.tables.get(name, {}),
                self.settled,
                self.shared,
            )
