"""What a real Ollama cannot be made to do on demand, with a stand-in."""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest

import inspector
from inspector import InspectorError
from inspector.api.result_files import save_result
from inspector.calls.providers.ollama import read_event
from inspector.trace.verdict import verdict

HANG = object()
DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 3}


def said(text, field="content"):
    return {"message": {field: text}, "done": False, "logprobs": [{"token": text, "logprob": -0.5}]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        cards = [{"id": "m:latest", "owned_by": "library"}]
        self.answer([{"/v1/models": {"data": cards}, "/api/version": {"version": "0.24.0"}}[self.path]])

    def do_POST(self):
        self.server.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer([{"parameters": 'stop       "END\\n"'}] if self.path == "/api/show" else self.server.chunks)

    def answer(self, chunks):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        for chunk in chunks:
            if chunk is HANG:
                self.rfile.read(1)  # until the client hangs up
                self.server.hung_up.set()
            else:
                self.wfile.write(json.dumps(chunk, ensure_ascii=False).encode() + b"\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.name, server.hung_up = f"m@http://127.0.0.1:{server.server_port}", threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ([{"error": "runner died"}], "failed in mid-answer: runner died"),
        ([], "dropped the stream"),
        ([HANG], "timed out"),
    ],
)
def test_a_failure_keeps_what_arrived(server, monkeypatch, last, message):
    if HANG in last:
        monkeypatch.setenv("STOP_INSPECTOR_TIMEOUT", "2")
    server.chunks = [said("a\x85"), said("b"), *last]
    with pytest.raises(InspectorError, match=message) as raised:
        inspector.load(server.name).trace("Hi")
    assert raised.value.partial.ending.text == "a\x85b"


def test_cancelling_hangs_up_and_keeps_what_arrived(server):
    def cancel(*_):
        if recording.steps:
            raise KeyboardInterrupt

    server.chunks, model = [said("a"), HANG], inspector.load(server.name)
    recording = model.start("Hi")
    with pytest.raises(KeyboardInterrupt):
        model.finish(recording, cancel)
    assert server.hung_up.wait(30)
    assert recording.trace().ending.text == "a"


def test_ollama_giving_up_on_a_repeated_token_is_explained(server):
    server.chunks = [said("a")] * 31
    assert "more than 30 times in a row" in verdict(inspector.load(server.name).trace("Hi"))


def test_the_modelfiles_stop_survives_saving(server, tmp_path):
    server.chunks = [said("a"), said("END"), said("\n"), said("b"), DONE]
    trace = inspector.load(server.name).trace("Hi")
    assert server.body["options"]["stop"] == []
    save_result(trace, tmp_path / "trace.json")
    opened = inspector.open_trace(tmp_path / "trace.json")
    assert (opened.ending.text, opened.ending.matched) == ("a", "END\n")
    assert "stop" not in json.loads(inspector.settings_for(opened, "ollama").code)["options"]
    assert "stop=['END\\n']" in inspector.settings_for(opened, "vllm").code


def test_thinking_tools_and_the_extra_body_pass_through(server):
    call = {"function": {"name": "f", "arguments": {"x": 1}}}
    server.chunks = [
        said("Hm", "thinking"),
        {"message": {"tool_calls": [call]}, "done": False},
        DONE | {"eval_count": 3},
    ]
    tools = [{"type": "function", "function": {"name": "f"}}]
    earlier = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": '{"x": 1}'}}]}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        earlier,
        {"role": "tool", "content": "2"},
    ]
    extra = {"keep_alive": 0, "options": {"num_ctx": 99}, "response_format": {"type": "json_object"}}
    trace = inspector.load(server.name).trace(messages, tools=tools, reasoning_effort="high", extra_body=extra)
    assert (trace.turn.reasoning, trace.turn.tool_calls[0].name, trace.ending.finish_reason) == (
        "Hm",
        "f",
        "tool_calls",
    )
    body = server.body
    assert (body["tools"], body["think"], body["format"], body["keep_alive"]) == (tools, "high", "json", 0)
    assert (body["messages"][0]["content"], body["messages"][1]["tool_calls"]) == ("Hi", [call])
    assert body["options"].items() >= {"num_ctx": 99, "top_k": 0, "top_p": 1, "repeat_penalty": 1}.items()


@pytest.mark.parametrize(
    "extra", [{"options": {"temperature": 1}}, {"options": 3}, {"options": {"stop": [""]}}, {"num_ctx": 9}, {"raw": 0}]
)
def test_an_extra_body_that_would_make_the_trace_untrue_is_refused(server, extra):
    with pytest.raises(InspectorError, match=r"extra body|cannot be empty"):
        inspector.load(server.name).trace("Hi", extra_body=extra)


def test_split_characters_get_their_bytes_back():
    def as_go_writes(piece):  # each stray byte becomes U+FFFD
        return "".join("\ufffd" if "\udc80" <= it <= "\udcff" else it for it in piece.decode(errors="surrogateescape"))

    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("a é您！🙂.", k=rng.randint(2, 6)))
        data = text.encode()
        edges = sorted({0, len(data), *rng.choices(range(len(data)), k=4)})
        pieces = [data[start:end] for start, end in pairwise(edges)]
        chunk = {"response": text, "done": False, "logprobs": [{"token": as_go_writes(it)} for it in pieces]}
        assert [entry.data for entry in read_event(chunk).entries] == pieces
