"""The transformers configuration that computes what llama.cpp computes from a GGUF file."""

import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from transformers import AutoConfig

from inspector.tokenizing.gguf_header import Header

_PLAIN_TYPES = (str, bool, int, float)


def gguf_config(header: Header, vocab_size: int) -> Any:
    architecture = header.metadata[gguf.Keys.General.ARCHITECTURE]
    prefix = f"{architecture}."
    settings = {key.removeprefix(prefix): value for key, value in header.metadata.items() if key.startswith(prefix)}
    config = _read_by_transformers(header, architecture, settings)
    config.vocab_size = vocab_size
    config.bos_token_id = config.eos_token_id = config.pad_token_id = None  # the vocabulary holds these
    if architecture in ("llama", "qwen2", "qwen3", "qwen3moe", "gemma2", "gemma3", "phi3"):
        _mend_attention(config, header, settings)
        _mend_rope(config, header, settings)
    if architecture in ("gemma2", "gemma3"):
        _mend_gemma(config, architecture, settings)
    if architecture == "qwen3moe":
        config.moe_intermediate_size = settings.get("expert_feed_forward_length", config.moe_intermediate_size)
    if architecture == "gpt2":
        config.n_positions, config.n_inner = settings["context_length"], settings["feed_forward_length"]
    return config


def _read_by_transformers(header: Header, architecture: str, settings: dict[str, Any]) -> Any:
    """From a copy without vocabulary or weights: its reader takes about a second for every 10,000 tokens."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        writer = gguf.GGUFWriter(Path(folder) / "header.gguf", architecture)
        for key, value in settings.items():
            if type(value) in _PLAIN_TYPES or value:
                writer.add_key_value(f"{architecture}.{key}", value, gguf.GGUFValueType.get_type(value))
        writer.add_token_list(["a", "b"])
        for add_id in (writer.add_bos_token_id, writer.add_eos_token_id, writer.add_pad_token_id):
            add_id(0)  # the defaults lie outside this stand-in vocabulary, which transformers warns of
        for name in header.tensors:
            writer.add_tensor(name, np.zeros(1, np.float32))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return AutoConfig.from_pretrained(folder, gguf_file="header.gguf", trust_remote_code=False)


def _mend_attention(config: Any, header: Header, settings: dict[str, Any]) -> None:
    """transformers leaves these at the defaults of the class, which are one checkpoint's values."""
    config.head_dim = settings.get("attention.key_length", config.hidden_size // config.num_attention_heads)
    config.num_key_value_heads = settings.get("attention.head_count_kv", config.num_attention_heads)
    if config.model_type == "llama":
        config.attention_bias = "blk.0.attn_q.bias" in header.tensors
        config.mlp_bias = "blk.0.ffn_up.bias" in header.tensors


def _mend_rope(config: Any, header: Header, settings: dict[str, Any]) -> None:
    """transformers reads no RoPE scaling from a GGUF file, and Llama 3.1 and later all have some."""
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    rope["rope_theta"] = settings.get("rope.freq_base", 10_000.0)
    if config.model_type == "phi3":
        rope["partial_rotary_factor"] = settings.get("rope.dimension_count", config.head_dim) / config.head_dim
    kind, factor = settings.get("rope.scaling.type", "linear"), settings.get("rope.scaling.factor") or 1.0
    original = settings.get("rope.scaling.original_context_length", config.max_position_embeddings)
    # llama.cpp picks the long factors by the size of its context, which by default is the model's own.
    length = "long" if config.max_position_embeddings > original else "short"
    if tensor := header.tensors.get("rope_freqs.weight") or header.tensors.get(f"rope_factors_{length}.weight"):
        # LongRoPE with one list for both lengths divides each frequency by its own factor, as llama.cpp does.
        factors = header.floats(tensor)
        rope.update(rope_type="longrope", short_factor=factors, long_factor=factors, factor=1.0)
        rope["attention_factor"] = settings.get("rope.scaling.attn_factor", 1.0)
        rope["original_max_position_embeddings"] = config.max_position_embeddings
    elif kind == "yarn" and factor != 1:
        rope.update(rope_type="yarn", factor=factor, original_max_position_embeddings=original)
    elif kind == "linear" and factor != 1:
        rope.update(rope_type="linear", factor=factor)


def _mend_gemma(config: Any, architecture: str, settings: dict[str, Any]) -> None:
    # llama.cpp knows the 27B models, which scale their attention differently, by their number of layers.
    is_27b = config.num_hidden_layers == {"gemma2": 46, "gemma3": 62}[architecture]
    config.query_pre_attn_scalar = config.hidden_size // config.num_attention_heads if is_27b else config.head_dim
    for name in ("attn_logit_softcapping", "final_logit_softcapping"):
        setattr(config, name, settings.get(name, getattr(config, name)) or None)
