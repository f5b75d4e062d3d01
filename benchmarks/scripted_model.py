"""A model server on loopback for real coding agents, in Anthropic's, OpenAI's and Google's formats.

A prompt names its script, as in "[script main]". Each request gets that script's next reply.
"""

import json
import re
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    #: `namespace.name` where a tool has a namespace. Text in place of arguments is a bare patch.
    tool: str
    arguments: Mapping[str, Any] | str


#: Words end the turn. A function is called when its reply is due.
Reply = Call | str | Callable[[], Call | str]


class ScriptedModel:
    def __init__(self, scripts: Mapping[str, Sequence[Reply]]) -> None:
        self._scripts = {name: iter(replies) for name, replies in scripts.items()}
        self.requests: list[_Json] = []
        self.url = ""

    def has_read(self, text: str) -> bool:
        return any(text in json.dumps(request) for request in self.requests)

    def reply_to(self, request: _Json) -> Call | str:
        self.requests.append(request)
        messages = request.get("messages") or request.get("input") or request.get("contents") or []
        names = re.findall(r"\[script (\w+)\]", " ".join(_prompts(messages)))
        if not (names and '"tools": [{' in json.dumps(request)):  # it wants a title, or the like
            return "Done."
        reply = next(self._scripts[names[-1]], "Done.")
        return reply() if callable(reply) else reply

    @contextmanager
    def serving(self) -> Iterator[None]:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                ending = re.split("[/:]", self.path.partition("?")[0])[-1]
                if ending not in _FORMATS:
                    self.send_error(404)
                    return
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in _FORMATS[ending](model.reply_to(request), uuid.uuid4().hex):
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()


def _prompts(messages: Sequence[_Json]) -> Iterator[str]:
    for message in messages:
        if message.get("role") == "user" or message.get("type") == "agent_message":
            parts = message.get("content") or message.get("parts") or []
            for part in [{"text": parts}] if isinstance(parts, str) else parts:
                text = part.get("text") or part.get("encrypted_content") or ""
                yield "" if "notification>" in text else text


def _anthropic(reply: Call | str, key: str) -> Iterator[_Json]:
    block: _Json
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "tool_use" if isinstance(reply, Call) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(reply: Call | str, key: str) -> Iterator[_Json]:
    item: _Json = {"id": f"item_{key}", "status": "completed"}
    if isinstance(reply, str):
        text = {"type": "output_text", "text": reply, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
    else:
        namespace, _, name = reply.tool.rpartition(".")
        item |= {"call_id": f"call_{key}", "name": name}
        item |= {"namespace": namespace} if namespace else {}
        if isinstance(reply.arguments, str):
            item |= {"type": "custom_tool_call", "input": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    response = {"id": f"resp_{key}", "object": "response", "model": "scripted", "created_at": 0}
    yield {"type": "response.created", "response": response | {"output": []}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    ended = {"status": "completed", "output": [item], "usage": usage}
    yield {"type": "response.completed", "response": response | ended}


def _google(reply: Call | str, key: str) -> Iterator[_Json]:
    part: _Json = {"text": reply}
    if isinstance(reply, Call):
        part = {"functionCall": {"id": key, "name": reply.tool, "args": reply.arguments}}
    content = {"role": "model", "parts": [part]}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


_FORMATS = {"messages": _anthropic, "responses": _openai, "streamGenerateContent": _google}
