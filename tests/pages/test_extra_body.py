"""Inspect's box for a server's extra body, and what of it a link or a log may bring."""

import json

import pytest

from inspector.calls.requests import read_request
from inspector.ui.inspect import form
from inspector.ui.logs.inspect_fields import inspect_fields
from tests.fake_server import chunk, words

EFFORT = '{"reasoning_effort": "low"}'


@pytest.fixture
def served(fake):
    fake.answer([*words("a"), chunk("", finish="stop")])
    return f"m@{fake.url}"


def test_the_box_is_sent_and_only_its_harmless_fields_are_linked(visit, fake, served):
    visitor = visit(model=served).set(sampling_open=True)
    assert "Extra body (JSON)" in [box.label for box in visitor.app.text_area]
    visitor.set(extra_body='{"token": "SECRET"}')
    assert "SECRET" not in str(visitor.address)
    visitor.press("Run")
    assert (fake.last_body["token"], "SECRET" in str(visitor.address)) == ("SECRET", False)

    visitor.set(extra_body=EFFORT).press("Run")
    assert visit(query=visitor.address).trace.extra_body == json.loads(EFFORT)


@pytest.mark.parametrize(("linked", "kept"), [(EFFORT, EFFORT), ('{"api_base": "elsewhere"}', ""), ("[", "")])
def test_a_link_sends_nothing_and_brings_no_other_field(visit, fake, served, linked, kept):
    assert (visit(model=served, extra_body=linked, run=1).state.extra_body, fake.requests) == (kept, [])


def test_a_logged_request_keeps_its_format_for_a_server_and_still_runs_locally():
    body = {"messages": [{"role": "user", "content": "Hi"}], "response_format": {"type": "json_object"}, "user": "me"}
    fields, remarks = inspect_fields(read_request(body))
    fields = form.link().defaults() | fields
    assert form.request_of(fields).extra_body == {}
    assert form.request_of(fields | {"model": "m@http://localhost"}).extra_body.keys() == {"response_format"}
    assert "Only a server is sent response_format." in remarks
