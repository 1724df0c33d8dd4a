import pytest

from inspector import InspectorError, diagnose, verdict
from tests.helpers import generated_ids, ids_of, reference_model


def test_a_branch_goes_on_from_the_cached_prefix_as_generate_would(tiny, tiny_folder, forward_passes):
    trace = tiny.trace("abcd", max_tokens=30, stop_tokens=[])
    other = trace.steps[20].top[3]
    forward_passes.clear()
    branch = tiny.branch(trace, step=20, token_id=other.token_id)
    assert forward_passes[0] == 1
    start = [*ids_of(trace)[:20], other.token_id]
    rest = generated_ids(reference_model(tiny_folder), trace.prompt.ids + start, 9, eos_token_id=None)
    assert ids_of(branch) == start + rest
    assert [n for n, step in enumerate(branch.steps) if step.forced] == [20]
    assert branch.steps[20].logprob == pytest.approx(other.logprob, abs=1e-4)


def test_forcing_the_token_that_came_changes_nothing_even_when_sampling(tiny):
    trace = tiny.trace("ab", max_tokens=30, temperature=1, seed=2)
    for step in (0, 7, 29):
        assert ids_of(tiny.branch(trace, step, trace.steps[step].token_id)) == ids_of(trace)


def test_forcing_and_forbidding_eos(instruct, hello):
    forced = instruct.branch(hello, 2, "<|im_end|>")
    assert verdict(forced) == "The forced stop token <|im_end|> ended the output after 3 tokens."
    assert forced.ending.text == "Hello!"

    longer = instruct.branch(hello, 23, forbid_eos=True)
    assert (longer.steps[23].text, longer.steps[23].eos_rank, longer.steps[23].eos_sampled) == (" Do", 1, 0)
    assert (longer.ending.reason, diagnose(longer)) == ("stop_token", [])
    unknown = longer.replay(stop_tokens=[0])
    assert (unknown.reason, unknown.tokens, "ban at step 23" in unknown.note) == ("unrecorded", 23, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"step": 99, "token_id": 1}, "step must be a whole number from 0 to 35"),
        ({"step": 1, "token_id": 10**6}, "id must be"),
        ({"step": 1}, "either a token_id"),
        ({"step": 1, "token_id": 1, "forbid_eos": True}, "not both"),
    ],
)
def test_bad_branches_are_named(instruct, hello, arguments, cause):
    with pytest.raises(InspectorError, match=cause):
        instruct.branch(hello, **arguments)
