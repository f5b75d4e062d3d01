"""Read and write the file of claims and their checks, which people edit and commit.

It is Markdown, so that no test run, linter or import ever takes a check for the project's code.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from pytest_verel.errors import SettingsError, ToolError
from pytest_verel.system import text_files
from pytest_verel.system.files import PRIVATE, write_atomically

_FORMAT = "verel-checks/1"
_HEADER = re.compile(r"\s*<!-- (verel-checks/\S+)(?: ticket=(\w+))? -->")
_PREFACE = (
    "Each `##` heading is a claim, and each block of Python below it is one check. A model wrote\n"
    "them, and you can edit them. They run only in the gate's sandbox, where the majority decides."
)


@dataclass
class Claim:
    text: str
    #: The words of the ticket that it rests on.
    quote: str = ""
    checks: list[str] = field(default_factory=list)
    line: int | None = None


@dataclass
class ChecksFile:
    file: Path
    title: str
    #: The digest of the ticket, if it is about one.
    ticket: str | None = None
    claims: list[Claim] = field(default_factory=list)

    @classmethod
    def read(cls, file: Path) -> "ChecksFile":
        return cls.parse(file, text_files.read(file))

    @classmethod
    def parse(cls, file: Path, text: str) -> "ChecksFile":
        if not (header := _HEADER.match(text)):
            raise SettingsError(f"{file} holds no checks: it must start with <!-- {_FORMAT} -->")
        if header[1] != _FORMAT:
            raise SettingsError(f"{file} is {header[1]}, which needs a newer pytest-verel")
        checks_file = cls(file, "", header[2])
        lines = enumerate(text.split("\n"), 1)
        for number, line in lines:
            if fence := re.fullmatch(r"(`{3,}) *(\w*) *", line):
                block: list[str] = []
                for _, inner in lines:
                    if inner.rstrip() == fence[1]:
                        break
                    block.append(f"{inner}\n")
                else:
                    raise SettingsError(f"{file}:{number}: this block of code is never closed")
                if checks_file.claims and fence[2] in ("", "py", "python"):
                    checks_file.claims[-1].checks.append("".join(block))
            else:
                checks_file._take(line, number)
        return checks_file

    def write(self, *, is_private: bool = False) -> None:
        ticket = f" ticket={self.ticket}" if self.ticket else ""
        parts = [f"<!-- {_FORMAT}{ticket} -->", f"# {self.title}", _PREFACE]
        for claim in self.claims:
            claim.line = sum(part.count("\n") + 2 for part in parts) + 1
            parts += [f"## {claim.text}", *([f"> {claim.quote}"] if claim.quote else [])]
            for check in claim.checks:
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", check))])
                parts.append(f"{fence}python\n{check.rstrip()}\n{fence}")
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            content = ("\n\n".join(parts) + "\n").encode("utf-8", "replace")
            write_atomically(self.file, content, mode=PRIVATE if is_private else 0o666)
        except OSError as error:
            raise ToolError(f"cannot write {self.file}: {error.strerror}") from error

    def _take(self, line: str, number: int) -> None:
        mark, _, words = line.partition(" ")
        if mark == "##":
            self.claims.append(Claim(text_files.one_line(words), line=number))
        elif mark == ">" and self.claims:
            self.claims[-1].quote = text_files.one_line(f"{self.claims[-1].quote} {words}")
        elif mark == "#":
            self.title = self.title or words
