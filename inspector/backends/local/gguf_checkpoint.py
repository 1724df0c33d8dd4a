"""A GGUF file as a checkpoint: transformers dequantises the weights, and all else is as llama.cpp reads it."""

import logging
import shlex
from dataclasses import dataclass, replace

from gguf import Keys
from transformers import GenerationConfig

from inspector.backends.local.architecture import architectures
from inspector.backends.local.checkpoint import Checkpoint, swapped_vocabulary
from inspector.backends.local.gguf_config import gguf_config
from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress
from inspector.common.wording import quote
from inspector.storage.model_files import GgufFile, Name
from inspector.tokenizing.gguf_header import Header, read_header
from inspector.tokenizing.gguf_metadata import GgufVocabulary
from inspector.tokenizing.gguf_notes import gguf_notes
from inspector.tokenizing.llama_cpp_stops import spelled_stop_ids
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.model_choice import short_name
from inspector.trace.model_info import ModelInfo, Source

_SPLIT_COUNT = Keys.Split.LLM_KV_SPLIT_COUNT
_EMBEDDINGS = "token_embd.weight"


@dataclass(frozen=True, kw_only=True)
class GgufCheckpoint(Checkpoint):
    files: GgufFile
    file_stops: dict[Source, tuple[int, ...]]
    has_template: bool
    """The vocabulary always has one, since llama.cpp has a fallback."""

    def describe(self, vocab_size: int, dtype: str, device: str, fingerprint: str | None) -> ModelInfo:
        info = super().describe(vocab_size, dtype, device, fingerprint)
        return info if self.swapped_tokenizer else replace(info, has_template=self.has_template)

    def when_too_large(self, advice: str) -> str:
        return f"That is with its weights dequantised. {serving_advice(self.files)}"

    def _stop_sources(self, vocab_size: int) -> dict[Source, tuple[int, ...]]:
        if self.swapped_tokenizer:
            return super()._stop_sources(vocab_size)
        return self.file_stops | {"template": turn_end_ids(self.vocabulary) if self.has_template else ()}


def read_gguf_checkpoint(files: GgufFile, tokenizer: Name | None, progress: Progress) -> GgufCheckpoint:
    progress(f"Reading {files.name}", None)
    header = read_header(
        files.path, lambda key: not key.startswith(("tokenizer.", "general.")) or "architecture" in key
    )
    _check_is_whole_model(files, header)
    file = GgufVocabulary.read(files.path, for_encoding=True)
    try:
        config = gguf_config(header, len(file.tokens))
    except Exception as error:  # each architecture validates its own fields, in its own way
        architecture = quote(str(header.metadata.get(Keys.General.ARCHITECTURE)))
        raise InspectorError(
            f"transformers cannot run {files.name}, whose architecture is {architecture}: {gist(error).rstrip('.')}. "
            + serving_advice(files)
        ) from error
    config.dtype = "bfloat16"  # what it is dequantised to when float32 would take too much memory
    own = Vocabulary.of_gguf(file, files.name)
    for note in gguf_notes(files.path, short_name(files.name)):
        logging.getLogger(__name__).warning(note)
    eos = (file.token_ids[file.roles["eos"]],) if "eos" in file.roles else ()
    return GgufCheckpoint(
        files=files,
        base=files,
        config=config,
        generation=GenerationConfig(eos_token_id=list(file.stop_ids) or None),
        architectures=architectures(files.name, config),
        vocabulary=own if tokenizer is None else swapped_vocabulary(own, tokenizer, progress),
        swapped_tokenizer=None if tokenizer is None else str(tokenizer),
        file_stops={
            "default": tuple(sorted(file.stop_ids, key=lambda token_id: token_id not in eos)),
            "tokenizer": eos,
            "well_known": tuple(dict.fromkeys([*spelled_stop_ids(file.token_ids.get), *file.stop_ids])),
        },
        has_template=bool(file.template),
    )


def serving_advice(files: GgufFile) -> str:
    return (
        f"Run `llama-server --model {shlex.quote(str(files.path))} --port 8080`, and give "
        "http://localhost:8080/v1 as the model instead."
    )


def _check_is_whole_model(files: GgufFile, header: Header) -> None:
    if header.metadata.get(_SPLIT_COUNT, 1) not in (0, 1):
        raise InspectorError(
            f"{files.name} is one part of a split model. Join the parts with `llama-gguf-split --merge`, or give the "
            "first to llama-server and the server's address as the model."
        )
    if not header.tensors:
        raise InspectorError(f"{files.name} holds no weights. It can be checked, or used as a tokenizer.")
    if _EMBEDDINGS not in header.tensors:
        raise InspectorError(f"{files.name} has no token embeddings: it may be an adapter or an image projector.")
