"""Tickets from GitHub. The server is the test's own, and follows GitHub's documentation."""

import json

import pytest
from support.web_server import QuietHandler, serving

from pytest_verel.errors import SettingsError, ToolError
from pytest_verel.system.tickets import Ticket, ticket_source

PULL = {"title": "Discounts", "body": "10% off\r\n<!-- template -->"}
URL = "https://github.com/shop/cart/pull/{}"


@pytest.fixture
def github():
    heard = []

    class Handler(QuietHandler):
        def do_GET(self):
            heard.append((self.path, self.headers["Authorization"]))
            status, body = {"1": (200, PULL), "2": (404, {}), "3": (200, []), "4": (301, {})}[
                self.path[-1]
            ]
            self.send_response(status)
            self.send_header("Location", "/moved/1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with serving(Handler) as address:
        yield {"GITHUB_API_URL": address, "VEREL_GITHUB_TOKEN": "dummy"}, heard


def test_a_pull_request_is_fetched_with_the_token_which_follows_no_redirect(github, tmp_path):
    environ, heard = github

    assert (
        ticket_source(URL.format("4/files"), tmp_path, environ)().text == "# Discounts\n\n10% off\n"
    )
    assert heard == [("/repos/shop/cart/pulls/4", "Bearer dummy"), ("/moved/1", None)]

    for number, cause in {2: "answered 404", 3: "gave no title"}.items():
        with pytest.raises(ToolError, match=cause):
            ticket_source(URL.format(number), tmp_path, environ)()
    with pytest.raises(SettingsError, match="is not of the form"):
        ticket_source(URL.format(1).replace("github.com", "github.com.invalid"), tmp_path, environ)


def test_in_actions_the_event_holds_the_text(tmp_path):
    (event := tmp_path / "event.json").write_text(
        json.dumps({"pull_request": PULL | {"body": None}})
    )
    assert (
        ticket_source("pr", tmp_path, {"GITHUB_EVENT_PATH": str(event)})().text == "# Discounts\n\n"
    )
    assert ticket_source("pr", tmp_path, {})() is None


def test_a_ticket_is_the_same_however_it_is_saved_or_ticked(tmp_path):
    (tmp_path / "ticket").write_bytes("- [x]  Größe\r\n\r\n".encode("utf-16"))
    assert ticket_source("ticket", tmp_path, {})().digest == Ticket.of("- [ ] Größe").digest
    assert Ticket.of("- [ ] Grösse").digest != Ticket.of("- [ ] Größe").digest


def test_only_what_the_rendered_page_hides_is_dropped():
    text = "Escape `<!--` here.\n```\n<!-- kept -->\n```\nAnd `-->`. <!-- open"
    assert Ticket.of(f"<!-- hidden -->{text}").text == text
