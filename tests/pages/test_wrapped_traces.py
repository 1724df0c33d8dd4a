"""Traces that were made in a program, opened on the Inspect page."""

from transformers import AutoTokenizer

import inspector
from tests.helpers import reference_model

IDS = [260, 261, 260, 261]


def test_run_sends_the_same_token_ids(visit, tiny):
    trace = tiny.trace(IDS, max_tokens=4)
    page = visit(saved=inspector.SavedRuns().save(trace, "ids"))
    assert "Press Run to apply" not in page.text
    assert page.press("Run").trace.prompt.ids == IDS
    assert visit(query=page.address).trace.prompt.ids == IDS
    assert "Token ids are a whole prompt" in page.set(prompt="ab").press("Run").text


def test_a_wrapped_models_trace_opens_and_loads_nothing(visit, tiny_folder):
    model = inspector.wrap(reference_model(tiny_folder), AutoTokenizer.from_pretrained(tiny_folder))
    page = visit(saved=inspector.SavedRuns().save(model.trace("ab", max_tokens=4), "wrapped"))
    assert "(in memory)" in page.text
    assert "cannot be loaded by name" in page.set(max_tokens=9).press("Continue").text
    assert len(page.trace.steps) == 4
