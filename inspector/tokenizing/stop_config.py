"""What a model's files say about stopping, whichever of them are present."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from inspector.common.errors import InspectorError
from inspector.tokenizing.chat_template import ChatTemplate
from inspector.tokenizing.stop_sources import Settings, config_value, stop_sources
from inspector.tokenizing.turn_end import turn_end_spellings
from inspector.trace.engines import ENGINES, default_stop_ids
from inspector.trace.model_info import WELL_KNOWN_STOPS, ModelInfo
from inspector.trace.request import Message
from inspector.trace.tokens import Token


@dataclass
class StopConfig:
    name: str
    model_config: Settings | None = None
    generation_config: Settings | None = None
    template: str | None = None
    token_ids: dict[str, int] = field(default_factory=dict)
    """The vocabulary, or only its added tokens if that is all there is."""
    special_tokens: set[str] = field(default_factory=set)
    special_tokens_map: dict[str, str] = field(default_factory=dict)
    """The tokenizer's spelling for each of bos, eos, pad and unk."""
    added_tokens: dict[int, str] = field(default_factory=dict)
    """As tokenizer_config.json numbers them."""
    tokenizer_size: int | None = None
    adds_bos: bool = False
    adds_eos: bool = False
    is_gguf: bool = False
    unreadable: dict[str, str] = field(default_factory=dict)
    """The files that could not be read, and why."""
    tokenizer_problem: str | None = None
    """Why the tokenizer could not be loaded."""

    @property
    def knows_default_stops(self) -> bool:
        """Whether the file that `generate()` takes its stop tokens from could be read."""
        has_file = self.generation_config is not None or self.model_config is not None
        return has_file and "generation_config.json" not in self.unreadable

    @cached_property
    def spellings(self) -> dict[int, str]:
        return {token_id: spelling for spelling, token_id in self.token_ids.items()}

    @property
    def turn_ends(self) -> list[str]:
        return [] if isinstance(self._probe, InspectorError) else self._probe

    @cached_property
    def _probe(self) -> list[str] | InspectorError:
        """The turn ends, or the bound that the template passed while they were looked for."""
        known_stops = self.token_ids.keys() & {*WELL_KNOWN_STOPS, self.special_tokens_map.get("eos", "")}
        try:
            return turn_end_spellings(self._render, self.special_tokens | known_stops) if self.template else []
        except InspectorError as error:
            return error

    @cached_property
    def info(self) -> ModelInfo:
        id_of = self.token_ids.get
        eos, turn_ends = id_of(self.special_tokens_map.get("eos", "")), map(id_of, self.turn_ends)
        size = config_value(self.model_config, "vocab_size")
        return ModelInfo(
            name=self.name,
            vocab_size=size if type(size) is int else self.tokenizer_size,
            stop_sources=stop_sources(self.model_config, self.generation_config, eos, turn_ends, id_of),
        )

    def render(self, chat: list[Message]) -> str:
        """A template that has passed a bound fails for every chat, so that the check reports it and waits once."""
        if isinstance(self._probe, InspectorError):
            raise self._probe
        return self._render(chat)

    def _render(self, chat: list[Message]) -> str:
        tokens = {f"{role}_token": spelling for role, spelling in self.special_tokens_map.items()}
        return ChatTemplate(self.template or "", tokens).render(chat)

    def engine_stop_ids(self, engine: str) -> tuple[int, ...]:
        rule = ENGINES[engine]
        if self.is_gguf:
            rule = replace(rule, stop_sources=("default", *rule.stop_sources))
        candidates = [Token(token_id=n, bytes=self.spellings.get(n, "").encode()) for n in self.info.stop_ids()]
        return default_stop_ids(rule, self.info, candidates)

    def is_ordinary(self, token_id: int) -> bool:
        """Whether it is plain text: not special, and not the tokenizer's EOS, a turn end or a well-known stop."""
        spelling = self.spellings.get(token_id)
        ends_text = token_id in self.info.stop_ids("tokenizer", "template", "well_known")
        return spelling is not None and spelling not in self.special_tokens and not ends_text

    def label(self, token_id: int) -> str:
        return f"{self.spellings[token_id]} (id {token_id})" if token_id in self.spellings else f"id {token_id}"
