"""Every provider's words for how an output ended. Gateways pass on each other's, so there is one list for all."""

from inspector.calls.call import Outcome
from inspector.trace.stop_rule import END_OF_TURN_REASONS, TOOL_CALL_REASONS

PAUSE_REASONS = ("pause_turn", "compaction", "continuation")
"""The provider expects to be sent the turn back, and then goes on with it."""

_WORDS = {
    Outcome.FINISHED: END_OF_TURN_REASONS,
    Outcome.TOOL_CALL: TOOL_CALL_REASONS,
    Outcome.STOP_SEQUENCE: ("stop_sequence",),
    Outcome.MAX_TOKENS: ("length", "max_tokens", "max_output_tokens"),
    Outcome.CONTEXT_LIMIT: ("model_length", "model_context_window_exceeded"),
    Outcome.FILTERED: (
        *("content_filter", "refusal", "content_filtered", "guardrail_intervened", "sensitive"),
        *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor"),
        *("image_safety", "image_prohibited_content", "image_recitation", "escalation"),
    ),
    Outcome.ERROR: (
        *("error", "failed", "schema_enforcement_failed", "malformed_model_output", "malformed_tool_use"),
        *("malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"),
        *("missing_thought_signature", "no_image", "pup_limited_disabled"),
    ),
    # The provider stopped or paused a turn that the model had not finished.
    Outcome.INTERRUPTED: (
        *("abort", "cancelled", "insufficient_system_resource", "server_timeout"),
        *("steered", "max_messages", "reasoning_deadline_exceeded", *PAUSE_REASONS),
    ),
}
_OUTCOMES = {word: outcome for outcome, words in _WORDS.items() for word in words}


def outcome_of(reason: str | None, streamed: bool = False) -> Outcome:
    if not reason:
        return Outcome.INTERRUPTED if streamed else Outcome.UNKNOWN
    return _OUTCOMES.get(reason.lower()) or Outcome.UNKNOWN
