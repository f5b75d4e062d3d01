"""Servers on the loopback interface, and pages for the real Chromium."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.projects import needs


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(handler):
    """Yields its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def needs_browser():
    needs(program="chromium")
    needs(module="axe_playwright_python")


@contextmanager
def site(pages):
    """Yields its URL, and the paths that were asked for. A page that is a URL is a redirect."""
    asked = []

    class Handler(QuietHandler):
        def do_GET(self):
            asked.append(self.path)
            page = pages.get(self.path, "")
            self.send_response(302 if page.startswith("http") else 200 if page else 404)
            self.send_header("Location", page.partition("\n")[0] * page.startswith("http"))
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write((page or "Not found").encode())

    with serving(Handler) as url:
        yield url, asked
