from inspector.findings.trace import limit_rules
from tests.helpers import GPT2


def offers(page, words):
    return [label for label in page.buttons if label.startswith(words)]


def test_the_base_model_example_is_cured_by_a_newline(visit):
    page = visit().press("A base model answers")
    assert offers(page, "Add the stop") == ["Add the stop sequence ` “\\n” `: ` ends after 3 tokens, at 4 `"]
    assert not offers(page, "Continue")
    assert page.press("Add the stop sequence").trace.ending.text == " 4"
    assert "Nothing looks wrong" in page.text


def test_a_fix_that_needs_the_model_is_run_and_judged(visit):
    page = visit(model=GPT2, prompt="The capital of India is", max_tokens=48).press("Run")
    assert "(Run with repetition_penalty 1.3) cured it" in page.press("Run with repetition_penalty").text
    assert "cured it" not in page.press("Run").text


def test_a_fix_that_failed_is_not_offered_again(visit, monkeypatch):
    monkeypatch.setattr(limit_rules, "_LOOP_PENALTY", 1.001)
    page = visit(model=GPT2, prompt="The capital of India is", max_tokens=48).press("Run")
    assert "did not cure it" in page.press("Run with repetition_penalty").text
    page.set(repetition_penalty=1.0).press("Run")
    assert ("stuck in a loop" in page.text, offers(page, "Run with")) == (True, [])


def test_running_on_finds_the_limit_that_is_enough(visit, instruct):
    page = visit(max_tokens=3).press("Run").press("Continue for up to")
    assert "ends by itself, after 24 tokens" in page.text
    assert page.press("Set max_tokens to 24: ` ends after 24 tokens").trace.ending.reason == "stop_token"


def test_removing_a_stop_sequence_runs_on_when_the_trace_is_too_short(visit, instruct):
    page = visit(stop="Hello").press("Run")
    assert offers(page, "Remove this") == ["Remove this stop sequence"]
    assert "cured it. The output ends after 24 tokens" in page.press("Remove this").text
