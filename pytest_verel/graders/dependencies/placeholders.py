"""Stand-ins for what the base had another version of."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_verel.bus.models import Issue
from pytest_verel.graders.finding_context import FindingContext

_IMPORT = re.compile(r"^[ \t]*(?:from +\S+ +)?import +(?:\([^)]*|[^\n#]*)", re.MULTILINE)


@dataclass(frozen=True)
class Placeholders:
    #: The packages and ignored modules that they stand for.
    names: Sequence[str]
    #: The text of each file, by its path in the copy of the base.
    files: Mapping[str, str]
    #: The same, in a folder that goes first on Python's path.
    packages: Mapping[str, str] = field(default_factory=dict)
    #: The rules that a name of any type breaks, and the modules that now have such names.
    rules_about_any: Sequence[str] = ()
    modules: Sequence[str] = ()

    def explain(self, issue: Issue, code: FindingContext) -> bool:
        """Whether a placeholder may cause this finding by itself, so that it proves no debt."""
        if issue.rule not in self.rules_about_any:
            return False
        outline, line = code.around(issue)
        imports = (re.findall(r"\w+", each) for each in _IMPORT.findall("\n".join(outline.lines)))
        imported = {name for names in imports if {*names} & {*self.modules} for name in names}
        return not imported.isdisjoint(outline.statement(line))
