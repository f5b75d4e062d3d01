"""`sight`, in the real Chromium. Only the vision model's replies are scripted."""

import shlex
import shutil
import sys

import pytest
from support.model_server import model_server, says
from support.projects import FAIL, WARN, needs
from support.web_server import needs_browser, site

from pytest_verel.errors import ToolError
from pytest_verel.graders.sight.pages import look_at
from pytest_verel.graders.sight.public_only_proxy import is_public
from verel_hooks import api

FAULTY = """<!doctype html><link rel="stylesheet" href="/style.css">
<p id="pale">Prices include tax</p>
<div id="wide">Free shipping</div>
<button id="cut">Pay for everything now</button>
<div id="spill">Incomprehensibilities</div>
<img id="logo" src="absent.png" width="80" height="40">
<div class="spinner">Loading</div>
<video id="film" autoplay width="50" height="50"></video>
<script type="module">console.error("no stock")</script>
"""
STYLE = """
#pale { color: #ccc } #wide { width: 600px } #spill { width: 40px; border: 1px solid }
#cut { width: 70px; overflow: hidden; white-space: nowrap }
"""
SOUND = """<!doctype html><h1>Shop</h1>
<span style="position: absolute; width: 1px; height: 1px; overflow: hidden">Read aloud</span>
<p style="width: 60px; overflow: hidden; white-space: nowrap; text-overflow: ellipsis">Long name</p>
<div style="overflow: auto"><p style="width: 2000px">A table that scrolls</p></div>
<div style="overflow: hidden; display: flex"><p style="flex: 0 0 100%">One</p><p>Two</p></div>
<h2 style="line-height: 1; overflow: hidden">Tight</h2>
<table style="border-collapse: collapse"><tr style="background: #eee">
<td rowspan="2">a<br>b<br>c<td>d
<tr><td>e</table>
<p style="width: 60px; white-space: pre-wrap; border: 1px solid">One                      two</p>
<div style="height: 30px; overflow: hidden; position: relative">a<br>b<br>c
<i style="position: absolute; inset: 0; background: linear-gradient(transparent, white)"></i></div>
<b aria-hidden="true" style="display: block; height: 9px; overflow: hidden; color: #eee">»»</b>
<p style="color: white; background: linear-gradient(navy, black)">On a gradient</p>
<pre style="overflow: auto; width: 60px; background: #eee"
><code style="display: block; background: #eee">A long line of code</code></pre>
<ul class="is-not-loading"><li>Loading</li></ul>
<nav style="position: fixed; left: 100%; width: 200px">A drawer</nav>
<p id="late" style="margin-top: 2000px; opacity: 0">Shown when scrolled to</p>
<div class="spinner">Wait</div><video id="film" autoplay muted></video><canvas id="reel"></canvas>
<script>
setTimeout(() => document.querySelector(".spinner").remove(), 100);
setInterval(() => reel.getContext("2d").fillRect(0, 0, 9, 9), 20);
new IntersectionObserver(([it]) => it.isIntersecting && (late.style.opacity = 1)).observe(late);
film.srcObject = reel.captureStream();
</script>
"""
HIDING = """<!doctype html><style>html { overflow-x: hidden } p { white-space: nowrap }
@keyframes in { from { opacity: 0 } }</style>
<p id="header" style="position: fixed; bottom: 0; left: 340px">Beyond the edge</p>
<p id="white" style="color: white">On white</p>
<p id="on-gradient" style="color: #eee; background: linear-gradient(white, #ddd)">On pale grey</p>
<p id="clear" style="opacity: 0">Pay</p>
<p id="away" style="position: absolute; left: -999px">Pay</p>
<div style="height: 0; overflow: hidden"><p id="folded">Pay</p></div>
<p id="one-way" style="width: 40px; overflow-x: hidden">Cut in the middle</p>
<p id="faded-in" style="width: 40px; overflow: hidden; animation: in 1ms">Cut in the middle</p>
<p id="edge" style="margin-left: 340px">Beyond the edge</p>
<img id="empty" src="" width="20" height="20">
<p id="orders">Loading orders&hellip;</p><p id="bootstrap" class="spinner-border">Wait</p>
"""
EMPTY = '<div id="root"></div><button hidden>Close</button>'
NARROW = {"viewports": ["375x667"]}
PALE = '<p style="color: #eee">Pale</p>'
ONE_SIZE = 'sight.viewports = ["400x300"]\n'


@pytest.fixture(autouse=True)
def _browser(tmp_path_factory, monkeypatch):
    needs_browser()
    # Or Node would compile Playwright's driver for every browser.
    monkeypatch.setenv("NODE_COMPILE_CACHE", str(tmp_path_factory.getbasetemp() / "node"))


def test_each_fault_gates_with_its_box_on_a_screenshot_that_the_receipt_binds(project):
    from playwright.sync_api import sync_playwright

    test = "def test_page(verel_sight): verel_sight.watch('site', 0.2, expect=['#pale', '#total'])"
    project.write({"site/index.html": FAULTY, "site/style.css": STYLE, "tests/test_page.py": test})

    result = project.gate("--verel-with=sight", "-n1")

    assert (result.outcome, result.grader("tests")["summary"]) == (FAIL, "2 passed")
    found = result.issues("sight", "rule", "message", "box")
    narrow = {(rule, message.split()[3]) for rule, message, _ in found if "375x667" in message}
    assert narrow == {
        *[("low-contrast", "#pale"), ("overflow", "#wide"), ("overflow", "#spill")],
        *[("clipped", "#cut"), ("broken-image", "#logo"), ("missing-element", "#total")],
        *[("stuck-loading", "div.spinner"), ("frozen-playback", "#film"), ("console-error", "the")],
    }
    assert len(found) == 2 * len(narrow) - 1  # the wide one fits a wide window
    box = next(box for rule, _, box in found if rule == "broken-image")
    assert box["area"][2:] == [80, 40]

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        complaints = []
        page.on("console", lambda said: complaints.append(said.text))
        page.goto((project / ".verel/report.html").as_uri())
        assert page.locator("#screenshots image").count() == 2
        assert page.locator("#screenshots rect").count() == sum(bool(b["area"]) for *_, b in found)
        assert page.locator(".finding svg").count() == len(found)
    assert complaints == []

    assert api.attest(repo=project.root)["verdict"] == "fail"
    assert api.verify(repo=project.root, signature_only=True)["valid"]
    (project / f".verel/screenshots/{box['screenshot']}.png").write_bytes(b"another")
    assert api.verify(repo=project.root)["flaw"] == "report-edited"


def test_faults_that_hide_are_found_and_what_is_cut_on_purpose_or_gets_going_is_none(folder):
    expected = ["#clear", "#away", "#folded"]
    folder.write({"sound.html": SOUND, "hiding.html": HIDING, "empty.html": EMPTY})
    pages = [
        {"url": str(folder / "sound.html"), "watch": 2, "expect": ["#late"]},
        {"url": str(folder / "hiding.html"), "watch": 0.1, "expect": expected},
        {"url": str(folder / "empty.html")},
    ]

    (sound, hiding, empty), _ = look_at(pages, folder.root, NARROW, lambda: None)

    assert sound.faults == []
    assert {(fault.rule, fault.message.split()[0]) for fault in hiding.faults} == {
        *(("missing-element", selector) for selector in expected),
        *(("low-contrast", selector) for selector in ("#white", "#on-gradient")),
        *(("clipped", selector) for selector in ("#one-way", "#faded-in", "#header", "#edge")),
        *(("stuck-loading", selector) for selector in ("#orders", "#bootstrap")),
        ("broken-image", "#empty"),
    }
    assert [fault.rule for fault in empty.faults] == ["blank"]


def test_old_faults_are_debt_and_an_opinion_only_warns(project):
    needs(module="openai")
    pages = 'sight.pages = [{url = "a.html", intent = "a checkout"}]\nrequire = ["sight"]'
    project.configure(verel=ONE_SIZE + pages).write({"a.html": PALE}).start_branch()
    project.write({"a.html": f"<h1>New</h1>{PALE}"})
    reply = says('{"verdict": {"matches": false, "why": "There is no Pay button."}}')

    with model_server(reply) as (url, requests):
        result = project.gate(env={"VEREL_LLM_BASE_URL": url})

    assert (result.outcome, result.issues("sight", "kind")) == (WARN, [("opinion",)])
    assert "1 old finding (sight 1)" in result.summary
    ((_, question),) = (request["messages"] for request in requests)
    assert question["content"][1]["image_url"]["url"].startswith("data:image/png;base64,iVBOR")


def test_without_the_grader_the_fixture_fails_its_test(project):
    project.configure(verel=ONE_SIZE).write({"a.html": "<body></body>"})
    result = project.write(
        {"tests/test_a.py": "def test(verel_sight): verel_sight('a.html')"}
    ).pytest()
    assert (result.status, "body shows nothing [blank]" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "it looked at no page"),
        ('sight.pages = ["absent.html"]', "there is no page absent.html"),
        ('sight = {pages = ["app.py"], browser = "absent"}', "absent is not on PATH"),
    ],
)
def test_nothing_seen_is_no_pass(project, settings, cause):
    report = project.configure(verel=settings).gate("--verel-with=sight").grader("sight")
    assert (report["status"], cause in report["summary"]) == ("errored", True)


def test_the_guard_refuses_redirects_and_subrequests(folder):
    """One of the test's two servers stands for a public one."""
    with site({"/": "secret"}) as (private, reached):
        port = private.rpartition(":")[2]
        tricks = f"""Hello <img src="{private}/"><iframe src="/away"></iframe><script>
            fetch("http://localhost:{port}/"); new WebSocket("ws://127.0.0.1:{port}/");
            new Worker(URL.createObjectURL(new Blob(['fetch("{private}/")'])));
        </script>"""
        with site({"/": tricks, "/away": private}) as (public, _):

            def look(path):
                terms, trusted = {"viewports": ["99x99"]}, [public.removeprefix("http://")]
                page = {"url": public + path}
                return look_at(
                    [page], folder.root, terms, lambda: None, public_only=True, trusted=trusted
                )

            assert look("/")[1] == [f"127.0.0.1:{port}", f"localhost:{port}"]
            with pytest.raises(ToolError, match="refused, as local or private"):
                look("/away")
            with pytest.raises(ToolError, match="answered 404"):
                look("/absent")
    assert reached == []


def test_which_addresses_are_public():
    """Nothing is sent to any of them."""
    private = ["10.0.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fe80::1%lo"]
    private += ["fd00::1", "::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "::127.0.0.1"]
    assert [*filter(is_public, [*private, "1.2.3.4", "2a00::1"])] == ["1.2.3.4", "2a00::1"]


def test_loop_heals_a_page_in_a_project_with_no_tests(folder):
    folder.write({"a.html": PALE, "pyproject.toml": f"[tool.verel]\n{ONE_SIZE}"}).start_branch()
    fix = "import sys; assert 'contrast' in sys.stdin.read(); open('a.html', 'w').write('Hi')"

    result = folder.verel("loop", "a.html", "--agent-cmd", shlex.join([sys.executable, "-c", fix]))

    assert (result.status, (folder / "a.html").read_text()) == (0, "Hi"), result.output
    assert "is no file of the project" in api.heal(folder.root, page="b.html")["error"]
