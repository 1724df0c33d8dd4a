"""A real llama-server on loopback, serving a Llama-shaped checkpoint written as GGUF."""

import json
import os
import shutil
from urllib.request import Request, urlopen

import gguf
from transformers import AutoTokenizer

from tests.browser.driving import serving
from tests.helpers import ROOT, reference_model


def find_llama_server():
    return shutil.which("llama-server", path=f"{ROOT / '.llama' / 'bin'}{os.pathsep}{os.environ['PATH']}")


def serving_gguf(model, *options):
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    command = [find_llama_server(), "--model", model, "--ctx-size", "2048", *exact, *options, "--log-disable"]
    return serving([*command, "--host", "127.0.0.1", "--port"], health="/health")


def write_gguf(name, path, **changes):
    """`changes` replace keys under `tokenizer.`, as in `**{"ggml.eos_token_id": 5}`. None removes one."""
    model, tokenizer = reference_model(name), AutoTokenizer.from_pretrained(name)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    add_tokenizer(writer, tokenizer)
    change(writer, {f"tokenizer.{key}": value for key, value in changes.items()})

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, weight in model.named_parameters():
        if "q_proj" in key or "k_proj" in key:
            # transformers rotates the two halves of a head against each other; llama.cpp rotates neighbours.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), weight.detach().numpy())
    finish(writer)
    return path


def add_tokenizer(writer, tokenizer):
    special = tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in range(len(tokenizer))]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)


def change(writer, changes):
    for key, value in changes.items():
        writer.kv_data[0].pop(key, None)
        if type(value) is int:
            writer.add_uint32(key, value)
        elif value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def complete(url, **body):
    return post(url + "/completion", **body)


def post(address, **body):
    request = Request(address, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=120) as response:
        return json.load(response)
