import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import Status
from inspector.analysis import intervals
from inspector.analysis.compare_models import Behaviour, Comparison
from inspector.trace.batch import Batch, BatchRequest
from tests.helpers import EOS, TURN_END, scripted

RUNS = [["a", "b", EOS], [EOS], ["la"] * 20, ["=x", TURN_END, "y", "z", EOS]]


@pytest.fixture
def result():
    traces = [scripted(pieces, max_tokens=20, sources={"template": (2,)}) for pieces in RUNS]
    request = BatchRequest(label="m", settings=traces[0].request, prompts=("p", "q", "r", "=1+1"))
    return Behaviour.of(Batch(request=request, traces=dict(enumerate(traces))))


def test_the_figures(result):
    assert {reason: it.value for reason, it in result.endings.items() if it.value} == {
        "stop_token": 0.75,
        "max_tokens": 0.25,
    }
    assert [it.value for it in (result.tokens, result.loops, result.empty, result.wasted)] == [7.25, 0.25, 0.25, 0.75]
    assert result.tokens.low < 7.25 < result.tokens.high


def test_wilsons_interval_has_its_published_values():
    assert intervals.share(0.5, 10)[1:] == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert intervals.share(0, 20)[1:] == pytest.approx((0, 0.1611), abs=1e-4)


def test_brakes_replay_over_the_set(result):
    assert [it.ending.tokens for it in result.replay(stop=["a"]).outcomes.values()] == [1, 1, 1, 5]
    assert result.replay(max_tokens=30).endings["unrecorded"].value == 0.25


def test_exported_cells_stay_text(result):
    last = list(csv.DictReader(io.StringIO(Comparison.of([result.batch]).csv().decode("utf-8-sig"))))[-1]
    assert (last["prompt"], last["text"], last["wasted"]) == ("'=1+1", "'=xyz", "3")


def test_one_failing_model_or_prompt_loses_nothing_else(tiny):
    missing, ran = both = inspector.compare(["./no/such/model", tiny], ["ab", "é" * 200, "cd"], max_tokens=4)
    assert "no folder" in missing.problem
    assert list(ran.outcomes) == [0, 2]
    assert "too long" in both.document()["models"][1]["rows"][1]["problem"]


def test_an_interrupted_run_keeps_its_finished_rows(tiny):
    def interrupt(activity, share):
        if "1 of 2 finished" in activity:
            raise KeyboardInterrupt

    first = tiny.trace("ab", max_tokens=1).steps[0].token_id
    comparison = inspector.compare([tiny, tiny], ["ab", "fed"], stop_tokens=[first], progress=interrupt)
    assert (comparison.status, list(comparison[0].outcomes), comparison[0].endings) == ("cancelled", [0], {})
    name = comparison[0].name
    assert comparison.summary == f"Partial result: {name} finished 1 of 2 prompts; {name} finished 0 of 2 prompts."


@given(st.lists(st.lists(st.sampled_from(RUNS), min_size=3, max_size=3), min_size=1, max_size=4), st.data())
def test_the_sentence_names_every_model_and_agrees_with_its_figures(models, data):
    batches = []
    for number, runs in enumerate(models):
        traces = [scripted(pieces, max_tokens=20) for pieces in runs[: data.draw(st.sampled_from([3, 3, 1]))]]
        request = BatchRequest(label=f"m{number}", settings=traces[0].request, prompts=("p", "q", "r"))
        status = Status.WHOLE if len(traces) == 3 else Status.CANCELLED
        batches.append(Batch(request=request, traces=dict(enumerate(traces)), status=status))
    comparison = Comparison.of(batches)
    assert comparison.summary.startswith("Partial") == any(len(batch.traces) < 3 for batch in batches)
    for model, runs in zip(comparison, models, strict=True):
        claim = re.search(rf"{model.name} (?:stopped before any limit )?on (\d) of 3", comparison.summary)
        stopped = sum(EOS in pieces for pieces in runs) if len(model.traces) == 3 else None
        assert (model.name in comparison.summary, claim and int(claim[1])) == (True, stopped)


def test_a_model_that_would_have_stopped_early_is_not_said_to_stop_at_the_end(instruct):
    answer = "The capital of France is Paris. The capital of Spain is Madrid."
    comparison = inspector.compare([instruct], "What is the capital of France?", answer=answer)
    assert comparison.summary == f"{instruct.info.name} would have stopped before its end."
