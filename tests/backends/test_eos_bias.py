import math
from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.analysis.bias_sweep import sweep_bias
from inspector.analysis.engine_settings import settings_for
from inspector.api.result_files import parse_result, result_json
from inspector.calls.requests import read_request
from inspector.trace.verdict import verdict
from inspector.ui.logs.inspect_fields import inspect_fields
from tests.helpers import generated_ids, ids_of, reference_model

BIASES = st.integers(-40, 60).map(lambda n: n / 8)
PENALTIES = [{}, {}, {"repetition_penalty": 1.3}, {"repetition_penalty": 0.8}, {"min_tokens": 4}]


@pytest.fixture(scope="module")
def reference(tiny_folder):
    return reference_model(tiny_folder)


def under(trace, eos_bias):
    return trace.with_brakes(trace.brakes_with(None, None, None, eos_bias))


def sampled_facts(step):
    return step.token_id, step.eos_rank, {n: (it.sampled, it.held_by) for n, it in step.stops.items()}


@settings(max_examples=60)
@given(st.data(), BIASES, st.just(0) | BIASES, st.sampled_from(PENALTIES), st.sampled_from([0, 3]))
def test_a_replayed_bias_equals_a_live_run_and_generate(tiny, reference, data, bias, recorded, penalties, kept):
    prompt = data.draw(st.sampled_from(["a", "ab cd.", "fé"]))
    stops = data.draw(st.lists(st.sampled_from([2, 40, 77, 130, 259, 260]), min_size=1, max_size=3, unique=True))
    options = {"max_tokens": 14, "stop_tokens": stops, "alternatives": kept, **penalties}
    trace, live = (tiny.trace(prompt, eos_bias=it, **options) for it in (recorded, bias))
    theirs = {"min_new_tokens" if name == "min_tokens" else name: value for name, value in penalties.items()}
    theirs |= {"eos_token_id": stops, "sequence_bias": {(n,): float(bias) for n in stops}}
    assert ids_of(live) == generated_ids(reference, live.prompt.ids, 14, **theirs)
    replayed = under(trace, bias)
    assert list(map(sampled_facts, replayed.steps)) == list(map(sampled_facts, live.steps[: len(replayed.steps)]))
    if replayed.ending.finish_reason or (bias >= recorded and "repetition_penalty" not in penalties):
        assert trace.replay(eos_bias=bias) == live.ending
    assert tiny.extend(trace, eos_bias=bias).ending == live.ending
    assert under(parse_result(result_json(replayed), "saved"), recorded) == trace


@settings(max_examples=40)
@given(st.data(), BIASES, BIASES, st.sampled_from([0, 0.8]), st.sampled_from([0, 0.7, -0.5]), st.sampled_from([1, 1.2]))
def test_what_a_replay_keeps_is_what_a_live_run_gives(tiny, data, bias, recorded, temperature, penalty, factor):
    stop_sets = st.lists(st.sampled_from([2, 40, 77, 130]), min_size=1, max_size=2, unique=True)
    options = {"temperature": temperature, "seed": 1, "frequency_penalty": penalty, "presence_penalty": penalty}
    options |= {"max_tokens": 12, "exponential_decay_length_penalty": (5, factor)}
    trace = tiny.trace("ab", eos_bias=recorded, stop_tokens=data.draw(stop_sets), overrun=3, **options)
    brakes = {"eos_bias": bias, "stop_tokens": data.draw(stop_sets)}
    live, replayed = tiny.trace("ab", **brakes, **options), trace.replay(**brakes)
    assert replayed == live.ending or (replayed.reason == "unrecorded" and replayed.tokens < live.ending.tokens)
    assert tiny.extend(trace, **brakes).ending == live.ending


def test_a_sampled_run_keeps_the_steps_that_min_tokens_masked(tiny):
    trace = tiny.trace("ab", temperature=1, seed=3, min_tokens=5, max_tokens=12)
    assert len(tiny.start_extension(trace, eos_bias=3).steps) == 5
    assert verdict(under(trace, 3)).endswith("step 5 may take another token: its tokens were sampled.")
    assert "cannot tell" in sweep_bias(trace).sentence


def test_a_bias_moves_neither_a_forced_step_nor_a_ban(tiny):
    trace = tiny.trace("ab", max_tokens=6)
    for branch in (tiny.branch(trace, 0, 50), tiny.branch(trace, 0, forbid_eos=True)):
        assert branch.replay(eos_bias=50).tokens == 2
        assert branch.replay(eos_bias=50) == tiny.run(branch.request.changed(eos_bias=50)).ending


@settings(max_examples=12)
@given(st.sampled_from(["a", "ab cd."]), BIASES, st.sampled_from(PENALTIES))
def test_each_row_of_the_sweep_holds_at_both_its_ends(tiny, prompt, recorded, penalties):
    options = {"max_tokens": 8, "stop_tokens": [2, 77], **penalties}
    for row in sweep_bias(tiny.trace(prompt, eos_bias=recorded, **options)).rows:
        if row.ending.finish_reason:
            assert {tiny.trace(prompt, eos_bias=it, **options).ending for it in (row.lowest, row.highest)} == {
                row.ending
            }


def test_rows_of_a_batch_count_only_their_own_output(tiny):
    prompts, options = ["a", "ab ab cd cd"], {"max_tokens": 16, "frequency_penalty": -1.5, "eos_bias": -1}
    (batch,) = tiny.forecast(prompts, temperature=0, **options).batches
    assert list(map(ids_of, batch.traces.values())) == [ids_of(tiny.trace(it, **options)) for it in prompts]


def test_a_logged_requests_penalties_reach_the_controls():
    body = {"prompt": "a", "frequency_penalty": 0.5, "options": {"presence_penalty": -1}}
    fields, remarks = inspect_fields(read_request(body))
    assert (fields["frequency_penalty"], fields["presence_penalty"], "Left out" in remarks) == (0.5, -1.0, False)


def test_the_sweep_of_hello(hello):
    swept = sweep_bias(hello)
    assert swept.sentence == "An eos_bias of +0.45 ends it at step 17, and +3.93 at step 2."
    assert (swept.rows[0].lowest, swept.rows[-1].highest) == (-100, 100)
    for row in swept.rows:
        assert hello.replay(eos_bias=row.highest).tokens == row.ending.tokens
    assert (hello.replay(eos_bias=0.44), hello.replay(eos_bias=-20).tokens) == (hello.ending, hello.ending.tokens - 1)


def test_findings_blame_the_bias_only_where_it_did_harm(instruct, hello):
    assert not any(inspector.diagnose(under(hello, bias)) for bias in (0.45, 3.93))
    (empty,) = inspector.diagnose(under(hello, 100))
    assert (empty.code, empty.fix.settings) == ("empty_answer", {"eos_bias": 0})
    assert empty.fix.outcome.startswith("ends after 24 tokens")
    held = next(it for it in inspector.diagnose(instruct.extend(hello, eos_bias=-30, max_tokens=28)) if it.step == 23)
    assert ("eos_bias -30 held it back" in held.title, held.fix.outcome[:20]) == (True, "ends after 24 tokens")


@pytest.mark.parametrize("decay", [(2, 1.3), (0, 1.05), (3, 0.7)])
def test_the_length_penalty_and_the_pasted_settings_match_generate(tiny, reference, decay):
    options = {"repetition_penalty": 1.2, "eos_bias": 1.5, "min_tokens": 3, "stop_tokens": [2, 40]}
    trace = tiny.trace("ab", max_tokens=30, exponential_decay_length_penalty=decay, **options)
    scope = {"model": reference, "inputs": {"input_ids": torch.tensor([trace.prompt.ids])}}
    exec(settings_for(trace, "transformers").code, scope)
    assert scope["output"][0].tolist() == trace.prompt.ids + ids_of(trace)
    assert decay != (2, 1.3) or ids_of(trace) != ids_of(tiny.trace("ab", max_tokens=30, **options))


def test_a_length_penalty_does_not_overflow_past_the_ending(tiny):
    trace = tiny.trace("a", exponential_decay_length_penalty=(0, 10), overrun=60, temperature=1, seed=0)
    assert math.isclose(trace.steps[-1].eos_sampled, 1)


def test_frequency_and_presence_follow_openais_formula_over_the_output(tiny, reference):
    trace = tiny.trace("ab ab", max_tokens=40, stop_tokens=[], frequency_penalty=-0.4, presence_penalty=1.1)

    def penalise(ids, scores):
        for token, uses in Counter(ids[0, len(trace.prompt.ids) :].tolist()).items():
            scores[0, token] -= uses * -0.4 + 1.1
        return scores

    expected = generated_ids(reference, trace.prompt.ids, 40, eos_token_id=None, logits_processor=[penalise])
    assert ids_of(trace) == expected != ids_of(tiny.trace("ab ab", max_tokens=40, stop_tokens=[]))
    assert settings_for(trace, "transformers").caveats == (
        "transformers has no frequency_penalty or presence_penalty.",
    )


@pytest.mark.parametrize(
    "options",
    [{"eos_bias": math.nan}, {"eos_bias": 101}, {"eos_bias": "2"}, {"exponential_decay_length_penalty": 1.1}],
)
def test_bad_values_are_refused_by_name(tiny, options):
    with pytest.raises(InspectorError, match=next(iter(options))):
        tiny.trace("a", **options)
