"""A wrapped model against its own generate(), and its state before and after."""

import copy

import pytest
import torch
from peft import LoraConfig, PrefixTuningConfig, PromptTuningConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

import inspector
from inspector import InspectorError
from tests.helpers import ids_of, reference_model, save_tiny_model

PROMPT = [1, 270, 262, 271, 263]


@pytest.fixture
def tokenizer(tiny_folder):
    return AutoTokenizer.from_pretrained(tiny_folder)


@pytest.fixture
def network(tiny_folder):
    return reference_model(tiny_folder)


def generated(model, tokens=12):
    ids = torch.tensor([PROMPT])
    output = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=tokens)[0].tolist()
    return output[1 if model.config.is_encoder_decoder else len(PROMPT) :]


def lora(network):
    return get_peft_model(network, LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, lora_dropout=0.5))


def state(model, tokenizer):
    tensors = [*model.parameters(), *model.buffers(), *(it.grad for it in model.parameters() if it.grad is not None)]
    return (
        [(it.training, sorted(vars(it)), len(it._forward_hooks)) for it in model.modules()],
        [(id(it), it.requires_grad, it.is_inference(), it.is_meta or it.tolist()) for it in tensors],
        model.config.to_dict(),
        model.generation_config.to_dict(),
        tokenizer.backend_tokenizer.to_str(),
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize("kind", ["plain", "lora", "compiled", "bfloat16", "quantised", "offloaded", "t5", "ddp"])
def test_it_equals_generate_and_is_left_alone(kind, network, tokenizer, tiny_folder, tmp_path, request):
    if kind == "offloaded":
        places = {"model.embed_tokens": "disk", "model.layers.0": "cpu", "model.layers.1": "disk"}
        places |= {"model.norm": "cpu", "model.rotary_emb": "cpu", "lm_head": "disk"}
        network = AutoModelForCausalLM.from_pretrained(tiny_folder, device_map=places, offload_folder=tmp_path)
    elif kind == "t5":
        network = reference_model(save_tiny_model(tmp_path, "t5", decoder_start_token_id=0, num_decoder_layers=2))
    elif kind == "quantised":
        network = torch.ao.quantization.quantize_dynamic(network, {torch.nn.Linear})
    elif kind in ("lora", "bfloat16"):
        network = lora(network).eval() if kind == "lora" else network.bfloat16()
    given = torch.compile(network) if kind == "compiled" else network
    if kind == "ddp":
        torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
        request.addfinalizer(torch.distributed.destroy_process_group)
        given = torch.nn.parallel.DistributedDataParallel(network)
    expected = generated(network)
    before = state(network, tokenizer)
    model = inspector.wrap(given, tokenizer)
    assert ids_of(model.trace(PROMPT, max_tokens=12)) == expected
    assert len(model.forecast("ab", samples=3, max_tokens=4).traces) == 3
    assert state(network, tokenizer) == before


@pytest.mark.parametrize("failure", [None, KeyboardInterrupt, RuntimeError])
def test_training_is_not_disturbed(failure, network, tokenizer):
    peft = lora(network).eval()
    expected = generated(peft)
    peft.train().gradient_checkpointing_enable()
    network.model.norm.eval()
    network.config.use_cache, network.config.output_hidden_states = False, True
    peft(input_ids=torch.tensor([PROMPT]), labels=torch.tensor([PROMPT]), output_hidden_states=False).loss.backward()
    tokenizer(["a", "ab cd"], truncation=True, max_length=2)
    model, passes = inspector.wrap(peft, tokenizer), []

    def fail_later(*_):
        passes.append(torch.rand(1))
        if failure and len(passes) == 3:
            raise failure

    network.lm_head.register_forward_hook(fail_later)
    before = state(peft, tokenizer)
    if failure:
        with pytest.raises((KeyboardInterrupt, InspectorError)):
            model.trace(PROMPT, max_tokens=12)
    else:
        assert ids_of(model.trace(PROMPT, max_tokens=12)) == expected
        assert len(model.score("ab cd ab", "cd").prompt.ids) > 2
    assert state(peft, tokenizer) == before
    assert torch.is_grad_enabled()


def test_gradients_still_flow_in_the_same_autocast_block(network, tokenizer):
    with torch.autocast("cpu"):
        expected = generated(copy.deepcopy(network))
        trace = inspector.wrap(network, tokenizer).trace(PROMPT, max_tokens=12)
        network(torch.tensor([PROMPT]), labels=torch.tensor([PROMPT])).loss.backward()
    assert (ids_of(trace), trace.model.dtype) == (expected, "float32 autocast to bfloat16")
    assert all(weight.grad is not None for weight in network.parameters())


def test_changes_between_calls_are_noticed(network, tokenizer):
    peft = lora(network).eval()
    model = inspector.wrap(peft, tokenizer)
    trace = model.trace(PROMPT, max_tokens=4)
    assert ids_of(model.extend(trace, max_tokens=12)) == generated(peft)
    with peft.disable_adapter():
        assert ids_of(model.trace(PROMPT, max_tokens=12)) == generated(peft)
        with pytest.raises(InspectorError, match="have changed"):
            model.extend(trace, max_tokens=12)
    unstarted = model.start(PROMPT)
    weights = network.lm_head.weight.data
    weights[7, 3] = torch.nextafter(weights[7, 3], torch.tensor(9.0))
    for stale in (lambda: model.branch(trace, 1, 5), lambda: model.finish(unstarted)):
        with pytest.raises(InspectorError, match="have changed"):
            stale()
    tokenizer.add_special_tokens({"eos_token": "<end>"})
    network.resize_token_embeddings(len(tokenizer))
    peft.generation_config.eos_token_id = tokenizer.eos_token_id
    assert model.score("ab", "cd").ending.matched == "<end>"


def test_its_results_are_saved_and_compared(network, tokenizer, tiny, tmp_path):
    model = inspector.wrap(network, tokenizer)
    trace = model.trace("ab", max_tokens=5)
    trace.save(tmp_path / "trace.json")
    opened = inspector.open_trace(tmp_path / "trace.json")
    assert opened == trace and not opened.model.capabilities.reloads
    wrapped, loaded = inspector.compare([model, tiny], ["ab", PROMPT], max_tokens=5)
    assert [ids_of(wrapped.traces[n]) for n in (0, 1)] == [ids_of(loaded.traces[n]) for n in (0, 1)]


def test_what_cannot_be_wrapped_is_refused(network, tokenizer):
    for model, given, words in [("gpt2", tokenizer, "use `load`"), (network, None, "tokenizer")]:
        with pytest.raises(InspectorError, match=words):
            inspector.wrap(model, given)


@pytest.mark.parametrize("task", ["CAUSAL_LM", "SEQ_2_SEQ_LM"])
@pytest.mark.parametrize("config", [PromptTuningConfig, PrefixTuningConfig])
def test_virtual_tokens_apply(config, task, network, tokenizer, tmp_path):
    if task == "SEQ_2_SEQ_LM":
        network = reference_model(
            save_tiny_model(tmp_path, "t5", decoder_start_token_id=0, num_decoder_layers=2, d_kv=16)
        )
    peft = get_peft_model(network, config(task_type=task, num_virtual_tokens=4)).eval()
    ids = torch.tensor([PROMPT])
    output = peft.generate(
        input_ids=ids,
        attention_mask=torch.ones_like(ids),
        max_new_tokens=4,
        output_logits=True,
        return_dict_in_generate=True,
    )
    (model,) = inspector.compare([inspector.wrap(peft, tokenizer)], [PROMPT, PROMPT * 2], max_tokens=4)
    scores = [step.top[0].score for step in model.traces[0].steps]
    assert scores == pytest.approx([float(logits.max()) for logits in output.logits], abs=1e-3)


@pytest.mark.slow
def test_tracing_at_every_step_leaves_a_trainers_result_unchanged(tiny_folder, tokenizer, tmp_path):
    from transformers import Trainer, TrainerCallback, TrainingArguments

    traces = []

    class Tracing(TrainerCallback):
        def on_step_end(self, *_, model, **__):
            traces.append(inspector.wrap(model, tokenizer).trace(PROMPT, max_tokens=4))

    def trained(callbacks):
        torch.manual_seed(0)
        peft = lora(reference_model(tiny_folder))
        options = {"bf16": True, "use_cpu": True, "gradient_checkpointing": True, "save_strategy": "no"}
        arguments = TrainingArguments(tmp_path, max_steps=3, learning_rate=0.01, report_to=[], **options)
        rows = [{"input_ids": PROMPT, "labels": PROMPT}] * 8
        Trainer(peft, arguments, train_dataset=rows, callbacks=callbacks).train()
        return [weight.tolist() for weight in peft.parameters()]

    assert trained([Tracing()]) == trained([])
    assert len({trace.model.fingerprint for trace in traces}) == 3
