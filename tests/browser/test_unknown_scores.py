from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.browser.driving import open_trace

pytestmark = pytest.mark.slow


def as_a_server_gives(step):
    return replace(step, top=tuple(replace(it, score=None) for it in step.top))


def without_logprobs(step):
    return replace(step, top=(), logprob=None, stops={})


@pytest.mark.parametrize(
    ("recorded", "columns", "says"),
    [
        (lambda step: step, ["rank", "token", "score", "prob.", ""], "from character"),
        (as_a_server_gives, ["rank", "token", "prob.", ""], "Raw scores need a local model"),
        (without_logprobs, [], "a server that returns logprobs"),
    ],
    ids=["local", "logprobs", "text only"],
)
def test_a_column_of_unknown_scores_is_left_out(page, dashboard, hello, tmp_path, recorded, columns, says):
    replace(hello, steps=tuple(map(recorded, hello.steps))).save(tmp_path / "trace.json")
    page.goto(dashboard)
    open_trace(page, tmp_path / "trace.json")
    expect(page.locator(".si-panel")).to_contain_text(says)
    expect(page.locator(".si-panel th")).to_have_text(columns)
