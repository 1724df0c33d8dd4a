"""The choices in which one generation loop differs from another. The defaults are the inspector's own."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from inspector.trace.model_info import Source

END_OF_TURN_REASONS = ("stop", "eos", "eos_token", "end_turn", "completed")
TOOL_CALL_REASONS = ("tool_calls", "function_call", "tool_use")
NORMAL_FINISH_REASONS = END_OF_TURN_REASONS + TOOL_CALL_REASONS
"""What servers report when the model ended its own turn."""


class Reason(StrEnum):
    STOP_TOKEN = "stop_token"
    STOP_SEQUENCE = "stop_sequence"
    MAX_TOKENS = "max_tokens"
    CONTEXT_LIMIT = "context_limit"
    UNRECORDED = "unrecorded"
    """The trace runs out before any brake acts."""

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    name: str | None = None
    stop_sources: tuple[Source, ...] = ("default",)
    """Where stop tokens come from when the caller names none."""
    priority: tuple[Reason, ...] = (Reason.STOP_TOKEN, Reason.STOP_SEQUENCE, Reason.MAX_TOKENS, Reason.CONTEXT_LIMIT)
    """Which brake is reported when several act on one step."""
    winner: Literal["earliest_start", "earliest_end", "list_order"] = "earliest_start"
    """Which stop sequence counts when several match on one step."""
    keeps_stop_text: bool = False
    counts_stop_token: bool = True
    sees_special_tokens: bool = True
    sees_prompt: bool = False
    sees_stop_token: bool = True
    """Whether the text of the stop token itself is searched for stop sequences."""
    matches_inside_tokens: bool = True
    waits_for_whole_characters: bool = False
    drops_unfinished_character: bool = False
    """Whether the tokens that were still waiting for the rest of a character are left out of the text."""
    returns_raw_text: bool = False
    """Whether the text keeps the spellings of special tokens, and loses only the bytes that make no character."""
    min_tokens: Literal["masks", "masks_and_delays_sequences", "unsupported"] = "masks"
    has_logit_bias: bool = True
    reports: dict[Reason, str] = field(default_factory=dict)
    """What the engine calls each ending."""


OWN_RULE = Rule()
