"""What to audit, and under which trainer's rules."""

from dataclasses import dataclass, field

from inspector.analysis.audit.trainer_presets import Recipe, recipe_of
from inspector.findings.registry import known_codes


@dataclass(frozen=True)
class AuditRequest:
    """A switch that is None follows the preset."""

    file: str
    tokenizer: str
    max_length: int = 1024
    preset: str = "trl"
    columns: dict[str, str] = field(default_factory=dict)
    """The column for text, messages, or prompt and completion. Left empty, they are found by name."""
    append_eos: bool | None = None
    mask_prompt: bool | None = None
    mask_pad_id: bool | None = None
    assistant_only: bool | None = None
    ignore: tuple[str, ...] = ()
    encoding: str | None = None
    """Left out, it is detected."""
    template: str | None = None
    eos_token: str | None = None
    packing: str | None = None
    truncation: str | None = None

    def __post_init__(self) -> None:
        _ = self.recipe  # refuses a bad preset or option before anything is loaded
        object.__setattr__(self, "ignore", known_codes(self.ignore))

    @property
    def recipe(self) -> Recipe:
        return recipe_of(
            self.preset,
            self.max_length,
            append_eos=self.append_eos,
            mask_prompt=self.mask_prompt,
            mask_pad_id=self.mask_pad_id,
            assistant_only=self.assistant_only,
            template=self.template,
            eos_token=self.eos_token,
            packing=self.packing,
            truncation=self.truncation,
        )
