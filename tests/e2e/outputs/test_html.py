"""The report, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from support.projects import needs

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    needs(program="chromium")
    needs(module="playwright")
    from playwright.sync_api import sync_playwright

    env = os.environ | {"XDG_CONFIG_HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        with playwright.chromium.launch(executable_path=program, args=QUIET, env=env) as browser:
            yield browser


@pytest.fixture
def look(browser):
    """Open a project's report, and fail if it loads anything, or raises any dialog or error."""
    surprises = []

    def open_report(project, **options):
        page, address = browser.new_page(**options), (project / ".verel/report.html").as_uri()
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda surprise: surprises.append(surprise))
        page.on("request", lambda sent: sent.url == address or surprises.append(sent))
        page.goto(address)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert surprises == []


def rules(page):
    return page.locator(".finding:visible .rule").all_inner_texts()


def background(page):
    return page.evaluate("getComputedStyle(document.body).backgroundColor")


def test_the_verdict_the_findings_in_context_and_the_filters(mixed, look):
    mixed.gate()
    page = look(mixed)

    assert page.locator("h1").inner_text() == "FAIL project"
    words = page.locator(".grader .word").all_inner_texts()
    assert words == ["pass", "fail", "skipped", "warn", "pass"]
    assert page.locator(".finding:visible .here").first.inner_text() == "print(missing)"
    assert rules(page) == ["ruff/F821", "bandit/B608"]

    page.get_by_label("Debt").check()
    assert rules(page) == ["ruff/F821", "bandit/B608", "ruff/F401"]
    page.locator(".grader[data-grader=ruff]").click()
    assert rules(page) == ["ruff/F821", "ruff/F401"]
    page.get_by_label("Search").fill("OLD.py")
    assert rules(page) == ["ruff/F401"]
    page.get_by_label("Search").fill("no such text")
    assert page.get_by_text("No findings to show").is_visible()

    light, dark = background(page), background(look(mixed, color_scheme="dark"))
    page.get_by_label("Switch theme").click()
    assert light != dark == background(page)
    assert rules(look(mixed, java_script_enabled=False)) == ["ruff/F821", "bandit/B608"]


def test_users_text_stays_text(hostile, look):
    hostile.gate()
    page = look(hostile, viewport={"width": 380, "height": 700})

    assert (page.locator("script").count(), page.locator("img, a").count()) == (1, 0)
    shown = page.locator(".finding").last.inner_text()
    assert "<img src=x onerror=alert(1)> %0A é.py:1" in shown
    assert "'</div><script>alert(1)</script>'" in shown
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_no_password_and_no_file_outside_the_checkout_reaches_the_page(mixed):
    conftest = """
        from pytest_verel import Grader, Issue
        def pytest_verel_graders():
            return [Grader("mine", lambda _: [Issue(message="m", path="link.txt", line=2)])]
    """
    key = Path(os.environ["XDG_CONFIG_HOME"], "verel", "signing_key.pem")
    (mixed / "link.txt").symlink_to(key)
    more = "API_KEY = 'sk-live'\nDSN = 'postgres://me:sk-live@db/'\nprint(missing)"
    mixed.write({"conftest.py": conftest, "more.py": more}).gate()

    page = (mixed / ".verel/report.html").read_text()

    assert page.count("•••") >= 2
    assert not any(
        secret in page for secret in ("hunter2", "sk-live", key.read_text().split("\n")[1])
    )
