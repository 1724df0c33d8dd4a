"""Why the output ended, in one sentence."""

from dataclasses import dataclass

from inspector.common.wording import count, listed, one_line, quote
from inspector.trace.matcher import Ending
from inspector.trace.patterns import named_pushes, stop_pushes
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import UNNAMED_EOS_ID
from inspector.trace.trace import Trace
from inspector.trace.turn import Turn


@dataclass(frozen=True, slots=True)
class ServerVerdict:
    """How the server itself ended a run when it was sent the brakes."""

    text: str
    tokens: int | None
    finish_reason: str | None
    matched: int | str | None
    agrees: bool
    """Whether its text and finish reason are those of the trace's ending."""

    @property
    def sentence(self) -> str:
        length = "" if self.tokens is None else f" after {count(self.tokens, 'token')}"
        matched = "" if self.matched is None else f", on {quote(str(self.matched))}"
        outcome = "agrees" if self.agrees else "differs"
        return f"The server {outcome}: it reports finish_reason {self.finish_reason}{length}{matched}."


def verdict(trace: Trace, ending: Ending | None = None) -> str:
    ending = ending or trace.ending
    turn = trace.turn if ending is trace.ending else trace.turn_at(ending)
    spent = f", {turn.reasoning_tokens:,} of them reasoning" if turn.reasoning_tokens else ""
    place = _place(turn) if ending.finish_reason else ""
    return f"{_brake_verdict(trace, ending, spent)} {place}".rstrip()


def _place(turn: Turn) -> str:
    """Where the ending fell, unless that is in the answer."""
    if turn.ended_in == "reasoning":
        return "It ended in the reasoning." if turn.answer.strip() or turn.tool_calls else "The answer had not begun."
    if not turn.tool_calls:
        return ""
    if turn.ended_inside_call:
        name = turn.tool_calls[-1].name
        return f"It ended inside a call to {quote(name)}." if name else "It ended inside a tool call."
    names = dict.fromkeys(quote(call.name) if call.name else "a tool" for call in turn.tool_calls)
    return f"It called {listed(names)}."


def _brake_verdict(trace: Trace, ending: Ending, spent: str) -> str:
    length = ending.length + spent
    match ending.reason:
        case Reason.STOP_TOKEN:
            return _stop_token_verdict(trace, ending.matched or "", length)
        case Reason.STOP_SEQUENCE:
            is_models = ending.matched in trace.model.stop_sequences and not trace.brakes.stop
            whose = "The model's own" if is_models else "The"
            return f"{whose} stop sequence {quote(ending.matched or '')} ended the output after {length}."
        case Reason.MAX_TOKENS:
            return f"max_tokens cut the output after {length}."
        case Reason.CONTEXT_LIMIT:
            return (
                f"The context of {trace.model.context_size:,} tokens was full after {ending.length} of output{spent}."
            )
        case Reason.UNRECORDED if ending.note:
            return f"This trace cannot tell. {ending.note}"
        case Reason.UNRECORDED if trace.status is Status.FAILED:
            return f"The run failed after {length}, before any brake acted."
        case Reason.UNRECORDED if trace.status is Status.CANCELLED:
            return f"The run was cancelled after {length}, before any brake acted."
        case Reason.UNRECORDED:
            return f"No brake acts within the {ending.length} recorded{spent}."


def finish_line(trace: Trace, ending: Ending) -> str:
    """The ending in the words of OpenAI's API, and what ran."""
    parts = []
    if ending.finish_reason:
        parts.append(f"finish_reason: {ending.finish_reason}")
    if ending.engine:
        parts.append(f"{ending.engine} reports: {ending.engine_reason or 'nothing'}")
    sampling = trace.sampling
    seed = "no seed" if "seed" in trace.dropped_settings else f"seed {sampling.seed}"
    if "temperature" in trace.dropped_settings:
        parts.append("the server's own temperature")
    else:
        parts.append("greedy" if sampling.greedy else f"temperature {sampling.temperature:g}, {seed}")
    parts += _pushes(trace)
    if not trace.model.capabilities.raw_scores and not sampling.greedy and sampling.temperature != 1:
        parts.append("probabilities are after temperature")
    parts.append(trace.model.choice.typed)
    if asked := trace.requested_model:
        choices = {"revision": asked.revision, "number type": asked.dtype, "tokenizer": asked.tokenizer}
        parts += [f"{name} {value}" for name, value in choices.items() if value]
    return " · ".join(parts)


def _pushes(trace: Trace) -> list[str]:
    sampling, bias = trace.sampling, trace.brakes.eos_bias
    parts = [f"eos_bias {bias:+g}"] if bias else []
    if trace.as_recorded.brakes.eos_bias and not trace.model.capabilities.raw_scores:
        parts.append("probabilities are after the bias that the server was sent")
    counted = {"frequency_penalty": sampling.frequency_penalty, "presence_penalty": sampling.presence_penalty}
    parts += [f"{name} {value:g}" for name, value in counted.items() if value]
    if sampling.counts_tokens and trace.model.server_kind in ("llama.cpp", "ollama"):
        parts.append("this server's penalties count the prompt too")
    if sampling.length_penalty_factor != 1:
        parts.append(f"length penalty {sampling.length_penalty_factor:g} after step {sampling.length_penalty_start:,}")
    return parts


def _stop_token_verdict(trace: Trace, spelling: str, length: str) -> str:
    token_id = trace.find_token(spelling)
    step = trace.steps[trace.stream.first_step.get(token_id, -1)]
    if step.forced:
        return f"The forced stop token {step.label} ended the output after {length}."
    if pushed := stop_pushes(trace, trace.stream.first_step.get(token_id, -1)):
        return f"With {named_pushes(pushed)}, the stop token {step.label} ended the output after {length}."
    if token_id == UNNAMED_EOS_ID:
        return f"The model produced its stop token after {length}."
    if trace.prompt.messages and token_id in trace.model.stop_ids("template"):
        return f"The model ended its turn with {one_line(spelling)} after {length}."
    return f"The model produced the stop token {trace.token(token_id).label} after {length}."
