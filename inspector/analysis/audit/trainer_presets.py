"""The choices by which a trainer turns a row into labels."""

from dataclasses import dataclass, replace

from inspector.common.errors import InspectorError, check_whole
from inspector.common.wording import listed

LONGEST_EXAMPLE = 10_000_000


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

    def __post_init__(self) -> None:
        check_whole("The maximum length", self.max_length, 2, LONGEST_EXAMPLE)


PRESETS = {
    "trl": Recipe(append_eos=True, mask_prompt=True, mask_pad_id=False, bare_tokenizer=False),
    "collator": Recipe(append_eos=False, mask_prompt=False, mask_pad_id=True, bare_tokenizer=True),
}
PRESET_NAMES = {"trl": "TRL's SFTTrainer", "collator": "DataCollatorForLanguageModeling"}


def recipe_of(preset: str, max_length: int, **changes: bool | None) -> Recipe:
    if preset not in PRESETS:
        raise InspectorError(f"There is no preset called {preset!r}. Choose {listed(PRESETS, 'or')}.")
    return replace(PRESETS[preset], max_length=max_length, **{k: v for k, v in changes.items() if v is not None})
