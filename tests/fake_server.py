"""An OpenAI-compatible server on loopback that says what a test tells it to."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP = "hang", "drop"


class Html(str):
    """A document that is sent as a web page."""


def scored(token, logprob=-0.1, **others):
    top = [
        {"token": it, "logprob": value, "bytes": list(it.encode())} for it, value in {token: logprob, **others}.items()
    ]
    return top[0] | {"top_logprobs": top}


def chunk(text, *entries, finish=None, **extra):
    logprobs = {"content": list(entries)} if entries else None
    return {
        "choices": [{"index": 0, "delta": {"content": text}, "logprobs": logprobs, "finish_reason": finish} | extra]
    }


def words(*pieces):
    return [chunk(piece, scored(piece, other=-3.0)) for piece in pieces]


def usage(tokens):
    return {"choices": [], "usage": {"completion_tokens": tokens}}


class FakeServer(ThreadingHTTPServer):
    """`routes` maps a path to a document, a list of events, a (status, document) pair, or a function of the body.

    `HANG`, as a route or as an event, says nothing more until the client hangs up. `DROP` hangs up itself.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {"/v1/models": {"data": [{"id": "m", "owned_by": "someone"}]}}
        self.requests = []
        self.hanging, self.hung_up = threading.Semaphore(0), threading.Semaphore(0)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client may hang up at any point."""

    def answer(self, events):
        self.routes["/v1/chat/completions"] = self.routes["/v1/completions"] = events

    @property
    def last_body(self):
        return self.requests[-1][2]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.requests.append((self.path, dict(self.headers), body))
        answer = self.server.routes.get(self.path, (404, {"error": {"message": "no such route"}}))
        answer = answer(body) if callable(answer) else answer
        if answer == HANG:
            self._hang()
        elif answer == DROP:
            self.close_connection = True
        elif isinstance(answer, list):
            self._stream(answer)
        else:
            self._send(answer)

    do_GET = do_POST

    def _hang(self):
        self.close_connection = True
        self.server.hanging.release()
        with suppress(ConnectionError):
            self.rfile.read()
        self.server.hung_up.release()

    def _send(self, answer):
        status, document = answer if isinstance(answer, tuple) else (200, answer)
        is_page = isinstance(document, Html)
        content = (document if is_page else json.dumps(document)).encode()
        kind = "text/html" if is_page else "application/json"
        self.send_response(status)
        headers = {"Content-Type": kind, "Content-Length": len(content), "retry-after-ms": 1}
        for name, value in (headers | {"Location": self.server.url + "/elsewhere"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.close_connection = True
        for event in events:
            if event == HANG:
                self._hang()
            if event in (HANG, DROP):
                return
            line = f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
