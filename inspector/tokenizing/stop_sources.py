"""Which stop ids each of a model's files names."""

from collections.abc import Callable, Iterable
from typing import Any

from inspector.tokenizing.llama_cpp_stops import spelled_stop_ids
from inspector.trace.model_info import Source
from inspector.trace.settings import several

Settings = dict[str, Any]

FILE_NAMES: dict[Source, str] = {
    "config": "config.json",
    "generation_config": "generation_config.json",
    "tokenizer": "the tokenizer",
}


def config_value(config: Settings | None, name: str) -> Any:
    """A multimodal or encoder-decoder config.json keeps the text model's settings one level down."""
    levels = [config, *((config or {}).get(part) for part in ("decoder", "generator", "text_config"))]
    return next((level[name] for level in levels if isinstance(level, dict) and level.get(name) is not None), None)


def stop_sources(
    config: Settings | None,
    generation: Settings | None,
    tokenizer_eos: int | None,
    turn_ends: Iterable[int | None],
    id_of: Callable[[str], int | None],
) -> dict[Source, tuple[int, ...]]:
    in_config, in_generation = config_value(config, "eos_token_id"), (generation or {}).get("eos_token_id")
    named: dict[Source, Any] = {
        # A generation config that names no EOS does not fall back on config.json.
        "default": in_config if generation is None else in_generation,
        "generation_config": in_generation,
        "config": in_config,
        "tokenizer": tokenizer_eos,
        "template": turn_ends,
        "well_known": spelled_stop_ids(id_of),
    }
    return {source: tuple(dict.fromkeys(n for n in several(ids) if type(n) is int)) for source, ids in named.items()}
