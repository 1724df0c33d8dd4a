"""Servers that are silent, busy or something else, and requests that are cancelled."""

import pytest

import inspector
from inspector import InspectorError
from inspector.backends.server.concurrency import DEFAULT_CONCURRENCY as MOST_REQUESTS
from inspector.common.progress import Cancelled, cancellable
from tests.fake_server import HANG, Html, chunk, words

ANSWER = [*words("a"), chunk("", finish="stop")]
CHAT = "/v1/chat/completions"
LOADING = (503, {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}})
PAGE = Html("<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Welcome</body></html>")
PATIENCE = 30


def sent(fake, path):
    return [it for it, _, _ in fake.requests].count(path)


def pose_as_llama_cpp(fake):
    fake.routes |= {
        "/v1/models": {"data": [{"id": "m", "owned_by": "llamacpp"}]},
        "/props?model=m": {"default_generation_settings": {"n_ctx": 64}},
        "/tokenize": {"tokens": [7, 8]},
        "/apply-template": {"prompt": "Question"},
    }


def cancel_once_hanging(fake, requests=1):
    hanging = []

    def progress(*_):
        if fake.hanging.acquire(blocking=False):
            hanging.append(True)
        if len(hanging) == requests:
            raise Cancelled

    return progress


@pytest.mark.parametrize("path", ["/v1/models", CHAT])
def test_silence_is_waited_for_once(fake, monkeypatch, path):
    monkeypatch.setenv("STOP_INSPECTOR_TIMEOUT", "1")
    fake.routes[path] = HANG
    with pytest.raises(InspectorError, match="timed out"):
        inspector.load("m", server=fake.url).trace("Hi")
    assert sent(fake, path) == 1


def test_silence_is_not_taken_for_a_template_that_refuses(fake, monkeypatch):
    monkeypatch.setenv("STOP_INSPECTOR_TIMEOUT", "1")
    pose_as_llama_cpp(fake)
    fake.routes["/apply-template"] = lambda body: HANG if body["messages"][1:] else {"prompt": "Question"}
    with pytest.raises(InspectorError, match="timed out"):
        inspector.load(fake.url)
    assert sent(fake, "/apply-template") == 2
    fake.routes["/apply-template"] = lambda body: (500, {}) if body["messages"][1:] else {"prompt": "Question"}
    assert inspector.load(fake.url).info.server_kind == "llama.cpp"


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_server_is_tried_twice_more(fake, status):
    model = inspector.load(fake.url)
    fake.answer(lambda body: ANSWER if sent(fake, CHAT) == 3 else (status, {}))
    assert model.trace("Hi").ending.text == "a"
    with pytest.raises(InspectorError, match=str(status)):
        model.trace("Hi")
    assert sent(fake, CHAT) == 6


@pytest.mark.parametrize("silence", [HANG, [*words("a"), HANG]], ids=["before headers", "in the stream"])
def test_cancel_closes_every_request_and_frees_its_slot(fake, silence):
    model = inspector.load(fake.url)
    fake.answer(silence)
    rows = [model.start("Hi") for _ in range(MOST_REQUESTS + 2)]
    progress = cancel_once_hanging(fake, MOST_REQUESTS)
    with pytest.raises(Cancelled):
        for _ in model.backend.generate(rows):
            progress()
    assert all(fake.hung_up.acquire(timeout=PATIENCE) for _ in range(MOST_REQUESTS))
    fake.answer(ANSWER)
    assert (model.trace("Hi").ending.text, sent(fake, CHAT)) == ("a", MOST_REQUESTS + 1)


def test_cancel_while_loading(fake):
    fake.routes["/v1/models"] = HANG
    with pytest.raises(Cancelled):
        inspector.load(fake.url, progress=cancel_once_hanging(fake))
    assert fake.hung_up.acquire(timeout=PATIENCE) and len(fake.requests) == 1


def test_cancel_while_asking_for_the_verdict(fake):
    model = inspector.load(fake.url)
    fake.answer(ANSWER)
    trace = model.trace("Hi")
    fake.answer(HANG)
    with pytest.raises(Cancelled), cancellable(cancel_once_hanging(fake)):
        model.ask_server(trace)
    assert fake.hung_up.acquire(timeout=PATIENCE) and sent(fake, CHAT) == 2


@pytest.mark.parametrize("name", ["", "m"])
@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        ("/v1/models", LOADING, r"unavailable \(503\).*Loading model"),
        ("/props?model=m", LOADING, r"unavailable \(503\).*Loading model"),
        ("/apply-template", LOADING, r"unavailable \(503\).*Loading model"),
        ("/v1/models", (502, PAGE), r"unavailable \(502\).*an HTML page titled .Sign in"),
        ("/v1/models", PAGE, "sent an HTML page titled .Sign in"),
    ],
)
def test_a_server_that_is_not_ready_is_not_taken_for_another_kind(fake, name, path, answer, cause):
    pose_as_llama_cpp(fake)
    fake.routes[path] = answer
    with pytest.raises(InspectorError, match=cause):
        inspector.load(f"{name}@{fake.url}" if name else fake.url)


def test_a_named_model_needs_no_list(fake):
    fake.routes["/v1/models"] = (404, PAGE)
    with pytest.raises(InspectorError, match=r"\(404\): it sent an HTML page"):
        inspector.load(fake.url)
    model = inspector.load("m", server=fake.url)
    fake.answer(ANSWER)
    assert model.trace("Hi").ending.text == "a"
    fake.answer(PAGE)
    with pytest.raises(InspectorError, match="sent an HTML page"):
        model.trace("Hi")
