"""A trace or a logged call, in the one shape on which stop sequences are tried."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from inspector.calls.call import CUT, Call
from inspector.calls.requests import CallRequest, read_request
from inspector.findings.trace import invented_turn_rules
from inspector.trace.chat_headers import last_message
from inspector.trace.engines import ENGINES
from inspector.trace.invented_turns import invented_turn
from inspector.trace.lookalikes import STOP_LOOKALIKE, is_ordinary_text
from inspector.trace.matcher import Matcher
from inspector.trace.patterns import STOPPED, unheeded_end
from inspector.trace.settings import MOST_TOKENS
from inspector.trace.stop_rule import OWN_RULE, Reason, Rule
from inspector.trace.stream import Stream
from inspector.trace.text_loops import text_loop
from inspector.trace.tokens import Token
from inspector.trace.trace import Trace
from inspector.trace.unlabelled_examples import invented_example

_CHARACTERS_PER_TOKEN = 4
_NUMBERED_STEP = re.compile(r"^(Thought|Action|Action Input|Observation) ?\d{1,3}:", re.MULTILINE)
_REAL_ENGINES = [rule for name, rule in ENGINES.items() if name != "textbook"]

Stop = str | Token
"""A stop sequence, or a special token to add to the stop tokens."""


class Cut(NamedTuple):
    """What is left of an output. Of two cuts, the smaller is the one that acts."""

    tokens: int
    characters: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Output:
    """Positions are characters of `text`, which holds no special tokens."""

    place: str
    prompt: str
    """The raw prompt, or the user's last message. Empty if a log does not have it."""
    is_chat: bool
    stream: Stream
    text: str
    tokens: int
    limit: int
    is_stopped: bool
    """Whether it ended before any limit did."""
    answer_start: int
    own_end: int
    """Where the first invented turn, unheeded turn end or loop begins; otherwise the end of the text."""
    protected: Cut
    """As far as its reasoning and tool calls go."""
    calls_a_tool: bool
    specials: frozenset[Token] = frozenset()
    """The special tokens that it went past."""

    @property
    def whole(self) -> Cut:
        return Cut(self.tokens, len(self.text))

    def cut_by(self, stop: Stop) -> Cut:
        if isinstance(stop, Token):
            return self._cut(Matcher((stop.token_id,), (), self.tokens))
        return self._cut(Matcher((), (stop,), self.tokens)) if stop in self.text else self.whole

    def cut_at(self, max_tokens: int) -> Cut:
        return self._cut(Matcher((), (), max_tokens)) if max_tokens < self.tokens else self.whole

    def tokens_for(self, characters: int) -> int:
        return self.stream.plain.step_reaching(len(self.text[:characters].encode())) + 1

    def engines_agree(self, stops: tuple[str, ...]) -> bool:
        """Whether every engine would end it on the same step, and with the same text but for whitespace."""

        def ending(rule: Rule) -> tuple[int, str] | None:
            hit = Matcher((), stops, self.tokens + 1, rule=rule).first_hit(self.stream)
            if hit is None or hit.reason is not Reason.STOP_SEQUENCE or hit.step >= self.tokens:
                return None
            start = self.stream.plain_position(hit.start) if rule.sees_special_tokens else hit.start
            return hit.step, self.stream.text_up_to(start).rstrip()

        own = ending(OWN_RULE)
        return all(ending(rule) == own for rule in _REAL_ENGINES)

    def _cut(self, matcher: Matcher) -> Cut:
        ending = matcher.ending(self.stream)
        return min(self.whole, Cut(ending.tokens, len(ending.text)))


def trace_output(trace: Trace, place: str) -> Output:
    ending, turn = trace.ending, trace.turn
    specials = [step for step in trace.steps[: ending.tokens] if step.special]

    def plain(offset: int) -> int:
        return offset - sum(len(step.text) for step in specials if step.offset < offset)

    is_chat = trace.prompt.messages is not None
    prompt = last_message(trace, "user") if is_chat else trace.prompt.raw or trace.prompt.text
    text = ending.text
    turn_ends = [unheeded_end(trace), *(finding.step for finding in invented_turn_rules.findings(trace))]
    last = min((n for n in turn_ends if n is not None and trace.steps[n].special), default=None)
    turn_end = len(text) if last is None else plain(trace.steps[last].offset)
    spans = [span for span in turn.spans if last is None or span.start < trace.steps[last].offset]
    reasoned = max((span.end for span in spans if span.part == "reasoning"), default=0)
    answers = (plain(span.start) for span in spans if span.part == "answer" and span.start >= reasoned)
    start = next(answers, turn_end) if reasoned else 0
    reasoning_steps = max((n + 1 for n, part in enumerate(turn.step_parts[:last]) if part == "reasoning"), default=0)
    calls_a_tool, is_stopped = any(span.part == "tool_call" for span in spans), ending.reason in STOPPED
    may_loop = not is_stopped and last is None
    went_past = (step for step in specials if step.token_id not in trace.stop_ids and step.token_id >= 0)
    return Output(
        place=place,
        prompt=prompt,
        is_chat=is_chat,
        stream=trace.stream,
        text=text,
        tokens=ending.tokens,
        limit=trace.brakes.max_tokens,
        is_stopped=is_stopped,
        answer_start=start,
        own_end=turn_end if calls_a_tool else start + _own_length(text[start:turn_end], prompt, is_chat, may_loop),
        protected=Cut(last or ending.tokens, turn_end) if calls_a_tool else Cut(reasoning_steps, start),
        calls_a_tool=calls_a_tool,
        # min_tokens and eos_bias act on the stop tokens, so with one more the model might have written other text.
        specials=frozenset(
            Token(token_id=it.token_id, bytes=it.bytes, special=True)
            for it in went_past
            if not (trace.sampling.min_tokens or trace.brakes.eos_bias)
        ),
    )


def call_request(call: Call) -> CallRequest:
    body = json.loads(bytes(call.request)) if call.request else None
    return read_request(body, call.api) if isinstance(body, dict) else CallRequest()


def call_output(call: Call, place: str) -> Output:
    """A log has no tokens, so the text is split into as many even pieces as the call counted."""
    asked = call_request(call).prompt
    is_chat = call.api != "openai-completions" and not (isinstance(asked, str) and asked)
    prompt = (
        asked if isinstance(asked, str) else next((it["content"] for it in asked[::-1] if it["role"] == "user"), "")
    )
    arguments = "".join(it.arguments for it in call.tool_calls)
    reasoning, answer, prompt = (
        it.encode(errors="replace").decode() for it in (call.reasoning, call.answer + arguments, prompt)
    )
    text, is_stopped = reasoning + answer, call.outcome not in CUT
    tokens = min(max(call.output_tokens or len(text) // _CHARACTERS_PER_TOKEN, 1 + bool(reasoning)), MOST_TOKENS)
    thought = call.reasoning_tokens or (len(reasoning) and max(1, tokens * len(reasoning) // len(text)))
    thought = max(bool(reasoning), min(thought, tokens - bool(answer)))
    # Chat templates end with a newline, which transformers would match into.
    before = Token(token_id=0, bytes=b"\n" if is_chat else prompt.encode())
    own_length = len(answer) if call.tool_calls else _own_length(answer, prompt, is_chat, not is_stopped)
    return Output(
        place=place,
        prompt=prompt,
        is_chat=is_chat,
        stream=Stream([*_pieces(reasoning, thought), *_pieces(answer, tokens - thought)], [before]),
        text=text,
        tokens=tokens,
        limit=min(max(tokens, call.max_tokens or (MOST_TOKENS if is_stopped else 0)), MOST_TOKENS),
        is_stopped=is_stopped,
        answer_start=len(reasoning),
        own_end=len(reasoning) + own_length,
        protected=Cut(tokens, len(text)) if call.tool_calls else Cut(thought, len(reasoning)),
        calls_a_tool=bool(call.tool_calls),
    )


def _pieces(text: str, count: int) -> Iterator[Token]:
    edges = (len(text) * n // max(count, 1) for n in range(count + 1))
    return (Token(token_id=0, bytes=text[start:end].encode()) for start, end in pairwise(edges))


def _own_length(answer: str, prompt: str, is_chat: bool, may_loop: bool) -> int:
    turn = invented_turn(_unnumbered(answer), _unnumbered(prompt), is_chat)
    ends = [
        turn.start if turn else None,
        None if is_chat else invented_example(answer, prompt),
        _spelled_turn_end(answer, prompt if is_chat else ""),
    ]
    if found := [end for end in ends if end is not None]:
        return min(found)
    if may_loop and (loop := text_loop(answer)):
        # A loop's first round may be the answer itself, so it is kept, as far as its last whole line.
        line_end = answer.rfind("\n", loop.start, loop.start + loop.period)
        return line_end if answer[: max(line_end, 0)].strip() else loop.start + loop.period
    return len(answer)


def _unnumbered(text: str) -> str:
    """ReAct's "Observation 1:" as "Observation:", padded so that no position moves."""
    return _NUMBERED_STEP.sub(lambda label: f"{label[1]}:".ljust(len(label[0])), text)


def _spelled_turn_end(answer: str, message: str) -> int | None:
    found = STOP_LOOKALIKE.search(answer)
    return None if not found or found[0] in message or is_ordinary_text(answer, found) else found.start()
