"""What a trace remembers of its model, so that it can be read with no model present."""

from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.common.errors import InspectorError
from inspector.trace.capabilities import Ability, Capabilities
from inspector.trace.model_choice import ModelChoice
from inspector.trace.part_markers import Markers
from inspector.trace.settings import length_penalty_settings

Source = Literal["default", "generation_config", "config", "tokenizer", "template", "well_known"]

WELL_KNOWN_STOPS = (
    "<|endoftext|>",
    "</s>",
    "<|eot_id|>",
    "<|im_end|>",
    "<end_of_turn>",
    "<|end|>",
    "<|eom_id|>",
    "<|end_of_text|>",
    "<eos>",
    "<|return|>",
    "<|call|>",
    "<｜end▁of▁sentence｜>",
    "<|eot|>",
    "<end_of_utterance>",
    "<turn|>",
    "<|tool_response>",
    "<|flush|>",
    "<|calls|>",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelInfo:
    name: str
    vocab_size: int | None
    revision: str | None = None
    fingerprint: str | None = None
    """Of the weights in a folder, which has no revision and may be saved over."""
    tokenizer: str | None = None
    """Set when the model ran with a tokenizer other than its own."""
    dtype: str | None = None
    device: str | None = None
    context_size: int | None = None
    encoder_decoder: bool = False
    has_template: bool = False
    bos_id: int | None = None
    stop_sources: dict[Source, tuple[int, ...]] = field(default_factory=dict)
    """The stop ids that each source names. `default` is what transformers would use."""
    stop_sequences: tuple[str, ...] = ()
    """Those of an Ollama model's Modelfile. As in Ollama, they apply unless the request has some of its own."""
    generation_settings: dict[str, Any] = field(default_factory=dict)
    """The checkpoint's own generation settings, which are not applied until asked for."""
    versions: dict[str, str] = field(default_factory=dict)
    server: str | None = None
    server_kind: str | None = None
    """The program behind `server`, if it is one that offers more than OpenAI's API."""
    capabilities: Capabilities = field(default_factory=Capabilities)
    speedups: tuple[str, ...] = ()
    """The speed optimisations that were in use."""
    markers: tuple[Markers, ...] = ()
    """How its own templates mark the parts of a turn. The known families' markers apply as well."""

    @property
    def id_limit(self) -> int:
        """Every real id is below this."""
        return 2**31 if self.vocab_size is None else self.vocab_size

    def require(self, ability: Ability, action: str) -> None:
        if not getattr(self.capabilities, ability):
            raise InspectorError(self.cannot(action))

    def cannot(self, action: str) -> str:
        if not self.capabilities.reloads:
            return f"{self.name} cannot {action}: its weights were not kept."
        return f"{self.choice.label} cannot {action}: it only generates from the prompt to its own stop token."

    @property
    def placement(self) -> str:
        return f"served by {self.server}" if self.server else f"{self.dtype} on {self.device}"

    @property
    def choice(self) -> ModelChoice:
        """What to load to get this model again."""
        return ModelChoice(self.name, self.revision, self.dtype, tokenizer=self.tokenizer, server=self.server)

    def stop_ids(self, *sources: Source) -> tuple[int, ...]:
        """The ids that any of these sources name; with no argument, every candidate."""
        named = (self.stop_sources.get(source, ()) for source in sources or self.stop_sources)
        return tuple(dict.fromkeys(token_id for ids in named for token_id in ids))

    @property
    def recommended(self) -> dict[str, Any]:
        """The sampling that `generate()` would take from the checkpoint, as arguments for `trace`."""
        given = self.generation_settings
        settings = {"repetition_penalty": given.get("repetition_penalty"), "min_tokens": given.get("min_new_tokens")}
        if isinstance(pair := given.get("exponential_decay_length_penalty"), list | tuple) and len(pair) == 2:
            settings |= length_penalty_settings(pair)
        if given.get("do_sample"):
            fallbacks = {"temperature": 1.0, "top_k": 50, "top_p": None, "min_p": None}
            settings |= {name: given.get(name, fallback) for name, fallback in fallbacks.items()}
        return {name: value for name, value in settings.items() if value is not None}
