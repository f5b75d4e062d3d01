"""`[tool.verel.sandbox]`"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

SANDBOX = "sandbox"
ISOLATIONS = CONTAINER, SUBPROCESS = "container", "subprocess"
PROFILES = DENYLIST, ALLOWLIST, CAPABILITY = "denylist", "allowlist", "capability"
MEGABYTE = 2**20


@dataclass(frozen=True)
class SandboxSettings:
    isolation: str = CONTAINER
    seccomp: str = DENYLIST
    #: The file that holds the `capability` profile.
    syscalls: str = "verel-syscalls.json"
    seconds: float = 60
    #: In megabytes, for all processes together.
    memory: int = 2048
    #: Threads count too.
    processes: int = 256
    #: In megabytes.
    output: int = 16
    #: More paths to show, from the project folder.
    readable: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_isolated(self) -> bool:
        return self.isolation == CONTAINER
