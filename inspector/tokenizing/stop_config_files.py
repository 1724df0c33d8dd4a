"""Reading a stop configuration from a model folder's JSON files, chat template and tokenizer."""

from typing import Any

from inspector.common.errors import InspectorError, gist
from inspector.storage.model_files import GgufFile, ModelFiles
from inspector.tokenizing.gguf_metadata import read_gguf
from inspector.tokenizing.stop_config import StopConfig
from inspector.tokenizing.stop_sources import Settings
from inspector.tokenizing.vocabulary import Vocabulary, processor_template

_ROLES = ("bos", "eos", "pad", "unk")


def read_stop_config(files: ModelFiles, base: ModelFiles) -> StopConfig:
    """`base` supplies what an adapter's own folder lacks."""
    if isinstance(files, GgufFile):
        return read_gguf(files.path, files.name)
    config = StopConfig(files.name)

    def read(name: str) -> Settings | None:
        try:
            return (files if files.has(name) else base).read_json(name)
        except InspectorError as error:
            config.unreadable[name] = str(error)
            return None

    config.model_config, config.generation_config = read("config.json"), read("generation_config.json")
    source = files if files.has_tokenizer else base
    tokenizer_config = (read("special_tokens_map.json") or {}) | (read("tokenizer_config.json") or {})
    if not (config.knows_default_stops or config.unreadable or source.has_tokenizer):
        raise InspectorError(f"{files.name} has no config.json, generation_config.json or tokenizer to check.")
    config.adapter_config = read("adapter_config.json") if files is not base else None
    _read_tokenizer_config(config, tokenizer_config, source)
    try:
        config.template = config.template or processor_template(source)
    except InspectorError as error:
        config.unreadable["chat_template.json"] = str(error)
    try:
        _read_tokenizer(config, Vocabulary.load(source))
    except InspectorError as error:
        read("tokenizer.json")  # to report it if it is invalid JSON
        config.tokenizer_problem = gist(error)
    return config


def _read_tokenizer_config(config: StopConfig, tokenizer_config: Settings, files: ModelFiles) -> None:
    added = tokenizer_config.get("added_tokens_decoder")
    for number, entry in added.items() if isinstance(added, dict) else ():
        if number.isdecimal() and (spelling := _spelling(entry)):
            config.added_tokens[int(number)], config.token_ids[spelling] = spelling, int(number)
            config.special_tokens |= {spelling} if isinstance(entry, dict) and entry.get("special") else set()
    config.special_tokens_map = {
        role: spelling for role in _ROLES if (spelling := _spelling(tokenizer_config.get(f"{role}_token")))
    }
    config.adds_bos, config.adds_eos = (tokenizer_config.get(f"add_{role}_token") is True for role in ("bos", "eos"))
    template_file = files.folder / "chat_template.jinja"
    if template_file.is_file():
        config.template = template_file.read_text("utf-8", "replace")
    else:
        config.template = _default_template(tokenizer_config.get("chat_template"))


def _read_tokenizer(config: StopConfig, vocabulary: Vocabulary) -> None:
    tokenizer = vocabulary.tokenizer
    config.tokenizer_size, config.token_ids = vocabulary.size, tokenizer.get_vocab()
    config.encode, config.other_added_tokens = vocabulary.encode, set(tokenizer.get_added_vocab())
    config.special_tokens = {spelling for spelling, n in config.token_ids.items() if n in vocabulary.special_ids}
    config.special_tokens_map = {
        role: str(spelling) for role in _ROLES if (spelling := getattr(tokenizer, f"{role}_token"))
    }
    ids = vocabulary.encode("a", add_special_tokens=True)
    config.adds_bos, config.adds_eos = ids[:1] == [tokenizer.bos_token_id], ids[-1:] == [tokenizer.eos_token_id]


def _spelling(entry: Any) -> str | None:
    spelling = entry.get("content") if isinstance(entry, dict) else entry
    return spelling if isinstance(spelling, str) else None


def _default_template(template: Any) -> str | None:
    """Some models keep several templates by name."""
    if isinstance(template, list):
        template = next(
            (it.get("template") for it in template if isinstance(it, dict) and it.get("name") == "default"), None
        )
    return template if isinstance(template, str) else None
