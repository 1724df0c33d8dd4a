"""A tiny random checkpoint of any architecture, made by shrinking its default configuration."""

import copy

import torch
from transformers import AutoConfig, GenerationConfig, PreTrainedConfig
from transformers.models.auto import modeling_auto as auto

from tests.helpers import generated_ids, sentencepiece_tokenizer

_LISTS = {
    "causal": (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, auto.MODEL_FOR_CAUSAL_LM_MAPPING),
    "seq2seq": (auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING),
    "image-text": (auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES, auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING),
}
# By class, since two lists may name the same one.
ARCHITECTURES = {
    name: (model_type, classes) for names, classes in _LISTS.values() for model_type, name in names.items()
}

_VOCABULARY = 320
_MOST_PARAMETERS = 120_000_000
_LARGEST = {
    _VOCABULARY: "vocab_size vocab_size_per_layer_input decoder_vocab_size src_vocab_size tgt_vocab_size "
    "encoder_hash_byte_group_vocab ngram_vocab_size_base",
    64: "hidden_size d_model n_embd embed_dim emb_dim dim embedding_size embedding_dim word_embed_proj_dim lru_width "
    "attention_hidden_size out_hidden_size output_dim projection_dim text_hidden_size cross_attention_hidden_size "
    "intermediate_size ffn_dim d_ff dff d_inner n_inner ffn_hidden_size encoder_ffn_dim decoder_ffn_dim dim_ff "
    "intermediate_size_mlp dense_intermediate_size prefix_dense_intermediate_size mlp_dim projector_hidden_size",
    32: "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size "
    "moe_shared_expert_intermediate_size q_lora_rank kv_lora_rank o_lora_rank global_head_dim",
    16: "head_dim d_kv d_head dim_head kv_channels v_head_dim swa_head_dim linear_key_head_dim linear_value_head_dim "
    "linear_head_dim hidden_size_per_layer_input mamba_d_state ssm_state_size state_size mamba_chunk_size chunk_size",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim sliding_window",
    4: "num_attention_heads n_head n_heads num_heads attention_heads encoder_attention_heads decoder_attention_heads "
    "num_encoder_attention_heads num_decoder_attention_heads num_key_value_heads swa_num_attention_heads "
    "swa_num_key_value_heads linear_num_key_heads linear_num_value_heads linear_num_heads "
    "num_experts num_local_experts n_routed_experts moe_num_experts zero_expert_num",
    2: "num_experts_per_tok moe_k moe_topk top_k_experts num_kv_shared_layers",
    1: "n_group topk_group first_k_dense_replace",
}
_LAYER_COUNTS = "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers depth"
_TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
_MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 16, "mamba_n_groups": 1}
_ROPE = {"rope_type": "default", "rope_theta": 10_000.0}
_GLM_ROPE = {"rope_parameters": _ROPE | {"mrope_section": [2, 3, 3], "partial_rotary_factor": 1.0}}
# What the defaults leave unset, or what shrinking them breaks.
_SETTINGS = {
    "bamba": _MAMBA | {"attn_layer_indices": [1]},
    "blenderbot": {"encoder_layers": 2, "decoder_layers": 2},
    "chameleon": {"vocabulary_map": {"<image>": 300}},
    "dbrx": {"attn_config": {"kv_n_heads": 2, "rope_theta": 10_000.0, "clip_qkv": 8.0}},
    "dory": {"n_input_layers": 1, "n_recurrent_layers": 2, "n_output_layers": 1},
    "dots1": {"n_shared_experts": 1},
    "glm4v_text": _GLM_ROPE,
    "glm_ocr_text": _GLM_ROPE,
    "granitemoehybrid": _MAMBA | {"layer_types": ["mamba", "attention"] * 2},
    "kimi_linear": {"layer_types": ["linear_attention", "full_attention"] * 2, "num_experts_per_token": 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mimo_v2_flash": {"head_dim": 24, "num_key_value_heads": 2},
    "mamba2": {"num_heads": 8, "n_groups": 1},
    "qwen2_5_omni_thinker": {"vision_start_token_id": 300},
    "qwen3_omni_moe_thinker": {"vision_start_token_id": 300},
    "xlstm": {"hidden_size": 128, "embedding_dim": 128, "num_heads": 1, "num_blocks": 2},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"num_hidden_layers": 8, "attention_hidden_size": 128, "attention_head_dim": 32},
    "zamba2": {"attention_hidden_size": 128, "attention_head_dim": 32, "n_mamba_heads": 8, "mamba_headdim": 16}
    | {"layers_block_type": ["mamba", "hybrid"] * 2},
}


class CannotBuildError(Exception):
    """transformers itself does not generate from any of the shrunken configurations."""


def save_tiny(name, folder):
    """Saves a checkpoint of the class `name`, and returns it as transformers alone loads it."""
    model_type, classes = ARCHITECTURES[name]
    problems = []
    for recipe in _RECIPES:
        try:
            default = AutoConfig.for_model(model_type)
            model_class, config = classes[type(default)], type(default)(**_shrunk(default, **recipe))
            is_text_only = model_class.config_class is config.sub_configs.get("text_config")
            return _save(model_class, config.get_text_config() if is_text_only else config, folder)
        except Exception as error:  # each architecture has its own constraints, and its own way to report them
            problems.append(f"{type(error).__name__}: {' '.join(str(error).split())[:120]}")
    raise CannotBuildError("; ".join(dict.fromkeys(problems)))


# Head sizes stay as they are where RoPE's sections depend on them, and layers where a pattern does.
_RECIPES = [
    {"layers": layers, "keeps_head_size": keeps_head_size, "only_changes": only_changes}
    for layers in (4, None)
    for keeps_head_size in (False, True)
    for only_changes in (True, False)
]


def _shrunk(config, layers, keeps_head_size, only_changes):
    """With `only_changes`, the configuration works out its derived fields anew."""
    settings = config.to_dict()
    largest = {name: size for size, names in _LARGEST.items() for name in names.split()}
    if layers:
        largest |= dict.fromkeys(_LAYER_COUNTS.split(), layers)
    if keeps_head_size:
        largest = {name: size for name, size in largest.items() if "head_dim" not in name}
        largest |= {name: 2 for name in largest if name.endswith("heads")} | {"hidden_size": 256}
    changes = {}
    for name, value in settings.items():
        if isinstance(part := vars(config).get(name), PreTrainedConfig):
            changes[name] = _shrunk(part, layers, keeps_head_size, only_changes) | {"model_type": part.model_type}
        elif name in _TOKENS:
            changes[name] = _TOKENS[name]
        elif name in largest and type(value) is int:
            changes[name] = _VOCABULARY if name == "vocab_size" else min(value, largest[name])
        elif (
            name in largest
            and value is None
            and ("expert" in name or name.endswith(("group", "value_heads", "head_dim")))
        ):
            changes[name] = largest[name]
        elif layers and not only_changes and isinstance(value, list) and len(value) == _depth(config):
            changes[name] = value[: layers - 1] + value[-1:]
        elif name in ("initializer_range", "init_std"):
            changes[name] = 0.2  # large enough that the output depends on the input
        elif name == "is_decoder" and not config.is_encoder_decoder:
            changes[name] = True
    changes |= _SETTINGS.get(config.model_type, {})
    return changes if only_changes else settings | changes


def _depth(config):
    return getattr(config, "num_hidden_layers", None)


def _save(model_class, config, folder):
    with torch.device("meta"):
        if (size := model_class(copy.deepcopy(config)).num_parameters()) > _MOST_PARAMETERS:
            raise CannotBuildError(f"{size:,} parameters")
    torch.manual_seed(0)
    model = model_class(config).eval()
    model.generation_config = GenerationConfig(**_TOKENS)
    sentencepiece_tokenizer().save_pretrained(folder)
    for is_original in (True, False):  # published checkpoints have the original names, which a few fail to get back
        model.save_pretrained(folder, save_original_format=is_original)
        reference, report = model_class.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        if not report["missing_keys"]:
            break
    else:
        raise CannotBuildError("it does not load the weights that it saved")
    generated_ids(reference, list(range(1, 17)), 12, eos_token_id=None)
    return reference
