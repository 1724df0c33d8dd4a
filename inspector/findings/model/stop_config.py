"""What a model's files say about stopping, whichever of them are present."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from transformers.utils.chat_template_utils import render_jinja_template

from inspector.common.errors import InspectorError, gist
from inspector.findings.finding import Finding
from inspector.storage.model_files import ModelFiles
from inspector.tokenizing.stop_sources import Settings, config_value, stop_sources
from inspector.tokenizing.turn_end import turn_end_spellings
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.model_info import WELL_KNOWN_STOPS, ModelInfo
from inspector.trace.trace import Message

_ROLES = ("bos", "eos", "pad", "unk")


@dataclass
class Setup:
    name: str
    config: Settings | None = None
    generation: Settings | None = None
    template: str | None = None
    ids: dict[str, int] = field(default_factory=dict)
    """The vocabulary, or only its added tokens if that is all there is."""
    specials: set[str] = field(default_factory=set)
    roles: dict[str, str] = field(default_factory=dict)
    """The tokenizer's spelling for each of bos, eos, pad and unk."""
    declared: dict[int, str] = field(default_factory=dict)
    """The added tokens as tokenizer_config.json numbers them."""
    vocabulary: Vocabulary | None = None
    adds_bos: bool = False
    adds_eos: bool = False
    is_gguf: bool = False
    unreadable: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    """Those that arose while reading."""

    @property
    def knows_default(self) -> bool:
        has_file = self.generation is not None or self.config is not None
        return has_file and "generation_config.json" not in self.unreadable

    @cached_property
    def spellings(self) -> dict[int, str]:
        return {token_id: spelling for spelling, token_id in self.ids.items()}

    @cached_property
    def turn_ends(self) -> list[str]:
        markers = self.specials | (self.ids.keys() & {*WELL_KNOWN_STOPS, self.roles.get("eos", "")})
        return turn_end_spellings(self.render, markers) if self.template else []

    @cached_property
    def info(self) -> ModelInfo:
        eos, turn_ends = self.ids.get(self.roles.get("eos", "")), map(self.ids.get, self.turn_ends)
        size = config_value(self.config, "vocab_size")
        return ModelInfo(
            name=self.name,
            vocab_size=size if type(size) is int else self.vocabulary.size if self.vocabulary else None,
            stop_sources=stop_sources(self.config, self.generation, eos, turn_ends, self.ids.get),
        )

    def render(self, chat: list[Message]) -> str:
        tokens = {f"{role}_token": spelling for role, spelling in self.roles.items()}
        return str(render_jinja_template([chat], chat_template=self.template, **tokens)[0][0])

    def label(self, token_id: int) -> str:
        return f"{self.spellings[token_id]} (id {token_id})" if token_id in self.spellings else f"id {token_id}"

    def skip(self, what: str, why: str) -> None:
        self.findings.append(Finding("not_checked", "note", f"Not checked: {what}.", why, "Check the complete model."))


def read_setup(files: ModelFiles, base: ModelFiles) -> Setup:
    """`base` supplies what an adapter's own folder lacks."""
    setup = Setup(files.name)

    def read(name: str) -> Settings | None:
        try:
            return (files if files.has(name) else base).read_json(name)
        except InspectorError as error:
            remedy = "Repair the file. Libraries fail on it, or ignore it without a word."
            setup.findings.append(Finding("invalid_json", "error", f"{name} cannot be read.", str(error), remedy))
            setup.unreadable.add(name)
            return None

    setup.config, setup.generation = read("config.json"), read("generation_config.json")
    source = files if files.has_tokenizer else base
    described = (read("special_tokens_map.json") or {}) | (read("tokenizer_config.json") or {})
    if not (setup.knows_default or setup.unreadable or source.has_tokenizer):
        raise InspectorError(f"{files.name} has no config.json, generation_config.json or tokenizer to check.")
    _take_description(setup, described, source)
    try:
        _take_tokenizer(setup, Vocabulary.load(source))
    except InspectorError as error:
        read("tokenizer.json")
        setup.skip("how stop spellings encode", gist(error))
    if not setup.knows_default:
        setup.skip("whether the turn end is a stop token", "No config.json or generation_config.json could be read.")
    return setup


def _take_description(setup: Setup, described: Settings, files: ModelFiles) -> None:
    added = described.get("added_tokens_decoder")
    for number, entry in added.items() if isinstance(added, dict) else ():
        if number.isdecimal() and (spelling := _spelling(entry)):
            setup.declared[int(number)], setup.ids[spelling] = spelling, int(number)
            setup.specials |= {spelling} if isinstance(entry, dict) and entry.get("special") else set()
    setup.roles = {role: spelling for role in _ROLES if (spelling := _spelling(described.get(f"{role}_token")))}
    setup.adds_bos, setup.adds_eos = (described.get(f"add_{role}_token") is True for role in ("bos", "eos"))
    template = files.folder / "chat_template.jinja"
    is_apart = template.is_file()
    setup.template = template.read_text("utf-8", "replace") if is_apart else _default(described.get("chat_template"))


def _take_tokenizer(setup: Setup, vocabulary: Vocabulary) -> None:
    tokenizer = vocabulary.tokenizer
    setup.vocabulary, setup.ids = vocabulary, tokenizer.get_vocab()
    setup.specials = set(tokenizer.convert_ids_to_tokens(list(vocabulary.special_ids)))
    setup.roles = {role: str(spelling) for role in _ROLES if (spelling := getattr(tokenizer, f"{role}_token"))}
    ids = vocabulary.encode("a", add_special_tokens=True)
    setup.adds_bos, setup.adds_eos = ids[:1] == [tokenizer.bos_token_id], ids[-1:] == [tokenizer.eos_token_id]


def _spelling(entry: Any) -> str | None:
    spelling = entry.get("content") if isinstance(entry, dict) else entry
    return spelling if isinstance(spelling, str) else None


def _default(template: Any) -> str | None:
    """Some models keep several templates by name."""
    if isinstance(template, list):
        template = next(
            (it.get("template") for it in template if isinstance(it, dict) and it.get("name") == "default"), None
        )
    return template if isinstance(template, str) else None
