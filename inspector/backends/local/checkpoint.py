"""Everything that can be learned about a model without its weights."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import transformers
from transformers import AutoConfig, GenerationConfig

from inspector.backends.local.architecture import Architecture, architectures
from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress
from inspector.storage.model_files import ModelFiles, Name, base_of, locate
from inspector.tokenizing.learned_markers import learn_markers
from inspector.tokenizing.stop_sources import stop_sources
from inspector.tokenizing.tokenizer_swap import check_same_ids
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.model_info import ModelInfo, Source

_CONTEXT_FIELDS = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
# Not reported as the checkpoint's generation settings: these are always applied, or do not affect the output.
_NOT_SETTINGS = {
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("forced_bos_token_id", "suppress_tokens", "begin_suppress_tokens"),
    *("transformers_version", "use_cache", "cache_implementation", "output_attentions", "output_hidden_states"),
}


@dataclass(frozen=True)
class Checkpoint:
    files: ModelFiles
    base: ModelFiles
    """Where the full weights are: `files` itself, unless that is a PEFT adapter."""
    config: Any
    generation: Any
    architectures: list[Architecture]
    vocabulary: Vocabulary
    swapped_tokenizer: str | None = None

    def describe(self, vocab_size: int, dtype: str, device: str, fingerprint: str | None) -> ModelInfo:
        tokenizer, text_config = self.vocabulary.tokenizer, self.config.get_text_config(decoder=True)
        sizes = (getattr(text_config, name, None) for name in _CONTEXT_FIELDS)
        settings = self.generation.to_diff_dict()
        return ModelInfo(
            name=self.files.name,
            revision=self.files.commit,
            fingerprint=fingerprint,
            tokenizer=self.swapped_tokenizer,
            dtype=dtype,
            device=device,
            vocab_size=vocab_size,
            context_size=next((size for size in sizes if isinstance(size, int) and size > 0), None),
            encoder_decoder=self.config.is_encoder_decoder,
            has_template=bool(tokenizer.chat_template),
            bos_id=tokenizer.bos_token_id,
            stop_sources=self._stop_sources(vocab_size),
            generation_settings={k: v for k, v in settings.items() if k not in _NOT_SETTINGS and k[0] != "_"},
            versions={name: version(name) for name in ("torch", "transformers", "tokenizers")},
            markers=learn_markers(tokenizer),
        )

    def when_too_large(self, advice: str) -> str:
        """What to do when the weights will not fit, given the advice for an ordinary checkpoint."""
        return advice

    def _stop_sources(self, vocab_size: int) -> dict[Source, tuple[int, ...]]:
        vocabulary, config = self.vocabulary, self.base.read_json("config.json")
        generation, eos = _generation_settings(self.files, self.base), vocabulary.tokenizer.eos_token_id
        sources = stop_sources(config, generation, eos, turn_end_ids(vocabulary), vocabulary.id_of)
        if self.swapped_tokenizer:
            sources["default"] = sources["tokenizer"]
        return {source: tuple(n for n in ids if 0 <= n < vocab_size) for source, ids in sources.items()}


def read_checkpoint(
    files: ModelFiles,
    tokenizer: Name | None,
    progress: Progress,
    *,
    base: ModelFiles | None = None,
    tokenizer_files: ModelFiles | None = None,
) -> Checkpoint:
    """`tokenizer` swaps in another. `base` and `tokenizer_files` say where the checkpoint's own are."""
    base = base or base_of(files, progress)
    config = _read_config(base)
    classes = architectures(base.name, config)
    settings = _generation_settings(files, base)
    try:
        if settings is None:
            generation = GenerationConfig.from_model_config(base.read_json("config.json"))
        else:
            generation = GenerationConfig.from_dict(settings)
    except (TypeError, ValueError) as error:
        raise InspectorError(f"The generation settings of {files.name} are invalid: {gist(error)}") from error
    own = tokenizer_files or (files if files.has_tokenizer else base)
    if tokenizer is None:
        vocabulary = Vocabulary.load(own)
    else:
        vocabulary = swapped_vocabulary(Vocabulary.load(own) if own.has_tokenizer else None, tokenizer, progress)
    return Checkpoint(
        files, base, config, generation, classes, vocabulary, None if tokenizer is None else str(tokenizer)
    )


def swapped_vocabulary(own: Vocabulary | None, tokenizer: Name, progress: Progress) -> Vocabulary:
    vocabulary = Vocabulary.load(locate(tokenizer, None, progress))
    if own:
        check_same_ids(own, vocabulary)
    return vocabulary


def _generation_settings(files: ModelFiles, base: ModelFiles) -> dict[str, Any] | None:
    return (files if files.has("generation_config.json") else base).read_json("generation_config.json")


def _read_config(files: ModelFiles) -> Any:
    settings = files.read_json("config.json")
    if settings is None:
        raise InspectorError(f"{files.name} has no config.json, so it is not a transformers model.")
    if "auto_map" in settings and str(settings.get("model_type")) not in transformers.CONFIG_MAPPING:
        raise InspectorError(f"{files.name} needs code from its own repository, which Stop Inspector never runs.")
    try:
        # The two `implementation` fields can name a kernel on the hub, which would run downloaded code.
        return AutoConfig.from_pretrained(
            files.folder, trust_remote_code=False, attn_implementation=None, experts_implementation=None
        )
    except Exception as error:  # each architecture validates its own fields, in its own way
        raise InspectorError(f"config.json of {files.name} cannot be used: {gist(error)}") from error
