"""What is wrong with each side's answer to one prompt. Length alone is never a fault."""

from dataclasses import dataclass
from typing import Literal

from inspector.common.wording import count
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.findings.trace import diagnose
from inspector.trace.patterns import STOPPED, find_loop, step_at
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.stop_rule import Reason
from inspector.trace.stream import shared_length
from inspector.trace.structures import open_structure
from inspector.trace.trace import Trace

Fault = Literal["runaway", "loop", "empty", "early stop", "leaked marker"]
Change = Literal["worse", "better", "undecided", "other fault", "longer", "shorter", "alike"]

_FAULT_OF: dict[str, Fault] = {
    rules.INVENTED_TURN.code: "runaway",
    rules.TURN_END_NOT_STOP.code: "runaway",
    rules.SPECIAL_TOKEN_LEAK.code: "leaked marker",
    rules.STOP_SPELLED_AS_TEXT.code: "leaked marker",
}
_LEAST_HORIZON = 512
_MUCH = 2  # times as long
_FEW_TOKENS = 8


def horizon(max_tokens: int) -> int:
    """How far an answer that max_tokens cut is followed, to tell a long answer from one that does not end."""
    return min(max(2 * max_tokens, _LEAST_HORIZON), MOST_TOKENS)


@dataclass(frozen=True)
class Side:
    trace: Trace
    tokens: int
    """How long the answer is when it is given room, or how far it was followed."""
    stopped: bool
    faults: tuple[Fault, ...]

    @property
    def description(self) -> str:
        length = count(self.tokens, "token")
        return ", ".join([*self.faults, length if self.stopped else f"no end in {length}"])


@dataclass(frozen=True)
class PromptPair:
    index: int
    baseline: Side
    candidate: Side

    @classmethod
    def of(cls, index: int, baseline: Trace, candidate: Trace) -> "PromptPair":
        # Neither side is judged on more than the other had the chance to show.
        followed = [len(it.steps) for it in (baseline, candidate) if _is_open(it)]
        limit = min(followed, default=MOST_TOKENS)
        return cls(index, _side(baseline, candidate, limit), _side(candidate, baseline, limit))

    @property
    def change(self) -> Change:
        old, new = self.baseline, self.candidate
        if old.faults != new.faults:
            return "other fault" if old.faults and new.faults else "worse" if new.faults else "better"
        if not old.faults and old.stopped and not new.stopped and _is_open(new.trace):
            return "undecided"
        if not old.faults and new.tokens >= _MUCH * old.tokens + _FEW_TOKENS:
            return "longer"
        return "shorter" if not old.faults and old.tokens >= _MUCH * new.tokens + _FEW_TOKENS else "alike"

    @property
    def parted_at(self) -> int:
        """The candidate's first step that is unlike the baseline's. By text, as their tokenizers may differ."""
        old, new = ("".join(step.text for step in it.trace.steps) for it in (self.baseline, self.candidate))
        shared = shared_length(old, new)
        return step_at(self.candidate.trace, min(shared, len(self.baseline.trace.text_with_special_tokens)))


def _is_open(trace: Trace) -> bool:
    """Whether it was cut, and not followed far enough to say whether it ends."""
    roomy = trace.with_limit(MOST_TOKENS)
    is_short = len(trace.steps) < horizon(trace.brakes.max_tokens)
    return roomy.ending.reason is Reason.UNRECORDED and is_short and not find_loop(roomy)


def _side(trace: Trace, other: Trace, limit: int) -> Side:
    own, others = trace.with_limit(MOST_TOKENS), other.with_limit(MOST_TOKENS)
    seen = trace.with_limit(limit) if limit < len(trace.steps) else own
    stopped, tokens = own.ending.reason in STOPPED, own.ending.tokens
    faults = {_FAULT_OF[it.code] for it in diagnose(seen) if it.code in _FAULT_OF and _counts(it, seen)}
    if not stopped and (loop := find_loop(own)) and loop.start + 2 * loop.period <= limit:
        faults.add("loop")
    elif not stopped and not _is_open(trace) and others.ending.reason in STOPPED:
        faults |= {"runaway"} if tokens >= _MUCH * others.ending.tokens else set()
    elif stopped and own.turn.is_empty:
        faults.add("empty")
    elif own.ending.reason is Reason.STOP_TOKEN and _is_much_too_early(own, others):
        faults.add("early stop")
    return Side(trace, tokens, stopped, tuple(sorted(faults)))


def _counts(finding: Finding, trace: Trace) -> bool:
    """A fine-tune may write special tokens of its own by design, but not those that mark the prompt's turns."""
    return finding.severity != "note" or trace.steps[finding.step or 0].token_id in trace.prompt.ids


def _is_much_too_early(trace: Trace, other: Trace) -> bool:
    """A terse answer is no fault, so it must also break off."""
    if trace.turn.tool_calls or other.ending.tokens < _MUCH * trace.ending.tokens + _FEW_TOKENS:
        return False
    answer, others = trace.turn.answer.strip(), other.turn.answer.strip()
    if answer.endswith((",", ":", "，", "：")) or open_structure(answer):
        return True
    rest = others.removeprefix(answer) if others.startswith(answer) else ""
    return answer[-1:].isalnum() and rest.lstrip(" ")[:1].isalnum()
