"""The gateway's policy, as a program gives it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from verel_hooks.gateway.tool_rules import ActionClass, ToolRules

__all__ = ["ActionClass", "Policy"]


@dataclass(frozen=True, kw_only=True)
class Policy(ToolRules):
    """Tools are given by name, or by a pattern with `*`."""

    #: What becomes of an irreversible action that nobody approved: a dry run, or else a block.
    dry_run: bool = True
    #: If given, every other tool is denied.
    allow: Collection[str] | None = None
    deny: Collection[str] = ()
    overrides: Mapping[str, ActionClass] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.allow, str) or isinstance(self.deny, str):
            raise TypeError("`allow` and `deny` take a collection of names, and not one string")
        # An iterator would deny only once.
        object.__setattr__(self, "deny", tuple(self.deny))
        object.__setattr__(self, "allow", None if self.allow is None else tuple(self.allow))
        for given in self.overrides.values():
            ActionClass(given)
