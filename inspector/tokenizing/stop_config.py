"""What a model's files say about stopping, whichever of them are present."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from inspector.common.errors import InspectorError
from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.tokenizing.stop_sources import Settings, config_value, stop_sources
from inspector.tokenizing.turn_end import Markers, TurnEnd, TurnEnds, find_turn_ends
from inspector.tokenizing.turn_probes import Probes, render_probes
from inspector.trace.engines import ENGINES, default_stop_ids
from inspector.trace.model_info import ModelInfo
from inspector.trace.tokens import Token

# How byte-level BPE and SentencePiece spell a line break and a space.
_WHITESPACE = str.maketrans("ĊĠ▁", "\n  ")


@dataclass
class StopConfig:
    name: str
    model_config: Settings | None = None
    generation_config: Settings | None = None
    adapter_config: Settings | None = None
    template: str | None = None
    token_ids: dict[str, int] = field(default_factory=dict)
    """The vocabulary, or only its added tokens if that is all there is."""
    special_tokens: set[str] = field(default_factory=set)
    other_added_tokens: set[str] = field(default_factory=set)
    special_tokens_map: dict[str, str] = field(default_factory=dict)
    """The tokenizer's spelling for each of bos, eos, pad and unk."""
    added_tokens: dict[int, str] = field(default_factory=dict)
    """As tokenizer_config.json numbers them."""
    tokenizer_size: int | None = None
    adds_bos: bool = False
    adds_eos: bool = False
    encode: Callable[[str], list[int]] | None = None
    """None without a tokenizer."""
    gguf_stop_ids: tuple[int, ...] | None = None
    """What llama.cpp stops on, if this is a GGUF file."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The files that could not be read, and why."""
    tokenizer_problem: str | None = None
    """Why the tokenizer could not be loaded."""

    @property
    def is_gguf(self) -> bool:
        return self.gguf_stop_ids is not None

    @property
    def knows_default_stops(self) -> bool:
        """Whether the file that `generate()` takes its stop tokens from could be read."""
        has_file = self.generation_config is not None or self.model_config is not None
        return has_file and "generation_config.json" not in self.unreadable

    @cached_property
    def spellings(self) -> dict[int, str]:
        return {token_id: spelling for spelling, token_id in self.token_ids.items()}

    @cached_property
    def probes(self) -> Probes | InspectorError | None:
        """What the template writes, or why it cannot render a reply. None without a template."""
        if not (source := self.template):
            return None
        tokens = {f"{role}_token": spelling for role, spelling in self.special_tokens_map.items()}
        try:
            return render_probes(
                lambda chats, options: ChatTemplate(source, {**tokens, **options}).render_many(chats),
                TemplateRefusedError,
            )
        except InspectorError as error:
            return error

    @property
    def turn_ends(self) -> list[str]:
        return self.template_ends.spellings

    @cached_property
    def template_ends(self) -> TurnEnds:
        if not isinstance(self.probes, Probes):
            return TurnEnds()
        added = self.special_tokens | self.other_added_tokens | set(self.added_tokens.values())
        eos, bos = map(self.special_tokens_map.get, ("eos", "bos"))
        return find_turn_ends(
            self.probes, Markers(added & self.token_ids.keys(), self.token_ids.__contains__, eos, bos)
        )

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

    @property
    def stop_ids(self) -> tuple[int, ...]:
        """What the engine that the files are made for stops on."""
        return self.engine_stop_ids("llama.cpp" if self.is_gguf else "transformers")

    def engine_stop_ids(self, engine: str) -> tuple[int, ...]:
        if self.gguf_stop_ids is not None:
            return self.gguf_stop_ids
        candidates = [Token(token_id=n, bytes=self.spellings.get(n, "").encode()) for n in self.info.stop_ids()]
        return default_stop_ids(ENGINES[engine], self.info, candidates)

    def unheeded(self, stop_ids: tuple[int, ...]) -> list[TurnEnd]:
        """The turn ends that an output runs past with these stop tokens."""
        stops = set(map(self.spellings.get, stop_ids))
        return [end for end in self.template_ends.all if stops.isdisjoint((end.token, *end.alternatives))]

    def is_inside_turn(self, token_id: int) -> bool:
        return self.spellings.get(token_id) in self.template_ends.inside

    @cached_property
    def splits_turn_end(self) -> bool:
        """Whether the tokenizer breaks a reply's end into pieces when it follows a word or a full stop."""
        ends = self.template_ends
        if not (self.encode and ends.reply):
            return False
        texts = (reply + ends.after_answer + ends.reply.token for reply in ("a cab", "a cab."))
        return any(self.token_ids[ends.reply.token] not in self.encode(text) for text in texts)

    def is_plain_turn_end(self, text: str) -> bool:
        """Whether stopping on this text ends a reply, under a template that puts no token after one."""
        between = self.template_ends.plain_text
        return bool(text.strip(" ")) and (text in between if text.strip() else between.startswith(text))

    def stops_on_plain_text(self, stop_ids: tuple[int, ...]) -> bool:
        return any(self.is_plain_turn_end(self.spellings.get(n, "").translate(_WHITESPACE)) for n in stop_ids)

    def is_ordinary(self, token_id: int) -> bool:
        """Whether it is plain text: not special, and not the tokenizer's EOS, a turn end or a well-known stop."""
        spelling = self.spellings.get(token_id)
        ends_text = token_id in self.info.stop_ids("tokenizer", "template", "well_known")
        ends_text = ends_text or self.stops_on_plain_text((token_id,)) or spelling in self.template_ends.doubtful
        ends_text = ends_text or any(spelling in end.alternatives for end in self.template_ends.all)
        return spelling is not None and spelling not in self.special_tokens and not ends_text

    def label(self, token_id: int) -> str:
        return f"{self.spellings[token_id]} (id {token_id})" if token_id in self.spellings else f"id {token_id}"
