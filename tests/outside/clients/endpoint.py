"""Serves a mock model over HTTP, and saves each request for whoever has to explain a failure."""

import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from clients.apis import anthropic, google, openai
from clients.apis.common import Api, Json
from clients.model import Model

APIS: dict[str, Api] = {"/messages": anthropic, "/responses": openai, ":streamGenerateContent": google}


@contextmanager
def serving(model: Model, listener: socket.socket, log: Path) -> Iterator[None]:
    """Raises at the end if the model or the script did, since the client would only retry."""
    failures: list[Exception] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers["content-length"]))
            path = self.path.partition("?")[0]
            api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
            if api is None:
                self.send_error(404)
                return
            (log / f"request-{time.time_ns()}.json").write_bytes(raw)
            if model.script.refusal:
                self.refuse(*model.script.refusal)
                return
            try:
                body = json.loads(raw)
                name = body.get("model") or path.rpartition("/")[2].partition(":")[0]
                events = "".join(map(server_sent, api.stream(body, *model.reply(api.read(body), name))))
            except Exception as failure:
                failures.append(failure)
                self.send_error(400)
                return
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(events.encode())

        def refuse(self, status: int, message: str) -> None:
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("x-should-retry", "false")
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"code": status, "message": message}}).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listener
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield
        finally:
            server.shutdown()
            if failures:
                raise failures[0]


def server_sent(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
