"""Where a ticket comes from: a file, or a pull request or issue on GitHub."""

import http.client
import json
import re
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pytest_verel.bus.digests import digest
from pytest_verel.errors import SettingsError, ToolError
from pytest_verel.system import ci, text_files

THIS_PULL_REQUEST = "pr"
_TOKEN = "VEREL_GITHUB_TOKEN"  # nosec B105
_ADDRESS = r"/([\w-]+/(?!\.+/)[\w.-]+)/(pull|issues)/(\d+)(?:[/?#].*)?"
#: GitHub's own limit for a description is 65,536.
_LONGEST = 70_000
_SECONDS = 30
_CODE_OR_COMMENT = re.compile(
    r"(?P<code>(?P<fence>```|~~~).*?(?P=fence)|`[^`\n]*`)|<!--.*?-->", re.DOTALL
)


@dataclass(frozen=True)
class Ticket:
    text: str
    file: Path | None = None

    @classmethod
    def of(cls, text: str, file: Path | None = None) -> "Ticket":
        if len(text) > _LONGEST:
            raise SettingsError(f"{file or 'the ticket'} has over {_LONGEST:,} characters")
        # Whoever reads the rendered page does not see a comment, so the model must not.
        visible = _CODE_OR_COMMENT.sub(lambda it: it["code"] or "\n" * it[0].count("\n"), text)
        return cls(text_files.decode(visible.encode("utf-8", "replace")), file)

    @property
    def digest(self) -> str:
        """A digest of the text that ignores layout and ticked boxes."""
        return digest(re.sub(r"\[[xX]\]", "[ ]", self.text).split())[:16]


def ticket_source(
    given: str, here: Path, environ: Mapping[str, str]
) -> Callable[[], Ticket | None]:
    """Check `given` now, and return a function that fetches the ticket."""
    if given == THIS_PULL_REQUEST:
        request = ci.github_event(environ).get("pull_request")
        return lambda: _described_by(request) if isinstance(request, dict) else None
    if not re.match(r"https?://", given):
        ticket = Ticket.of(text_files.read(here / given), (here / given).resolve())
        return lambda: ticket
    server = environ.get("GITHUB_SERVER_URL") or "https://github.com"
    if not (found := re.fullmatch(re.escape(server) + _ADDRESS, given, re.ASCII)):
        raise SettingsError(f"{given!r} is not of the form {server}/OWNER/REPO/pull/NUMBER")
    api = environ.get("GITHUB_API_URL") or "https://api.github.com"
    url = f"{api}/repos/{found[1]}/{found[2].replace('pull', 'pulls')}/{found[3]}"
    return partial(_fetch, url, environ.get(_TOKEN, "").strip())


def _fetch(url: str, token: str) -> Ticket:
    try:
        request = urllib.request.Request(url, headers={"Accept": "application/vnd.github+json"})
        if token:  # which must not follow a redirect
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        with urllib.request.urlopen(request, timeout=_SECONDS) as response:  # nosec B310
            return _described_by(json.loads(response.read(2**22)))
    except urllib.error.HTTPError as error:
        with error:
            advice = f"Does {_TOKEN} give access?" if token else f"If it is private, set {_TOKEN}"
            raise ToolError(f"{url} answered {error.code}. {advice}") from None
    except (OSError, http.client.HTTPException) as error:
        raise ToolError(f"{url} cannot be reached: {getattr(error, 'reason', error)}") from None
    except (ValueError, LookupError, TypeError, RecursionError):  # whose text can hold the token
        raise ToolError(f"{url} gave no title and description") from None


def _described_by(request: Mapping[str, Any]) -> Ticket:
    return Ticket.of(f"# {request['title']}\n\n{request['body'] or ''}")
