"""Hand-made traces and tiny random models."""

from pathlib import Path

from hypothesis import strategies as st

from inspector.trace.model_info import ModelInfo
from inspector.trace.settings import Brakes, Sampling
from inspector.trace.steps import Step
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace

INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"
BASE = "HuggingFaceTB/SmolLM2-135M"
GPT2 = "openai-community/gpt2"
FLAN = "google/flan-t5-small"
ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"

EOS, OTHER, TURN_END = "<eos>", "<other>", "<turn>"
SPECIAL_IDS = {EOS: 0, OTHER: 1, TURN_END: 2}


def scripted(pieces, prompt="", *, context_size=None, sources=None, sampling=None, **brakes):
    """A trace without scores whose tokens are these pieces. Equal pieces share an id."""
    ids = dict(SPECIAL_IDS)

    def fields(piece):
        data = piece if isinstance(piece, bytes) else piece.encode()
        return {"token_id": ids.setdefault(piece, len(ids)), "bytes": data, "special": piece in SPECIAL_IDS}

    model = ModelInfo(
        name="scripted",
        vocab_size=10_000,
        context_size=context_size,
        stop_sources=dict.fromkeys(("default", "generation_config", "tokenizer"), (0,)) | (sources or {}),
    )
    return Trace(
        model=model,
        steps=tuple(Step(**fields(piece)) for piece in pieces),
        prompt=Prompt(tokens=(Token(**fields(prompt)),) if prompt else (), raw=prompt),
        candidates=tuple(Token(**fields(spelling)) for spelling in SPECIAL_IDS),
        brakes=Brakes(**brakes | {"stop": tuple(brakes.get("stop", ()))}),
        sampling=Sampling(**sampling or {}),
        masked=(0,),
    )


def ids_of(trace):
    return [step.token_id for step in trace.steps]


def sentencepiece_tokenizer():
    """Shaped like Llama 2's: a dummy prefix, byte fallback, and BOS in front."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    merges = [("▁", "a"), ("a", "b"), ("▁a", "b"), ("c", "d"), ("ab", "cd"), (".", "▁"), ("▁", "▁")]
    names = ["<unk>", "<s>", "</s>", *(f"<0x{n:02X}>" for n in range(256)), *"▁abcdef.é", *map("".join, merges)]
    model = models.BPE({name: n for n, name in enumerate(names)}, merges, unk_token="<unk>", byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", unk_token="<unk>")


def save_tiny_model(folder, model_type="llama", tokenizer=None, **settings):
    """A randomly initialised model with weights large enough that its output depends on its input."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    tokenizer = tokenizer or sentencepiece_tokenizer()
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    config = AutoConfig.for_model(model_type, **sizes | tokens | {"initializer_range": 0.2} | settings)
    torch.manual_seed(0)
    auto = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    auto.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def reference_model(name):
    """The same checkpoint through transformers alone."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    auto = AutoModelForSeq2SeqLM if AutoConfig.from_pretrained(name).is_encoder_decoder else AutoModelForCausalLM
    return auto.from_pretrained(name, dtype=torch.float32).eval()


def generated_ids(reference, prompt_ids, max_tokens, **settings):
    import torch

    inputs = torch.tensor([prompt_ids])
    settings = {"do_sample": False, "forced_eos_token_id": None, "attention_mask": torch.ones_like(inputs)} | settings
    output = reference.generate(inputs, max_new_tokens=max_tokens, **settings)[0].tolist()
    return output[1 if reference.config.is_encoder_decoder else len(prompt_ids) :]


@st.composite
def damaged(draw, content):
    """The bytes cut short, or with a few stretches dropped, repeated or overwritten."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = draw(st.sampled_from([start, start + 1, start + 9, len(content)]))
        content = content[:start] + draw(st.binary(max_size=3) | st.just(content[start:end] * 2)) + content[end:]
    return content
