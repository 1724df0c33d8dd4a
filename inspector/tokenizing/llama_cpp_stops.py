"""The tokens that llama.cpp stops on, which it calls EOG. The rules are those of its src/llama-vocab.cpp."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from inspector.trace.engines import llama_cpp_exemptions
from inspector.trace.model_info import WELL_KNOWN_STOPS

IdOf = Callable[[str], int | None]

_SPELLINGS = (*WELL_KNOWN_STOPS, "<EOT>", "_<EOT>", "[EOT]", "[EOS]", "[e~[", "<|ifm|im_end|>")
# For each of these keys that a file lacks, llama.cpp takes one token by its spelling.
_FIM_SPELLINGS = {
    "tokenizer.ggml.fim_pad_token_id": ("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"),
    "tokenizer.ggml.fim_rep_token_id": ("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
    "tokenizer.ggml.fim_sep_token_id": ("<|file_sep|>", "<|plamo:file_separator|>"),
}
_EOS, _EOT, _EOM = (f"tokenizer.ggml.{name}_token_id" for name in ("eos", "eot", "eom"))
_MODEL, _PRE = "tokenizer.ggml.model", "tokenizer.ggml.pre"
_DEFAULT_EOS = {"llama": 2, "gpt2": 11, "hybriddna": 11, "whitespace": 11, "t5": 1, "plamo2": 2, "plamo3": 2}
_SPELLINGS_BY_PRE = {"flint": ("<|user|>", "<|observation|>")}
_BEAM_MARKER = '<rfl:parameter name="'  # in Beam's vocabulary, </s> is plain text

METADATA_TYPES: dict[str, type] = {_MODEL: str, _PRE: str} | dict.fromkeys((_EOS, _EOT, _EOM, *_FIM_SPELLINGS), int)


def spelled_stop_ids(id_of: IdOf, named: Mapping[str, int] | None = None) -> list[int]:
    """Those that it finds by spelling, before its exemptions. `named` holds the FIM ids that a file gives."""
    plain_text = "</s>" if id_of(_BEAM_MARKER) is not None else None
    ids = _present(id_of, [spelling for spelling in _SPELLINGS if spelling != plain_text])
    for key, spellings in _FIM_SPELLINGS.items():
        ids += [named[key]] if named and key in named else _present(id_of, spellings)[:1]
    return ids


def gguf_stop_ids(metadata: Mapping[str, Any], tokens: Sequence[str], id_of: IdOf) -> tuple[int, ...]:
    given = {key: metadata[key] for key, kind in METADATA_TYPES.items() if kind is int and key in metadata}
    named = {key: token_id for key, token_id in given.items() if 0 <= token_id < len(tokens)}
    eos = named.get(_EOS, _DEFAULT_EOS.get(metadata.get(_MODEL, "")))
    found = {eos, named.get(_EOT), named.get(_EOM), *spelled_stop_ids(id_of, named)}
    found.update(_present(id_of, _SPELLINGS_BY_PRE.get(metadata.get(_PRE, ""), ())))
    ids = sorted(token_id for token_id in found if token_id is not None and token_id < len(tokens))
    exempt = llama_cpp_exemptions({tokens[token_id] for token_id in ids})
    if id_of(_BEAM_MARKER) is not None:
        exempt.add("</s>")
    return tuple(token_id for token_id in ids if tokens[token_id] not in exempt)


def spelled_control_tokens(
    metadata: Mapping[str, Any], tokens: Sequence[str], id_of: IdOf
) -> tuple[set[str], set[str]]:
    """The tokens that llama.cpp makes special whatever their type in the file, and those that it makes plain text."""
    named = {key: metadata[key] for key in _FIM_SPELLINGS if key in metadata}
    promoted = {tokens[token_id] for token_id in spelled_stop_ids(id_of, named) if token_id not in named.values()}
    is_plain = id_of(_BEAM_MARKER) is not None or "</s>" in llama_cpp_exemptions(promoted)
    return promoted, {"</s>"} if is_plain else set()


def _present(id_of: IdOf, spellings: Sequence[str]) -> list[int]:
    return [token_id for token_id in map(id_of, spellings) if token_id is not None]
