"""How model families mark the parts of a turn. A model's own markers are learned from its template."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Part = Literal["reasoning", "answer", "tool_call"]


@dataclass(frozen=True, slots=True)
class Markers:
    """The text that opens and closes one part. With no closer, it runs to the next such opener or the turn's end."""

    part: Part
    opener: str
    closer: str = ""


class MessageFormat(NamedTuple):
    """A turn made of several messages. Each has a header, which says what part its body is."""

    starts: tuple[str, ...]
    bodies: dict[str, Part]
    """The tokens that end a header, and the part that follows unless the header names a channel or a recipient."""
    closers: tuple[str, ...]
    first_tokens: tuple[str, ...]
    """How an output in this format begins, for when the prompt is not known."""


KNOWN_MARKERS = (
    Markers("reasoning", "<think>", "</think>"),
    Markers("reasoning", "<thinking>", "</thinking>"),
    Markers("reasoning", "[THINK]", "[/THINK]"),  # Mistral
    Markers("reasoning", "<|channel>thought", "<channel|>"),  # Gemma 4
    Markers("reasoning", "<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    Markers("reasoning", "<seed:think>", "</seed:think>"),
    Markers("reasoning", "◁think▷", "◁/think▷"),  # Kimi
    Markers("answer", "<|START_RESPONSE|>", "<|END_RESPONSE|>"),  # Cohere
    Markers("tool_call", "<tool_call>", "</tool_call>"),  # Qwen, GLM, Hermes
    Markers("tool_call", "<|tool_call>", "<tool_call|>"),  # Gemma 4
    Markers("tool_call", "<|python_tag|>"),  # Llama 3
    Markers("tool_call", "[TOOL_CALLS]"),  # Mistral
    Markers("tool_call", "<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),  # DeepSeek V3 and R1
    Markers("tool_call", "<｜DSML｜ calls>", "</｜DSML｜ calls>"),  # DeepSeek V4
    Markers("tool_call", "<|tool_call_start|>", "<|tool_call_end|>"),  # LFM2
    Markers("tool_call", "<|START_ACTION|>", "<|END_ACTION|>"),  # Cohere
)

MESSAGE_FORMATS = (
    # gpt-oss and Muse
    MessageFormat(
        ("<|start|>",),
        {"<|message|>": "answer"},
        ("<|end|>", "<|return|>", "<|call|>", "<|eom|>", "<|eot|>"),
        ("<|channel|>", "<|start|>", " to=functions."),
    ),
    # Inkling
    MessageFormat(
        ("<|message_model|>",),
        {
            "<|content_thinking|>": "reasoning",
            "<|content_text|>": "answer",
            "<|content_invoke_tool_json|>": "tool_call",
        },
        ("<|end_message|>", "<|content_model_end_sampling|>"),
        ("<|content_thinking|>", "<|content_text|>"),
    ),
)
