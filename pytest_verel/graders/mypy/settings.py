"""The project's mypy settings, read by mypy's own parser so that we never disagree with it."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_verel.bus.models import Issue
from pytest_verel.bus.vocabulary import IssueKind
from pytest_verel.errors import ToolRefusedError
from pytest_verel.graders.file_facts import FileFacts
from pytest_verel.graders.tool import not_installed
from pytest_verel.graders.tool_call import Call
from pytest_verel.system import toml_files
from pytest_verel.system.source import read_text

#: In mypy's order, each with the text that shows that it is meant for mypy.
SETTINGS_FILES = {
    "mypy.ini": r"",
    ".mypy.ini": r"",
    "pyproject.toml": r"^\s*(\[+\s*)?(tool\s*\.\s*mypy\b|mypy\s*(\.|=\s*\{(?![^}]*version)))",
    "setup.cfg": r"^\[mypy(-.*)?\]",
}
_NEVER_WALKED = re.compile(r"(^|/)(\.[^./][^/]*|site-packages|node_modules)(/|$)")
_SILENCED_INLINE = re.compile(
    r"^# mypy:.*\bignore[-_]errors\b(?!\s*=\s*(?i:false))|\A(\s*#.*\n)*?\s*# type: ignore(?!\[)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class MypySettings:
    root: Path
    #: Where mypy runs. Paths in its settings are relative to that.
    cwd: Path
    file: Path | None
    #: A `mypy.options.Options`.
    options: Any
    #: mypy only warns of a setting that it cannot use, and carries on without it.
    complaints: Sequence[Issue]
    #: Whether the project has neither settings nor a command for mypy.
    is_unasked: bool

    @property
    def names_targets(self) -> bool:
        return bool(self.options.files or self.options.packages or self.options.modules)

    @property
    def places_modules(self) -> bool:
        """Whether the project has said how its files map to modules."""
        return bool(self.options.explicit_package_bases)

    def excludes(self, path: str) -> bool:
        """Whether `exclude` covers the file. mypy ignores it for files that it is given."""
        parts = Path(os.path.relpath(self.root / path, self.cwd)).parts
        steps = ["/".join(parts[:end]) + "/" for end in range(1, len(parts))] + ["/".join(parts)]
        return bool(_NEVER_WALKED.search(steps[-1])) or any(
            re.search(pattern, step) for pattern in self.options.exclude for step in steps
        )

    def reports_sent_to(self, folder: Path) -> list[str]:
        """Arguments that keep the reports that the settings ask for out of the user's files."""
        kinds = [f"{kind}-report" for kind in self.options.report_dirs]
        kinds += ["junit-xml"] if self.options.junit_xml else []
        return [f"--{kind}={folder / kind}" for kind in kinds]

    def silences(self, path: str, module: str, facts: FileFacts) -> bool:
        return bool(self.options.clone_for_module(module).ignore_errors) or facts.about(
            path, "is silenced", lambda: bool(_SILENCED_INLINE.search(read_text(self.root / path)))
        )


def read_settings(call: Call) -> MypySettings:
    try:
        from mypy.config_parser import parse_config_file
        from mypy.options import Options
    except ImportError as error:
        raise not_installed("mypy") from error

    workspace, file, options, said = call.workspace, _find(call), Options(), io.StringIO()
    try:
        if file and file.is_file():  # mypy itself refuses one that is missing
            parse_config_file(options, lambda: None, str(file), said, said)
    except UnicodeDecodeError as error:
        cause = file and toml_files.how_it_is_saved(file)
        raise ToolRefusedError(f"it cannot use its configuration: {cause or error}") from error
    complaints = [
        Issue(
            kind=IssueKind.CONFIGURATION,
            rule="configuration",
            message=f"mypy ignores a setting: {' '.join(complaint.split())}",
            detail=toml_files.how_it_is_saved(file) if file else None,
            path=workspace.locate(str(file)),
        )
        for complaint in re.split(f"(?m)^{re.escape(str(file))}: ", said.getvalue())
        if complaint.strip()
    ]
    options.exclude = [*options.exclude, *call.invocation.values("--exclude")]
    cwd = call.cwd if call.invocation.sources else file.parent if file else workspace.folder
    is_unasked = not (file or call.invocation.sources)
    return MypySettings(workspace.root, cwd, file, options, complaints, is_unasked)


def _find(call: Call) -> Path | None:
    if given := call.invocation.values("--config-file", "--config"):
        return call.cwd / given[-1] if given[-1] else None
    for folder in (
        up for up in (call.cwd, *call.cwd.parents) if up.is_relative_to(call.workspace.root)
    ):
        for name, sign in SETTINGS_FILES.items():
            file = folder / name
            if file.is_file() and re.search(sign, read_text(file), re.MULTILINE):
                return file
    return None
