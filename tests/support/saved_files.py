"""The ways in which editors save a file, and a file to save."""

import codecs

SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "spaces": lambda text: text.replace("\n", " \t\n").encode(),
    "unfinished": lambda text: text.rstrip().encode(),
}
WAIVERS = """\
[[waiver]]
fingerprint = "0123456789abcdef"
path = "src/app.py"
grader = "ruff"
reason = "ours"
[[quarantine]]
test = "tests/test_app.py::test_Double"
reason = "flaky"
expires = 2999-01-01
"""
