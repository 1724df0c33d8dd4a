"""Prompts of token ids, and traces made from the output of generate()."""

import pytest
import torch
from transformers import AutoTokenizer, BatchEncoding

import inspector
from inspector import InspectorError, Reason
from inspector.ui.inspect import form
from tests.helpers import ids_of, reference_model, save_tiny_model

IDS = [260, 261, 260, 261]  # no BOS, and not how the tokenizer would split their text
MASKED = BatchEncoding({"input_ids": torch.tensor([[0, *IDS]]), "attention_mask": torch.tensor([[0, 1, 1, 1, 1]])})
BATCH = {"input_ids": torch.tensor([[0, 0, 1, 270], [1, 262, 271, 263]])}
BATCH["attention_mask"] = (BATCH["input_ids"] != 0).long()


@pytest.fixture(scope="module")
def network(tiny_folder):
    return reference_model(tiny_folder)


@pytest.mark.parametrize("given", [IDS, torch.tensor(IDS), torch.tensor([IDS]), MASKED])
def test_ids_are_used_as_given(tiny, given, tmp_path):
    tiny.trace(given, max_tokens=4).save(tmp_path / "trace.json")
    trace = inspector.open_trace(tmp_path / "trace.json")
    assert trace.prompt.ids == IDS
    assert tiny.run(trace.request) == trace
    assert [it.prompt for it in tiny.forecast(given, samples=2, max_tokens=2).traces] == [trace.prompt] * 2


def test_the_inspect_form_keeps_the_ids(tiny):
    trace = tiny.trace(IDS, max_tokens=4)
    request = form.request_of(form.link().defaults() | form.fields_of(trace.request))
    assert not trace.departures(request)
    assert tiny.run(request).prompt.ids == IDS


@pytest.mark.parametrize("given", [[1, -1], [1, 2.5], [1, 10**30], torch.tensor([]), BATCH, [1] * 200])
def test_bad_ids_are_refused(tiny, given):
    with pytest.raises(InspectorError):
        tiny.trace(given)


@pytest.mark.parametrize("pad", [0, None])
def test_a_padded_batch_gives_what_each_prompt_gives_alone(tiny, network, pad):
    eos = ids_of(tiny.trace([1, 270], max_tokens=3))[-1]
    settings = {"max_new_tokens": 8, "eos_token_id": eos, "pad_token_id": eos if pad is None else pad}
    output = network.generate(**BATCH, **settings, return_dict_in_generate=True)
    traces = tiny.from_generate(output, BATCH, **settings)
    assert [it.ending.reason for it in traces] == [Reason.STOP_TOKEN, Reason.MAX_TOKENS]
    for trace in traces:
        alone = tiny.run(trace.request)
        assert (alone.ending, trace.edits) == (trace.ending, ())
        assert [it.logprob for it in trace.steps] == pytest.approx([it.logprob for it in alone.steps], abs=1e-4)


@pytest.mark.parametrize("pad", [0, 2])
def test_an_ending_that_the_settings_do_not_explain_is_unknown(tiny, network, pad):
    def first_row_only(ids, scores, **_):
        return torch.tensor([ids.shape[1] >= 7, False])

    output = network.generate(**BATCH, max_new_tokens=8, pad_token_id=pad, stopping_criteria=[first_row_only])
    traces = tiny.from_generate(output, BATCH, pad_token_id=pad)
    assert [(it.ending.reason, it.ending.tokens) for it in traces] == [(Reason.UNRECORDED, 3), (Reason.UNRECORDED, 8)]
    assert "not known" in inspector.verdict(traces[0])
    for wrong in ({"max_new_tokens": 4}, {"eos_token_id": int(output[1, 5])}):
        with pytest.raises(InspectorError, match="Give the max_new_tokens"):
            tiny.from_generate(output, BATCH, **wrong)


def test_several_samples_of_an_encoder_decoder(tmp_path):
    network = reference_model(save_tiny_model(tmp_path, "t5", decoder_start_token_id=0, num_decoder_layers=2))
    settings = {"max_new_tokens": 4, "do_sample": True, "num_return_sequences": 2}
    output = network.generate(**BATCH, **settings)
    traces = inspector.wrap(network, AutoTokenizer.from_pretrained(tmp_path)).from_generate(output, BATCH, **settings)
    assert [len(it.prompt.ids) for it in traces] == [2, 2, 4, 4]
    assert [ids_of(it) for it in traces] == output[:, 1:].tolist()
    assert traces[0].sampling.top_k == 50


def test_stop_strings_end_it_where_generate_did(instruct):
    tokenizer, name = instruct.backend.vocabulary.tokenizer, instruct.info.name
    inputs = tokenizer("One, two, three,", return_tensors="pt")
    settings = {"max_new_tokens": 9, "stop_strings": ["five"], "tokenizer": tokenizer}
    (trace,) = instruct.from_generate(reference_model(name).generate(**inputs, **settings), inputs, **settings)
    assert (trace.ending.matched, trace.ending.text) == ("five", " four, ")


def test_a_server_that_takes_only_text_says_so(fake):
    with pytest.raises(InspectorError, match="token ids"):
        inspector.load("m", server=fake.url).trace(IDS)
