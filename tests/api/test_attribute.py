import json
from dataclasses import replace

import pytest
import torch
from transformers import AutoTokenizer

import inspector
from inspector.cli.why_report import print_attribution
from inspector.common.errors import InspectorError
from inspector.common.progress import Cancelled
from tests.backends.id_server import IdServer, save_chat_model
from tests.helpers import INSTRUCT, ids_of, reference_model, save_tiny_model

RAW = "Ab cd. Ef ab.\nFade. Bead."
WITHOUT = {
    "Ab cd. Ef ab.": "Fade. Bead.",
    "Ab cd.": "Ef ab.\nFade. Bead.",
    "Ef ab.": "Ab cd.\nFade. Bead.",
    "Fade. Bead.": "Ab cd. Ef ab.",
    "Fade.": "Ab cd. Ef ab.\nBead.",
    "Bead.": "Ab cd. Ef ab.\nFade.",
}


def chat(**contents):
    return [{"role": role.rstrip("_"), "content": content} for role, content in contents.items()]


@pytest.fixture(scope="module")
def chat_folder(tmp_path_factory):
    return save_chat_model(tmp_path_factory.mktemp("chat"))


@torch.no_grad()
def plain_pass(reference, prompt_ids, trace):
    output = ids_of(trace)
    if reference.config.is_encoder_decoder:
        fed = [reference.generation_config.decoder_start_token_id, *output[:-1]]
        logits = reference(torch.tensor([prompt_ids]), decoder_input_ids=torch.tensor([fed])).logits
    else:
        logits = reference(torch.tensor([prompt_ids + output[:-1]])).logits
    return logits[0, -len(output) :].softmax(-1)[:, list(trace.stop_ids)].sum(-1).tolist()


def assert_equals_plain_passes(model, folder):
    reference, tokenizer = reference_model(folder), AutoTokenizer.from_pretrained(folder)
    trace = model.trace(RAW, max_tokens=6, stop_tokens=[2, 7])
    why = model.attribute(trace)
    assert [part.text for part in why.parts] == list(WITHOUT)
    for measured, prompt in zip([why, *why.parts], [RAW, *WITHOUT.values()], strict=True):
        expected = plain_pass(reference, tokenizer(prompt)["input_ids"], trace)
        assert measured.probabilities == pytest.approx(expected, rel=1e-3)
        assert measured.probability == measured.probabilities[why.step]
    assert why.is_whole


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("llama", {}),
        ("gpt2", {}),
        ("mistral", {"num_key_value_heads": 2, "sliding_window": 8}),
        ("mistral", {"num_key_value_heads": 2, "sliding_window": 64}),
        ("mamba", {}),
        ("t5", {"decoder_start_token_id": 0, "d_kv": 16, "d_ff": 64, "num_decoder_layers": 2}),
    ],
)
def test_tiny_models_equal_plain_passes(tmp_path, model_type, settings):
    folder = save_tiny_model(tmp_path, model_type, **settings)
    assert_equals_plain_passes(inspector.load(folder, device="cpu"), folder)


def test_without_speedups_too(tiny_folder):
    assert_equals_plain_passes(inspector.load(tiny_folder, device="cpu", speedups=False), tiny_folder)


def test_a_wrapped_model_is_measured_without_dropout_and_left_training(tmp_path):
    folder = save_tiny_model(tmp_path, attention_dropout=0.5)
    network = reference_model(folder).train()
    assert_equals_plain_passes(inspector.wrap(network, AutoTokenizer.from_pretrained(folder)), folder)
    assert network.training


def test_a_real_chat_equals_plain_passes_and_a_default_system_prompt_gets_no_figure(instruct, capsys):
    question = "What is the capital of France?"
    trace = instruct.trace(chat(system="Be brief.", user=f"{question} Explain in detail."), max_tokens=12)
    why = instruct.attribute(trace)
    system, *others = why.parts
    assert (system.probability, system.probabilities) == (None, ())
    assert "default system prompt" in system.note
    edited = [
        chat(system="", user=f"{question} Explain in detail."),
        chat(system="Be brief."),
        chat(system="Be brief.", user="Explain in detail."),
        chat(system="Be brief.", user=question),
    ]
    reference, tokenizer = reference_model(INSTRUCT), AutoTokenizer.from_pretrained(INSTRUCT)
    for part, messages in zip(others, edited, strict=True):
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert part.probabilities == pytest.approx(plain_pass(reference, ids, trace), rel=1e-3)
        assert list(why.prompt_without(part)) == messages
    assert why.probability == pytest.approx(max(step.eos_probability for step in trace.steps), rel=1e-3)
    assert why.sentence.startswith("Without “Explain in detail.”, EOS here would be 8")
    assert json.loads(json.dumps(why.document(), allow_nan=False))["parts"][-1]["text"] == "Explain in detail."
    print_attribution(why)
    assert why.sentence in capsys.readouterr().out


def test_a_prompt_of_one_sentence_has_nothing_to_leave_out(instruct, hello):
    why = instruct.attribute(hello)
    assert why.step == hello.ending.tokens - 1
    assert [part.probability for part in why.parts] == [None]
    assert why.sentence == "No part of this prompt can be left out."


def test_what_the_template_needs_gets_no_figure_and_a_plain_system_message_gets_one(load, chat_folder):
    template = (
        "{% if messages[-1].role != 'user' %}{{ raise_exception('Ask something') }}{% endif %}"
        "{% for it in messages %}{{ it.role }} {{ it.content }}{% endfor %}"
    )
    model = load(chat_folder)
    trace = model.trace(chat(system="Hi.", user="Go. On."), template_args={"chat_template": template}, max_tokens=3)
    parts = model.attribute(trace).parts
    assert [(it.text, it.probability is None) for it in parts] == [
        *(("Hi.", False), ("Go. On.", True), ("Go.", False), ("On.", False))
    ]
    assert "Ask something" in parts[1].note


def test_an_edited_prompt_is_read_only_from_where_it_differs(tiny, forward_passes):
    trace = tiny.trace(RAW, max_tokens=2)
    forward_passes.clear()
    tiny.attribute(trace)
    assert forward_passes[0] > 20
    assert forward_passes[-1] <= 3


def test_a_long_prompt_is_split_where_it_matters_within_the_budget(load, tmp_path):
    model = load(save_tiny_model(tmp_path))
    trace = model.trace(" ".join(f"Fact {number} b." for number in range(36)), max_tokens=2)
    why = model.attribute(trace, budget=12)
    passages = [part for part in why.parts if part.kind == "passage"]
    strongest = max(passages, key=lambda part: abs(part.probability - why.probability))
    assert [part.span for part in why.parts if part.kind == "sentence"] == list(strongest.span.inner)
    assert (len(why.parts), why.unmeasured, why.is_whole) == (12, 30, False)
    assert "budget of 12" in why.shortfall


def test_cancelling_keeps_what_was_measured(tiny):
    def progress(activity, share):
        if "part 3 " in activity:
            raise Cancelled

    trace = tiny.trace(RAW, max_tokens=3)
    why = tiny.attribute(trace, progress=progress)
    assert why.shortfall == "Partial: cancelled, with 4 parts not measured."
    assert why.parts == tuple(part for part in tiny.attribute(trace).parts if part.kind == "line")


def test_it_knows_which_traces_it_belongs_to(tiny):
    trace = tiny.trace(RAW, max_tokens=4)
    why = tiny.attribute(trace)
    assert why.mismatch(tiny.extend(trace, max_tokens=6)) is None
    assert "another trace" in why.mismatch(tiny.branch(trace, 1, 9))
    assert "other stop tokens" in why.mismatch(trace.with_brakes(replace(trace.brakes, stop_tokens=(7,))))


def test_bad_input_is_refused_in_a_sentence(tiny, hello):
    trace = tiny.trace(RAW, max_tokens=2)
    for arguments, cause in [
        ((trace, 2), "step must be"),
        ((tiny.trace([1, 5], max_tokens=2),), "token ids"),
        ((tiny.trace(RAW, max_tokens=2, stop_tokens=[]),), "No stop token"),
        ((hello,), "another model"),
    ]:
        with pytest.raises(InspectorError, match=cause):
            tiny.attribute(*arguments)


@pytest.mark.parametrize("owner", ["vllm", "sglang"])
def test_a_server_gives_the_same_figures_or_none(fake, load, chat_folder, owner):
    IdServer(fake, chat_folder, owner)
    ours, theirs = (
        model.attribute(model.trace("Go on. Say it. Now.", max_tokens=8), 0)
        for model in (load(chat_folder), inspector.load(fake.url))
    )
    pairs = [
        pair
        for local, served in zip(ours.parts, theirs.parts, strict=True)
        for pair in zip(local.probabilities, served.probabilities, strict=True)
    ]
    known = [(local, served) for local, served in pairs if served is not None]
    assert known
    assert all(served == pytest.approx(local, rel=1e-3) for local, served in known)


@pytest.mark.slow
def test_llama_server_names_the_same_sentence(llama_server):
    model = inspector.load(llama_server)
    prompt = chat(system="Be brief.", user="What is the capital of France? Explain in detail.")
    why = model.attribute(model.trace(prompt, max_tokens=9), 7)
    assert "default system prompt" in why.parts[0].note
    assert why.sentence.startswith("Without “Explain in detail.”, EOS here would be 8")
