"""What someone who runs a GGUF file here should be told about it."""

from pathlib import Path

from gguf import Keys

from inspector.common.wording import quote
from inspector.tokenizing.gguf_header import read_metadata
from inspector.tokenizing.gguf_metadata import TOOL_TEMPLATE

CHECKED_ARCHITECTURES = ("llama", "qwen2", "qwen3", "qwen3moe", "gemma2", "gemma3", "phi3", "gpt2", "lfm2")
"""Those whose probabilities the tests hold against llama-server's."""

_KEYS = Keys.Tokenizer


def gguf_notes(path: Path, label: str) -> list[str]:
    keys = (Keys.General.ARCHITECTURE, _KEYS.MODEL, _KEYS.PRE, _KEYS.CHAT_TEMPLATE, TOOL_TEMPLATE)
    architecture, kind, pre, *templates = map(read_metadata(path, keys).get, keys)
    notes = []
    if not any(templates):
        notes.append(
            f"{label} has no chat template. Plain text goes in raw, and a chat gets llama.cpp's fallback, ChatML."
        )
    if kind == "gpt2" and not pre:
        notes.append(f"{label} names no pre-tokenizer, so it gets llama.cpp's default, which may split text wrongly.")
    if architecture not in CHECKED_ARCHITECTURES:
        notes.append(
            f"The architecture of {label}, {quote(str(architecture))}, has not been checked against llama.cpp, "
            "whose scores may differ."
        )
    return notes
