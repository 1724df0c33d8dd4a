"""Which API wrote a document, told from its outermost keys."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Raw, field

from inspector.calls.call import Call, Json
from inspector.calls.events import Event
from inspector.calls.providers import anthropic, bedrock, gemini, llama_cpp, ollama, openai_chat, openai_responses
from inspector.calls.providers.decoding import ABSENT, Fields, decode
from inspector.calls.providers.errors import Error, as_error

_ANTHROPIC_EVENTS = ("message_start", "message_delta", "content_block_")


class Provider(Protocol):
    def calls(self, documents: Sequence[Json], streamed: bool) -> list[Call]: ...

    def events(self, documents: Sequence[Json], streamed: bool) -> list[Event]: ...


class Shape(Fields):
    choices: list[Fields] | None = None
    candidates: list[Fields] | None = None
    output: list[Fields] | Fields | None = None
    type: str | None = None
    object: str | None = None
    done: bool | None = None
    stop: Raw = ABSENT
    content: Raw = ABSENT
    usage: Raw = ABSENT
    model: Raw = ABSENT
    stop_reason: Raw = ABSENT
    bedrock_reason: str | None = field(default=None, name="stopReason")
    feedback: Fields | None = field(default=None, name="promptFeedback")
    prompt_feedback: Fields | None = None
    gemini_usage: Fields | None = field(default=None, name="usageMetadata")
    message_start: Fields | None = field(default=None, name="messageStart")
    block_delta: Fields | None = field(default=None, name="contentBlockDelta")
    message_stop: Fields | None = field(default=None, name="messageStop")
    stream: list[Raw] | bool | None = None
    """boto's envelope around a stream's events."""
    error: Error | str | bool | None = None
    boto_error: Error | None = field(default=None, name="Error")
    aws_error: str | None = field(default=None, name="__type")

    def of_whole(self) -> Provider | None:
        """For documents that are never an event of a stream."""
        if self.object == "response" or (isinstance(self.output, list) and (self.object or self.model != ABSENT)):
            return openai_responses
        if self.bedrock_reason:
            return bedrock
        is_message = self.type == "message" and self.usage != ABSENT
        if is_message or (self.stop_reason != ABSENT and (self.type == "message" or self.content != ABSENT)):
            return anthropic
        return None

    def of_either(self) -> Provider | None:
        """For APIs whose events look like their whole responses."""
        if self.choices is not None:
            return openai_chat
        if self.candidates is not None or self.feedback or self.prompt_feedback or self.gemini_usage:
            return gemini
        if self.done is not None and self.model != ABSENT:
            return ollama
        if self.content != ABSENT and bytes(self.stop) in (b"true", b"false"):
            return llama_cpp
        return None

    def of_event(self) -> Provider | None:
        """For documents that are only ever an event of a stream."""
        if self.type and self.type.startswith("response."):
            return openai_responses
        if self.type and self.type.startswith(_ANTHROPIC_EVENTS):
            return anthropic
        return bedrock if self.message_start or self.block_delta or self.message_stop else None

    def failure(self, document: Json) -> Error | None:
        if self.error or self.boto_error:
            return as_error(self.boto_error or (None if isinstance(self.error, bool) else self.error))
        if self.aws_error or self.type == "error" or self.object == "error":
            error = decode(document, Error)
            error.code = error.code or self.aws_error
            return error
        return None
