import json

import pytest

import inspector
from inspector.analysis.bias_sweep import sweep_bias
from inspector.analysis.engine_settings import settings_for
from tests.engines.llama_server import complete
from tests.helpers import ids_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(llama_server):
    return inspector.load("anything", server=llama_server)


def test_a_bias_sent_as_logit_bias_equals_its_replay(served, hello):
    plain, pushed = served.trace("Say hello."), served.trace("Say hello.", eos_bias=0.5)
    assert pushed.ending == plain.replay(eos_bias=0.5) == hello.replay(eos_bias=0.5) != hello.ending
    assert pushed.steps[17].logprob == pytest.approx(hello.steps[17].eos_logprob, abs=0.01)
    assert sweep_bias(plain).sentence.startswith("An eos_bias of +0.45 ends it at step 17")
    assert plain.replay(eos_bias=100).reason == "unrecorded"  # at step 0, EOS is below the scores that it lists
    assert served.extend(pushed, eos_bias=0).ending == hello.ending
    assert ids_of(served.extend(plain, eos_bias=-30, max_tokens=26))[23] not in plain.stop_ids


@pytest.mark.parametrize("options", [{"eos_bias": 4}, {"frequency_penalty": 1.5}, {"presence_penalty": 2}])
def test_the_pasted_settings_give_the_same_answer(served, llama_server, options):
    trace = served.trace("Say hello, hello, hello.", max_tokens=24, **options)
    body = json.loads(settings_for(trace, "llama.cpp").code)
    assert complete(llama_server, prompt=trace.prompt.ids, **body)["content"] == trace.ending.text
    assert trace.ending.text != served.trace("Say hello, hello, hello.", max_tokens=24).ending.text


def test_its_penalties_count_the_prompt_and_it_has_no_length_penalty(served, instruct):
    options = {"chat": False, "max_tokens": 1, "frequency_penalty": 2}
    theirs, ours = (model.trace("red, red, red, red, red,", **options) for model in (served, instruct))
    assert ours.ending.text == " red" != theirs.ending.text
    with pytest.raises(inspector.InspectorError, match="has no length_penalty"):
        served.trace("Say hello.", exponential_decay_length_penalty=(4, 1.1))
