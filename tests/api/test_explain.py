import json

import pytest
from openai.types.chat import ChatCompletion

import inspector
from inspector import InspectorError, explain
from inspector.api.explain import explain_row
from inspector.storage.trace_checks import inconsistency
from inspector.tutorial.example_log import example_log

WORDS = ["One", " two", " three"]
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Count."}], "max_tokens": 3}
ROOMY = ASKED | {"max_tokens": 50}


def scores(words):
    eos = {"token": "<|im_end|>", "logprob": -3.0}
    return {
        "content": [
            {"token": it, "logprob": -0.1, "top_logprobs": [{"token": it, "logprob": -0.1}, eos]} for it in words
        ]
    }


def response(*reasons, scored=(), **more):
    message = {"role": "assistant", "content": "".join(WORDS)}
    choice = {"message": message, "logprobs": scores(scored) if scored else None, **more}
    usage = {"completion_tokens": len(scored or WORDS) * len(reasons), "prompt_tokens": 2, "total_tokens": 5}
    choices = [choice | {"index": n, "finish_reason": reason} for n, reason in enumerate(reasons)]
    return {"id": "a", "object": "chat.completion", "created": 1, "model": "m", "choices": choices, "usage": usage}


def chunks(reason):
    said = [{"delta": {"content": it}, "logprobs": scores([it])} for it in WORDS]
    last = [{"delta": {}, "finish_reason": reason}] if reason else []
    return [{"object": "chat.completion.chunk", "choices": [{"index": 0, **it}]} for it in said + last]


CUT = response("length")
LINES = [f"data: {json.dumps(it)}\n" for it in chunks("length")]
FORMS = {
    "dict": CUT,
    "text": json.dumps(CUT, indent=1),
    "utf-16": json.dumps(CUT).encode("utf-16"),
    "sdk": ChatCompletion.model_validate(CUT),
    "events": chunks("length"),
    "lines": LINES,
    "stream": "\n".join([": ping", *LINES, "data: [DONE]\n$ "]).encode(),
    "row": {"request": ASKED, "response": CUT, "error": None},
    "batch": {"custom_id": "a", "response": {"status_code": 200, "body": CUT}, "error": None},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_call_is_explained_alike(form):
    explained = explain(FORMS[form], ASKED)
    assert (explained.outcome, explained.calls[0].answer) == ("max_tokens", "One two three")
    assert [it.code for it in explained.findings] == ["cut_off"]
    assert explained.corrected_request == ASKED | explained.findings[0].fix.settings


def test_no_fix_means_no_corrected_request():
    assert explain(response("stop"), ROOMY).corrected_request is None
    assert explain(CUT, ASKED, ignore="cut_off").corrected_request is None
    assert (explain(CUT).corrected_request, explain(CUT).trace) == (None, None)


def test_the_verdict_keeps_reports_apart_from_inferences():
    assert explain(CUT).verdict == "The token limit cut the output after 3 tokens (reported as “length”)."
    assert "cannot tell" not in explain(response("stop"), ROOMY).verdict
    assert "cannot tell whether on EOS or" in explain(response("stop"), ROOMY | {"stop": "X"}).verdict
    assert explain(chunks(None)).verdict == "The provider gave no reason; we infer that the output was interrupted."
    assert "reported “weather” after 3 tokens, a reason that we do not know" in explain(response("weather")).verdict


def test_each_choice_is_explained():
    explained = explain(response("stop", "length"), ASKED)
    assert ([it.outcome for it in explained.calls], explained.output_tokens) == (["finished", "max_tokens"], 6)
    assert "Choice 1: The token limit" in explained.verdict


def test_bedrock_s_error_body_needs_no_status():
    assert explain({"message": "Too many requests."}).outcome == "error"


def test_what_is_not_json_is_refused():
    with pytest.raises(InspectorError, match="must be JSON data"):
        explain(object())
    with pytest.raises(InspectorError, match="request must be a JSON object"):
        explain(CUT, "[1]")


@pytest.mark.parametrize(
    ("given", "asked", "reason", "steps"),
    [
        (response("length", scored=WORDS), ASKED, "max_tokens", 3),
        (response("length", scored=WORDS), None, "max_tokens", 3),
        (chunks("length"), ROOMY, "max_tokens", 3),
        (response("stop", scored=WORDS), ASKED, "stop_token", 4),
        (response("stop", scored=[*WORDS, "<|im_end|>"]), None, "stop_token", 4),
        (response("stop", scored=WORDS), None, "unrecorded", 3),
        (response("stop", scored=WORDS, stop_reason=" four"), None, "stop_sequence", 4),
        (response("stop", scored=[*WORDS, " four"], stop_reason=" four"), None, "stop_sequence", 4),
        (response("content_filter", scored=WORDS), ASKED, "unrecorded", 3),
        (chunks(None), ASKED, "unrecorded", 3),
    ],
)
def test_logprobs_make_a_trace_that_ends_as_the_call_did(given, asked, reason, steps):
    trace = explain(given, asked).trace
    assert (trace.ending.reason, len(trace.steps), trace.ending.text) == (reason, steps, "One two three")
    assert (trace.steps[0].eos_rank, inconsistency(trace)) == (2, None)
    assert all(step.logprob is None for step in trace.steps if step.inferred)


def test_real_calls_keep_their_outcome_and_their_tokens(tmp_path):
    explained = [(row, explain_row(row)) for row in example_log().rows() if row.calls]
    assert all(it.outcome == row.calls[0].outcome for row, it in explained)
    scored = next(it for _, it in explained if it.trace)
    assert (scored.trace.ending.text, scored.trace.ending.tokens) == (scored.calls[0].answer, scored.output_tokens)
    assert scored.trace.steps[-1].eos_rank == 1
    scored.save(tmp_path / "it.json")
    assert inspector.open_result(tmp_path / "it.json").trace == scored.trace


def test_an_export_holds_text_as_text(tmp_path):
    explain(response("<img src=x>", scored=WORDS)).save(tmp_path / "it.html")
    assert "<img src=x>" not in (tmp_path / "it.html").read_text()
