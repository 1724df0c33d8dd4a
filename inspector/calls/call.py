"""One choice of one call to a provider, in the same shape for every API."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from msgspec import Raw

from inspector.trace.tool_calls import ToolCall

Api = Literal[
    "openai-chat", "openai-completions", "openai-responses", "anthropic", "gemini", "bedrock-converse", "ollama"
]
Json = bytes | Raw
"""A JSON value that is not parsed yet. Most of a log is prompts, which most rules never read."""


class Outcome(StrEnum):
    """How a call ended for its caller."""

    FINISHED = "finished"
    STOP_SEQUENCE = "stop_sequence"
    TOOL_CALL = "tool_call"
    MAX_TOKENS = "max_tokens"
    CONTEXT_LIMIT = "context_limit"
    FILTERED = "filtered"
    ERROR = "error"
    INTERRUPTED = "interrupted"
    UNKNOWN = "unknown"
    """The provider gave a reason that we do not know, or none in a response that was not streamed."""

    def __repr__(self) -> str:
        return repr(self.value)


COMPLETED = frozenset({Outcome.FINISHED, Outcome.STOP_SEQUENCE, Outcome.TOOL_CALL})
CUT = frozenset({Outcome.MAX_TOKENS, Outcome.CONTEXT_LIMIT})


@dataclass(slots=True, kw_only=True)
class Call:
    """None means that the log does not say. Not frozen, since a log makes millions and freezing triples the cost."""

    api: Api | None
    """None for an error body that fits several APIs, or a wrapper that keeps no provider's own response."""
    outcome: Outcome
    reported_reason: str | None = None
    """The provider's own word, as given."""
    inferred: str | None = None
    """Why `outcome` is not simply what was reported, as a sentence."""
    matched: str | int | None = None
    """The stop sequence or the stop token's id, from providers that say."""
    may_be_stop_sequence: bool = False
    """Whether `finished` may hide a stop sequence: the API has one word for both, and the request allows it."""
    model: str | None = None
    created: float | None = None
    """In seconds since 1970."""
    streamed: bool = False
    status: int | None = None
    error: str | None = None
    """The provider's message, for an error, a refusal or a filter."""

    answer: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    """Those that the caller is to run."""
    has_other_output: bool = False
    """An image, audio, or a tool that the provider ran itself. Such a call is not empty."""
    has_text: bool = True
    """False where the log leaves out what was said, so that nothing can be told from the text."""

    choice: int = 0
    choices: int = 1
    output_tokens: int | None = None
    """With reasoning. Providers count all choices together, so with several this is None unless it can be told."""
    all_output_tokens: int | None = None
    """Of all the choices together."""
    reasoning_tokens: int | None = None
    prompt_tokens: int | None = None

    max_tokens: int | None = None
    """The limit that the request set, under any of its names."""
    stop: tuple[str, ...] = ()
    wants_json: bool = False
    """Whether the request constrained the answer to JSON."""
    request: Json | None = None
