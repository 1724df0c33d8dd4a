import pytest

import inspector
from inspector import InspectorError
from tests.backends.test_servers import STOP, pose_as, traced
from tests.fake_server import words


def test_a_hosted_api_is_sent_the_penalties_and_refuses_the_rest(fake):
    traced(fake, [*words("a b"), STOP], frequency_penalty=0.5)
    assert (fake.last_body["frequency_penalty"], "presence_penalty" in fake.last_body) == (0.5, False)
    with pytest.raises(InspectorError, match="eos_bias cannot be sent"):
        traced(fake, [STOP], eos_bias=1)
    with pytest.raises(InspectorError, match="has no length_penalty_factor"):
        traced(fake, [STOP], exponential_decay_length_penalty=(0, 1.1))


def test_vllm_is_sent_the_bias_for_each_stop_token(fake):
    pose_as(fake, "vllm")
    fake.answer([*words("a b"), STOP])
    inspector.load("m", server=fake.url).trace("Hi", eos_bias=-2, stop_tokens=[0, 2], max_tokens=1)
    assert fake.last_body["logit_bias"] == {"0": -2, "2": -2}
