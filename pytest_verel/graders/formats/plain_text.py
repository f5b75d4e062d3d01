"""Output in no format, cut into complaints that can be compared with those of another run.

Every line is a complaint, unless it only tells of progress or success, or quotes code. What
differs between two runs of one tool is taken out of it: times, positions and temporary names.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pytest_verel.bus.digests import digest
from pytest_verel.messages.text import clip

#: Turns a word of the output into a report's path, if it names a file of the project.
FindFile = Callable[[str], str | None]

_FILE = "<file>"
_LONGEST = 300
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_PLACE = re.compile(
    r"""(?P<name>[^\s:,;'"`()\[\]<>=]*[^\s:,;'"`()\[\]<>=.])"""
    r"""(?:(?::|\(|['"]?[,:]? (?:on )?line )(?P<line>[1-9]\d{0,8})(?:[:,]\d+)*\)?)?"""
)
#: A line number under a heading that names the file.
_POSITION = re.compile(r"(?i)^(?:line |L: *)?([1-9]\d{0,8})(?::\d+|(?=[:|]| +\|))\W*")
_POINTER = re.compile(r"(?m)^\s*[|│]?\s*[\^~]+[\^~-]*(\s.*)?$|^\s*[|│]\s*$")
_NUMBERED_CODE = re.compile(r"\s*>?\s*\d*\s*[|│]|\s*\d+ [+-]( |$)|\s+- ")
_NUMBER = re.compile(r"(?<![\w.-])\d+(\.\d+)?\b")
_VOLATILE = re.compile(
    r"""(?ix)
    [^\s'"`(=]*[\\/](tmp|temp|var/folders)[\\/][^\s'"`)]* | \btmp[._]?(?=\w*\d)\w{6,}
    | \b((mon|tue|wed|thu|fri|sat|sun),?\ +)(\d+\ )?[a-z]{3}\ +\d+(\ [\d:]{8}(\ [a-z]+)?\ \d{4})?
    | \b\d{4}[-/]\d\d[-/]\d\d(T[\d:.]+Z?|\b) | \b\d+(:\d+)+([.,]\d+)?Z? | (?<=\w):\d+\b
    | \b(\d+m)?\d+(\.\d+)?\ ?([nµum]?s|secs?|(milli)?seconds?|m|mins?|minutes?|[kmg]i?b)\b
    | \b(lines?|ln|col(umn)?|row|offset|pid|process|port|seed|thread|worker)[\s:=\#]*\d+(-\d+)?
    | \[\s*\d+(%|/\d+)?\] | \(\d+([,/]\ ?\d+)\) | ^\d+[.):] | \b\d+\.\d+\b(?![.%])
    | \b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b | \b(0x)?(?=[a-f]*\d)[\da-f]{7,}\b | \b\d{5,}\b
    """
)
_FAULT = r"error|warning|problem|issue|violation|offen[cs]e|finding|failure|failed|would be \w+ted"
_COUNT = re.compile(
    rf"(?i)\b(?P<before>\d{{1,5}}) (?:\w+ )?(?P<of>{_FAULT}|[A-Z]+\d{{3,}})s?\b"
    rf"|\b(?P<label>{_FAULT})s?(?: found)?[:=] ?(?P<after>\d{{1,5}})(?=$|[,;)])"
)
_GOES_WELL = re.compile(
    r"(check|scann|runn|process|lint|compil|collect|build|analy[sz]|validat|format|inspect)(ing|ed)"
    r"|ok|pass(ed)?|clean|success|skipp(ed|ing)|unchanged|done|start(ed|ing)?|finished|ran"
)
_SAYS_NOTHING = re.compile(
    rf"({_FAULT}|file|test|check|line|item|module|package|note|hint|result|suite)s?"
    r"|found|detected|source|total|summary|fail|xfailed|deselected|already|would|be|left|reformatted"
    r"|in|of|at|on|and|with|out|all|no|oh|took|time|elapsed|duration|real|user|sys"
)
_NO_COMPLAINT = re.compile(
    r"^\W*(ok\s|PASS(ED)?\b)|^[✓✔√]|(?<!NOT)[ .](OK|PASSED|Passed|SKIPPED|Skipped)\W*$"
    rf"|^({_FILE} )?[.FEsxX]+( #)?$"  # a test runner's progress
    r"|\bfixable with\b|\bhidden fix|has been rated at"
)


@dataclass(frozen=True)
class Complaint:
    text: str
    #: The line of the output.
    said: str
    path: str | None = None
    line: int | None = None
    #: Of a line that counts faults. `text` is then what it counts.
    number: int | None = None


def read(output: str, find_file: FindFile) -> Iterator[Complaint]:
    output = re.sub(r"\n *--> ", " at ", _COLOUR.sub("", output))  # as ruff and rustc give a place
    for paragraph in re.split(r"\n\s*\n", _without_context(output)):
        heading = None
        for said in _lines(paragraph):
            text, files, line = _without_places(said, find_file)
            if files and not line and not re.search(r"\w", text.replace(_FILE, "")):
                heading = files[0]
            elif heading and not files and (position := _POSITION.match(text)):
                text, files, line = text[position.end() :], [heading], int(position[1])
            for path in files if files else (heading,):
                yield from _complaints(text, said, path, line)


def _without_context(output: str) -> str:
    """Drop the lines of a diff that say where it applies, since an edit nearby changes them."""
    hunk = re.compile(r"(?m)^@@ .*\n([ +\\-].*\n)*")
    return hunk.sub(lambda found: re.sub(r"(?m)^[ @].*\n", "", found[0]), output)


def _lines(paragraph: str) -> list[str]:
    lines = paragraph.splitlines()
    if _POINTER.search(paragraph):
        lines = [line for line in lines if not _NUMBERED_CODE.match(line)]
    return [" ".join(line.split()) for line in lines if line.strip()]


def _without_places(said: str, find_file: FindFile) -> tuple[str, list[str], int | None]:
    """Return the text with its files taken out, those files, and the first line that it names."""
    places = [(at, path) for at in _PLACE.finditer(said) if (path := find_file(at["name"]))]
    for at, _ in reversed(places):
        said = said[: at.start()] + _FILE + said[at.end() :]
    text = re.sub(rf"{_FILE}([, ]+{_FILE})+", _FILE, said)
    if exact := [(path, int(at["line"])) for at, path in places if at["line"]]:
        return text, [exact[0][0]], exact[0][1]
    return text, [*dict.fromkeys(path for _, path in places)], None


def _complaints(text: str, said: str, path: str | None, line: int | None) -> Iterator[Complaint]:
    if line:  # the code there tells two complaints apart, so no number has to
        yield Complaint(_short(_NUMBER.sub("#", _VOLATILE.sub("#", text))), said, path, line)
        return
    counts = [*_COUNT.finditer(text)]
    for found in counts:
        if number := int(found["before"] or found["after"]):
            yield Complaint((found["of"] or found["label"]).lower(), said, path, number=number)
    text = _VOLATILE.sub("#", _COUNT.sub("#", text))
    text = re.sub(r"\b\d+ (\w+ )?(file|test|line|item|check)s?\b", "#", text)
    if not _is_noise(text, is_count=bool(counts)):
        yield Complaint(_short(text), said, path)


def _is_noise(text: str, *, is_count: bool) -> bool:
    words = re.findall(r"[^\W\d_]+", text.replace(_FILE, "").lower())
    if _NO_COMPLAINT.search(text):
        return True
    if not all(_GOES_WELL.fullmatch(word) or _SAYS_NOTHING.fullmatch(word) for word in words):
        return False
    if is_count:
        return True
    if re.search(rf"(?i)(?<!no )\b({_FAULT}|fail)", text):  # "test 7 failed" says which
        return not (_FILE in text or re.search(r"\d", text))
    return _FILE not in text or any(map(_GOES_WELL.fullmatch, words))


def _short(text: str) -> str:
    """A long line keeps a digest, or a new complaint at its end would make no difference."""
    text = re.sub(rf"^{_FILE}:? +| at {_FILE}$", "", re.sub(r"([-=_.*])\1{3,}", r"\1\1\1", text))
    text = "it names this file" if text == _FILE else text
    return text if len(text) <= _LONGEST else f"{clip(text, _LONGEST)} {digest(text)[:8]}"
