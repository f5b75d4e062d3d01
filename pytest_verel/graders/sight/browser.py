"""The process that drives Chromium. It reads a request from a file, and writes its reply there."""

import base64
import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from playwright.sync_api import Browser, Error, JSHandle, Page, Route, sync_playwright

from pytest_verel.graders.sight.public_only_proxy import guarded

#: Where files are served, since modules and `/style.css` do not work from `file:`.
_SITE = "http://verel.localhost"
_QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
    *("--autoplay-policy=no-user-gesture-required", "--mute-audio"),
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_TALLEST = 6000
_TIMEOUT_MS = 2000
_MAX_FAULTS = 200
_ANY_IS_SEEN = """async (all, checker) => {
  for (const each of all) if (await checker.canBeSeen(each)) return true;
}"""
_PageProblem = dict[str, Any]


def main(request: Mapping[str, Any]) -> dict[str, Any]:
    with ExitStack() as stack:
        options: dict[str, Any] = {"executable_path": request["browser"], "args": _QUIET}
        refused: list[str] = []
        if request["public_only"]:
            address, refused = stack.enter_context(guarded(request["trusted"]))
            options["proxy"] = {"server": address, "bypass": "<-loopback>"}
            options["chromium_sandbox"] = not hasattr(os, "geteuid") or os.geteuid() != 0
        try:
            browser = stack.enter_context(sync_playwright()).chromium.launch(**options)
            looks = [
                _capture(browser, page, size, Path(request["root"]))
                for page in request["pages"]
                for size in page["viewports"]
            ]
        except Error as error:
            return {"error": error.message.partition("\n")[0], "refused": refused}
        return {"looks": looks, "refused": refused}


def _capture(browser: Browser, given: Mapping[str, Any], size: str, root: Path) -> dict[str, Any]:
    width, height = map(int, size.split("x"))
    with browser.new_context(
        viewport={"width": width, "height": height}, bypass_csp=True
    ) as context:
        page, url, complaints = context.new_page(), given["url"], list[_PageProblem]()
        page.on("console", lambda said: complaints.extend(_complaint(said)))
        page.on(
            "pageerror", lambda error: complaints.append(_console(f"uncaught: {error.message}"))
        )
        if not urlsplit(url).netloc:
            file = Path(url)
            root = root if file.is_relative_to(root) else file.parent
            context.route(f"{_SITE}/**", partial(_serve, root, file.parent))
            url = f"{_SITE}/{quote(file.relative_to(root).as_posix())}"
        response = page.goto(url)
        if response and response.status >= 400:
            raise Error(f"{given['name']} answered {response.status}")
        with suppress(Error):  # a page that polls is never idle
            page.wait_for_load_state("networkidle", timeout=_TIMEOUT_MS)
        faults = _measured(page, given.get("expect", ()), given.get("watch", 0))
        told = {fault.pop("source", None) for fault in faults} - {None}
        faults += {c["message"]: c for c in complaints if c.pop("source") not in told}.values()
        whole = page.evaluate(
            "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        )
        width, height = (min(length, _TALLEST) for length in whole)
        clip: Any = {"x": 0, "y": 0, "width": width, "height": height}
        png = base64.b64encode(page.screenshot(full_page=True, clip=clip)).decode()
    return {"page": given, "viewport": size, "faults": faults[:_MAX_FAULTS], "png": png}


def _serve(root: Path, home: Path, route: Route) -> None:
    """Serve a local file. The site's root may be any folder from the page's own upwards."""
    path = unquote(urlsplit(route.request.url).path).lstrip("/")
    folders = [root, *(up for up in (home, *home.parents) if up.is_relative_to(root))]
    files = (Path(os.path.normpath(folder / path.replace("\0", ""))) for folder in folders)
    inside = (file for file in files if file.is_relative_to(root) and file.is_file())
    is_hidden = any(part.startswith(".") for part in path.split("/")[-1:]) or ".git/" in path
    if not is_hidden and (file := next(inside, None)):
        route.fulfill(path=file)
    else:
        route.fulfill(status=404)


def _measured(page: Page, expected: Sequence[str], seconds: float) -> list[_PageProblem]:
    page.evaluate(
        resources.files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
    )
    script = resources.files(__package__).joinpath("faults.js").read_text("utf-8")
    checker = page.evaluate_handle(script)
    missing = [
        {"rule": "missing-element", "message": f"{selector} is not to be seen"}
        for selector in expected
        if not _comes_into_view(page, selector, checker)
    ]
    over_time = checker.evaluate("(it, seconds) => it.watch(seconds)", seconds) if seconds else []
    return [*missing, *over_time, *checker.evaluate("it => it.look()")]


def _comes_into_view(page: Page, selector: str, checker: JSHandle) -> bool:
    deadline = time.monotonic() + _TIMEOUT_MS / 1000
    while not page.locator(selector).evaluate_all(_ANY_IS_SEEN, checker):
        if time.monotonic() > deadline:
            return False
        page.wait_for_timeout(100)
    return True


def _complaint(said: Any) -> list[_PageProblem]:
    source = said.location.get("url", "")
    if said.type != "error" or source.endswith("/favicon.ico"):
        return []
    is_about_it = said.text.startswith("Failed to load")
    return [_console(said.text + f" ({source})" * is_about_it, source if is_about_it else None)]


def _console(text: str, source: str | None = None) -> _PageProblem:
    message = f"the console says: {text.replace(_SITE, '')}"
    return {"rule": "console-error", "message": message, "source": source}


if __name__ == "__main__":
    file = Path(sys.argv[1])
    file.write_text(json.dumps(main(json.loads(file.read_bytes()))), encoding="ascii")
