"""Small GGUF files with random weights, written under llama.cpp's own tensor names."""

import json
from functools import cache
from random import Random

import gguf
import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from tests.engines.llama_server import change, finish

WIDTH, HEADS, KV_HEADS, FEED_FORWARD, LAYERS, EXPERTS = 64, 4, 2, 96, 6, 4
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<s>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n[{{ m.content }}]<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
FRAGMENTS = [
    *(
        "Hello",
        "world",
        "HTTPServer",
        "I'm",
        "WE'LL",
        "it's",
        "naïve",
        "e\u0301",
        "ÉCOLE",
        "Привет",
        "你好",
        "こんにちは",
    ),
    *(
        "한국어",
        "🦙",
        "😶\u200d🌫️",
        "1",
        "22",
        "333",
        "1234567",
        "3.14",
        "½",
        " ",
        " ",
        "  ",
        "     ",
        "\t",
        "\n",
        "\n\n",
    ),
    *("\r\n", " \n", "\u00a0", ".", "...", "?!", "a/b", "$+", "`x`", "(", "_", "。", *SPECIAL, "</s>", "<think>"),
]


def random_text(random, length=12):
    return "".join(random.choices(FRAGMENTS, k=random.randint(1, length)))


@cache
def byte_level_vocabulary():
    """Trained with no splitting, so that its merges cross every boundary that a pre-tokenizer may draw."""
    source = Random(0)
    texts = [random_text(source).replace("<", "") for _ in range(1500)]
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    options = {"vocab_size": 1200, "special_tokens": SPECIAL, "initial_alphabet": alphabet, "show_progress": False}
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(**options))
    model = json.loads(tokenizer.to_str())["model"]
    tokens = [*sorted(model["vocab"], key=model["vocab"].get), "<think>"]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "qwen2",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [3] * len(SPECIAL) + [1] * (len(tokens) - len(SPECIAL) - 1) + [4],
        "tokenizer.ggml.merges": [" ".join(pair) for pair in model["merges"]],
        "tokenizer.ggml.bos_token_id": 3,
        "tokenizer.ggml.eos_token_id": 2,
        "tokenizer.chat_template": TEMPLATE,
    }


def write_tiny(path, architecture="llama", changes=None, tensors=None, **settings):
    """`changes` replace whole keys, and `settings` those under the architecture, with `__` for a dot."""
    metadata = byte_level_vocabulary() | (changes or {})
    own = {
        "context_length": 512,
        "embedding_length": WIDTH,
        "feed_forward_length": FEED_FORWARD,
        "block_count": LAYERS,
        "attention.head_count": HEADS,
        "attention.head_count_kv": HEADS if architecture == "gpt2" else KV_HEADS,
        "attention.layer_norm_epsilon" if architecture == "gpt2" else "attention.layer_norm_rms_epsilon": 1e-5,
    } | {key.replace("__", "."): value for key, value in settings.items()}
    writer = gguf.GGUFWriter(path, architecture)
    change(writer, metadata | {f"{architecture}.{key}": value for key, value in own.items()})
    random = np.random.default_rng(0)
    shapes = _shapes(architecture, len(metadata["tokenizer.ggml.tokens"]), own.get("attention.key_length", 16))
    weights = {name: random.normal("norm.weight" in name, 0.15, shape) for name, shape in shapes.items()}
    for name, values in (weights | (tensors or {})).items():
        if values is not None:
            writer.add_tensor(name, np.asarray(values, np.float32))
    finish(writer)
    return path


def _shapes(architecture, vocab_size, head):
    queries, keys = HEADS * head, KV_HEADS * head
    layer = {"attn_norm": (WIDTH,), "ffn_norm": (WIDTH,), "attn_output": (WIDTH, queries)}
    outer = {"token_embd": (vocab_size, WIDTH), "output_norm": (WIDTH,)}
    up, down = (FEED_FORWARD, WIDTH), (WIDTH, FEED_FORWARD)
    if architecture == "gpt2":
        layer |= {"attn_qkv": (3 * WIDTH, WIDTH), "ffn_up": up, "ffn_down": down}
        outer["position_embd"] = (512, WIDTH)
    elif architecture == "phi3":
        layer |= {"attn_qkv": (queries + 2 * keys, WIDTH), "ffn_up": (2 * FEED_FORWARD, WIDTH), "ffn_down": down}
    else:
        layer |= {"attn_q": (queries, WIDTH), "attn_k": (keys, WIDTH), "attn_v": (keys, WIDTH)}
        feed_forward = {"ffn_gate": up, "ffn_up": up, "ffn_down": down}
        experts = {f"{name}_exps": (EXPERTS, *shape) for name, shape in feed_forward.items()}
        layer |= experts | {"ffn_gate_inp": (EXPERTS, WIDTH)} if architecture == "qwen3moe" else feed_forward
    if architecture in ("qwen3", "qwen3moe", "gemma3", "lfm2"):
        layer |= {"attn_q_norm": (head,), "attn_k_norm": (head,)}
    if architecture.startswith("gemma"):
        layer |= {"post_attention_norm": (WIDTH,), "post_ffw_norm": (WIDTH,)}
    elif architecture not in ("gpt2", "lfm2"):
        outer["output"] = (vocab_size, WIDTH)
    layers = [layer] * LAYERS
    if architecture == "lfm2":  # every other layer is a convolution
        outer["token_embd_norm"] = outer.pop("output_norm")
        convolution = {"conv": (WIDTH, 3), "in_proj": (3 * WIDTH, WIDTH), "out_proj": (WIDTH, WIDTH)}
        common = {name: shape for name, shape in layer.items() if name.startswith(("ffn", "attn_norm"))}
        layers = [common | {f"shortconv.{name}": shape for name, shape in convolution.items()}, layer] * (LAYERS // 2)
    parts = outer | {f"blk.{n}.{name}": shape for n, it in enumerate(layers) for name, shape in it.items()}
    biased = {"gpt2": ("norm", "qkv", "attn_output", "up", "down"), "qwen2": ("_q", "_k", "_v")}.get(architecture, ())
    biases = {f"{name}.bias": shape[:1] for name, shape in parts.items() if name.endswith(biased)}
    return {f"{name}.weight": shape for name, shape in parts.items()} | biases
