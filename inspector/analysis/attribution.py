"""Which parts of a prompt push EOS up or down: its probability with each part left out, at every step."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inspector.analysis.prompt_parts import Span, without
from inspector.common.wording import count, percent, quote
from inspector.trace.request import TextOrMessages
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token
from inspector.trace.trace import Trace

Probabilities = tuple[float | None, ...]
"""EOS's raw probability at each step, and None where it is unknown."""

DEFAULT_BUDGET = 64
MOST_BUDGET = 1_024
_NOTICEABLE = 0.001


@dataclass(frozen=True, kw_only=True)
class PromptPart:
    span: Span = field(repr=False)
    name: str
    """As a sentence would name it."""
    probability: float | None = None
    """EOS's at the attribution's step, without this part."""
    probabilities: Probabilities = field(default=(), repr=False)
    """The same at every step. Empty if the prompt cannot be sent without this part."""
    note: str = ""
    """Why it has no figure, or what else changes without it."""

    @property
    def text(self) -> str:
        return self.span.text

    @property
    def kind(self) -> str:
        return self.span.kind

    def at(self, step: int) -> float | None:
        return self.probabilities[step] if step < len(self.probabilities) else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Attribution:
    trace: Trace
    step: int
    probabilities: Probabilities = ()
    """With the whole prompt, measured as the parts were."""
    parts: tuple[PromptPart, ...] = ()
    """In the order of the prompt, each before the parts inside it."""
    unmeasured: int = 0
    """Parts that were not reached."""
    budget: int = DEFAULT_BUDGET
    status: Status = Status.WHOLE

    def __repr__(self) -> str:
        return f"<Attribution at step {self.step}{'' if self.is_whole else ', partial'}: {self.sentence}>"

    @property
    def probability(self) -> float | None:
        return self.at(self.step)

    @property
    def is_whole(self) -> bool:
        return self.status is Status.WHOLE and not self.unmeasured

    @property
    def sentence(self) -> str:
        return self.sentence_at(self.step)

    @property
    def shortfall(self) -> str:
        """Why it is partial, or nothing."""
        if self.is_whole:
            return ""
        left = f"with {count(self.unmeasured, 'part')} not measured"
        if self.status is not Status.WHOLE:
            return f"Partial: {self.status}, {left}."
        return (
            f"Partial: the budget of {count(self.budget, 'edited prompt')} ran out, {left}. "
            f"The passages that matter most at step {self.step} were split first."
        )

    @cached_property
    def finest(self) -> tuple[PromptPart, ...]:
        """The measured parts with no measured part inside them."""
        measured = [part for part in self.parts if part.probabilities]
        pairs = zip(measured, [*measured[1:], None], strict=False)
        return tuple(part for part, following in pairs if not (following and part.span.holds(following.span)))

    def at(self, step: int) -> float | None:
        return self.probabilities[step] if step < len(self.probabilities) else None

    def change(self, part: PromptPart, step: int) -> float | None:
        """How much higher EOS's probability is without the part."""
        whole, edited = self.at(step), part.at(step)
        return None if whole is None or edited is None else edited - whole

    def strongest(self, step: int) -> PromptPart | None:
        """The finest part that moves EOS most or, if the baseline is unknown, that leaves it highest."""
        known = [part for part in self.finest if part.at(step) is not None]
        return max(known, key=lambda part: abs((part.at(step) or 0) - (self.at(step) or 0)), default=None)

    def sentence_at(self, step: int) -> str:
        if not self.finest:
            return "No part of this prompt can be left out." if self.is_whole else "No part was measured."
        if step >= len(self.probabilities):
            return "This step was not measured."
        part, whole = self.strongest(step), self.at(step)
        if part is None:
            return f"EOS here is {percent(whole)}. The server does not give its probability without any of the parts."
        opening = f"Without {part.name}, EOS here would be {percent(part.at(step))}"
        if whole is None:
            return f"{opening}. With it, the server does not give EOS's probability."
        changes = [self.change(it, step) for it in self.parts if it.probabilities]
        if any(abs(change or 0) >= _NOTICEABLE for change in changes):
            return f"{opening} instead of {percent(whole)}."
        nothing = "No one part" if self.is_whole and None not in changes else "No part with a known figure"
        if percent(part.at(step)) == percent(whole):
            return f"{nothing} moves EOS here much: it is {percent(whole)}."
        return f"{opening} instead of {percent(whole)}. {nothing} moves it much."

    def prompt_without(self, part: PromptPart) -> TextOrMessages:
        """To run, and see whether the ending really moves."""
        return without(written(self.trace), part.span)

    def mismatch(self, trace: Trace) -> str | None:
        """Why these figures are not those of this trace. A limit or a stop sequence changes none of them."""
        own = self.trace
        models = [(it.model.choice, it.model.fingerprint, it.prompt, it.extra_body) for it in (own, trace)]
        steps = zip(own.steps, trace.steps, strict=False)
        if models[0] != models[1] or not all(_is_same_token(*pair) for pair in steps):
            return "belongs to another trace"
        return None if set(own.stop_ids) == set(trace.stop_ids) else "was made for other stop tokens"

    def document(self) -> dict[str, Any]:
        """As JSON data."""
        parts = [
            {
                "text": part.text,
                "kind": part.kind,
                "message": part.span.messages.start if self.trace.prompt.messages else None,
                "probability": part.probability,
                "probabilities": list(part.probabilities),
                "note": part.note or None,
            }
            for part in self.parts
        ]
        return {
            "sentence": self.sentence,
            "step": self.step,
            "stop_tokens": list(self.trace.stop_ids),
            "probability": self.probability,
            "probabilities": list(self.probabilities),
            "whole": self.is_whole,
            "status": str(self.status),
            "budget": self.budget,
            "unmeasured": self.unmeasured,
            "parts": parts,
        }


def _is_same_token(one: Token, other: Token) -> bool:
    """A server may give a token's id only later."""
    return one.token_id == other.token_id or (min(one.token_id, other.token_id) < 0 and one.bytes == other.bytes)


def written(trace: Trace) -> TextOrMessages:
    return trace.prompt.messages or trace.prompt.raw or ""


def default_step(trace: Trace) -> int:
    """Where the model ended its answer, or came closest to it if something else cut it."""
    last = max(0, trace.ending.tokens - 1)
    if trace.ending.reason is Reason.STOP_TOKEN:
        return last
    return max(range(last, -1, -1), key=lambda step: trace.steps[step].eos_probability or 0)


def part_name(prompt: TextOrMessages, span: Span) -> str:
    first = span.messages.start
    if span.kind == "messages":
        return f"messages {first + 1} to {span.messages.stop}"
    if span.kind == "message" and not isinstance(prompt, str):
        return f"the {prompt[first]['role']} message {quote(span.text, 48)}"
    return f"the passage {quote(span.text)}" if span.kind == "passage" else quote(span.text)
