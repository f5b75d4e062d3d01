"""A server on the loopback interface that speaks OpenAI's protocol. Its replies are scripted."""

import json
import threading
from contextlib import contextmanager, suppress

from support.web_server import QuietHandler, serving

SILENT, HANG_UP = "silent", "hang up"


def says(text, finish_reason="stop", **more):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice], **more})


@contextmanager
def model_server(*replies):
    """Yields the base URL, and the list of requests. The last reply is repeated."""
    requests, closing = [], threading.Event()

    class Handler(QuietHandler):
        def do_GET(self):
            self.do_POST()

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            reply = replies[min(len(requests), len(replies)) - 1]
            if reply == SILENT:
                closing.wait()
            elif reply != HANG_UP:
                self.send_response(reply[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                with suppress(OSError):
                    self.wfile.write(reply[1].encode())

    with serving(Handler) as url:
        try:
            yield f"{url}/v1", requests
        finally:
            closing.set()
