import json

from tests.logs.rows import cut, row

UPLOAD = ("calls.jsonl", "\n".join(map(json.dumps, [row(prompt="secret plan", team="a"), cut(team="b")])).encode())


def test_the_page_opens_on_a_real_log(visit):
    visitor = visit("logs")
    assert "Showing an example" in visitor.text
    assert "cut by max_tokens" in visitor.text


def test_an_upload_stays_with_its_visitor_and_out_of_the_link(visit):
    visitor = visit("logs").set(log_file=UPLOAD, log_by="team", log_stop="quiet")
    assert "1 of 2 calls (50.0%) did not finish" in visitor.text
    assert "Stopping at “quiet” would have ended 2 calls earlier" in visitor.text
    assert visitor.address == {}
    assert "calls.jsonl" not in visit("logs").text


def test_a_line_is_explained(visit):
    visitor = visit("logs").set(log_file=UPLOAD).set(log_tabs="Calls", log_line=2)
    assert "max_tokens cut the answer short." in visitor.text


def test_a_file_with_no_calls_gets_a_message(visit):
    assert "No call could be read" in visit("logs").set(log_file=("x.jsonl", b'{"a": 1}')).text
