"""The choices by which a trainer turns a row into labels."""

from dataclasses import dataclass, replace
from typing import Any

from inspector.common.errors import InspectorError, check_text, check_whole
from inspector.common.wording import listed

LONGEST_EXAMPLE = 10_000_000
PACKINGS = ("bfd", "bfd_split", "wrapped")
TRUNCATIONS = ("keep_start", "keep_end")
OPTIONS = ("template", "eos_token", "packing", "truncation")
"""Those that only some presets follow."""
LIVE = "trainer"
"""Stands for a preset in the audit of a live trainer."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    max_length: int = 1024
    append_eos: bool
    """To text that does not already end with it. A chat gets only what its template writes."""
    mask_prompt: bool
    """By position, in rows that have a prompt and a completion."""
    mask_pad_id: bool
    """Every token with the pad id, or with EOS's id if there is no pad token."""
    assistant_only: bool = False
    bare_tokenizer: bool
    """Text goes straight to the tokenizer, which may double BOS and keeps its closing tokens when it truncates."""
    template: str | None = None
    """The trainer's own name for a template."""
    eos_token: str | None = None
    """In place of the tokenizer's."""
    packing: str | None = None
    truncation: str | None = None
    """Left out, the start is kept."""

    def __post_init__(self) -> None:
        check_whole("The maximum length", self.max_length, 2, LONGEST_EXAMPLE)
        for name, value in (("The template's name", self.template), ("The EOS token", self.eos_token)):
            if value is not None:
                check_text(name, value, 200)
        for name, value, choices in (("packing", self.packing, PACKINGS), ("truncation", self.truncation, TRUNCATIONS)):
            if value is not None and value not in choices:
                raise InspectorError(f"There is no {name} called {value!r}. Choose {listed(choices, 'or')}.")

    @property
    def splits_rows(self) -> bool:
        """A long row goes on in another sequence, so nothing is cut off."""
        return self.packing in ("bfd_split", "wrapped")


_REPLIES_ONLY = Recipe(append_eos=True, mask_prompt=True, mask_pad_id=False, assistant_only=True, bare_tokenizer=False)
PRESETS = {
    "trl": Recipe(append_eos=True, mask_prompt=True, mask_pad_id=False, bare_tokenizer=False),
    "collator": Recipe(append_eos=False, mask_prompt=False, mask_pad_id=True, bare_tokenizer=True),
    "axolotl": _REPLIES_ONLY,
    "llama-factory": _REPLIES_ONLY,
}
PRESET_NAMES = {
    "trl": "TRL's SFTTrainer",
    "collator": "DataCollatorForLanguageModeling",
    "axolotl": "axolotl",
    "llama-factory": "LLaMA-Factory",
}
PRESET_OPTIONS = {
    "trl": ("eos_token", "packing", "truncation"),
    "collator": ("eos_token",),
    "axolotl": ("eos_token", "truncation"),
    "llama-factory": ("template",),
}
"""What the page offers, without importing each preset to ask it."""
PRESET_MODULES = {"trl": "trl_sft", "collator": "collator", "axolotl": "axolotl", "llama-factory": "llama_factory"}
_AS_LABELLED = Recipe(append_eos=False, mask_prompt=False, mask_pad_id=False, bare_tokenizer=False)


def recipe_of(preset: str, max_length: int, **changes: Any) -> Recipe:
    if preset not in (*PRESETS, LIVE):
        raise InspectorError(f"There is no preset called {preset!r}. Choose {listed(PRESETS, 'or')}.")
    given = {name: value for name, value in changes.items() if value is not None}
    return replace(PRESETS.get(preset, _AS_LABELLED), max_length=max_length, **given)
