"""Screenshots, with a box around each finding."""

import base64
import struct
from collections.abc import Iterator, Sequence

from pytest_verel.bus.models import Box
from pytest_verel.outputs.findings import ListedIssue
from pytest_verel.outputs.html.excerpts import text
from pytest_verel.outputs.outcome import Outcome

_MARGIN, _LEAST_WIDTH, _MAX_HEIGHT = 60, 640, 360


class Screenshots:
    """Embeds each screenshot once, and shows cropped views of it."""

    def __init__(self, outcome: Outcome) -> None:
        reports = outcome.graded.reports
        self._pngs = {sha: png for report in reports for sha, png in report._pictures.items()}
        self._subjects = {sha: about for r in reports for about, sha in r.screenshots.items()}

    def close_up(self, finding: ListedIssue) -> str:
        box = finding.issue.box
        if not (box and box.screenshot in self._pngs):
            return ""
        size = self._size(box.screenshot)
        x, y, width, height = box.area or (0, 0, *size)
        wide = min(max(width + 2 * _MARGIN, _LEAST_WIDTH), size[0])
        high = min(height + 2 * _MARGIN, _MAX_HEIGHT, size[1])
        left = max(min(x + (width - wide) // 2, size[0] - wide), 0)
        top = max(min(y - _MARGIN, size[1] - high), 0)
        view = self._view(box.screenshot, (left, top, wide, high), [finding])
        return f'<div class="shot">{view}</div>'

    def gallery(self, findings: Sequence[ListedIssue]) -> str:
        figures = "".join(self._figures(findings))
        return figures and f'<section id="screenshots" aria-label="Screenshots">{figures}</section>'

    def _figures(self, findings: Sequence[ListedIssue]) -> Iterator[str]:
        for sha, png in self._pngs.items():
            (width, height), data = self._size(sha), base64.b64encode(png).decode()
            image = (
                f'<image id="shot-{sha}" width="{width}" height="{height}" '
                f'href="data:image/png;base64,{data}"/>'
            )
            view = self._view(sha, (0, 0, width, height), findings, image)
            caption = text(self._subjects.get(sha, ""), 300)
            yield f'<figure class="shot"><figcaption>{caption}</figcaption>{view}</figure>'

    def _view(
        self, sha: str, window: Sequence[int], findings: Sequence[ListedIssue], image: str = ""
    ) -> str:
        boxes = ((each.effect.value, each.issue.box or Box(screenshot="")) for each in findings)
        marks = "".join(
            '<rect class="{}" x="{}" y="{}" width="{}" height="{}"/>'.format(effect, *box.area)
            for effect, box in boxes
            if box.screenshot == sha and box.area
        )
        picture = image or f'<use href="#shot-{sha}"/>'
        view_box = " ".join(map(str, window))
        return f'<svg role="img" width="{window[2]}" viewBox="{view_box}">{picture}{marks}</svg>'

    def _size(self, sha: str) -> tuple[int, int]:
        width, height = struct.unpack("!II", self._pngs[sha][16:24].ljust(8, b"\1"))
        return width, height
