"""The one matcher: where each brake acts on a stream, and which acts first.

The live loop, replays, sweeps and engine comparisons all come through here.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from inspector.common.wording import count
from inspector.trace.stop_rule import OWN_RULE, Reason, Rule
from inspector.trace.stream import Stream

_API_WORDS = {
    Reason.STOP_TOKEN: ("stop", "end_turn"),
    Reason.STOP_SEQUENCE: ("stop", "stop_sequence"),
    Reason.MAX_TOKENS: ("length", "max_tokens"),
    Reason.CONTEXT_LIMIT: ("length", "model_context_window_exceeded"),
    Reason.UNRECORDED: (None, None),
}


@dataclass(frozen=True, slots=True)
class Ending:
    reason: Reason
    tokens: int
    """How many tokens were generated, the stop token included."""
    text: str
    """What the caller gets."""
    matched: str | None = None
    """The stop sequence, or the stop token's spelling."""
    finish_reason: str | None = None
    """OpenAI's word for this ending."""
    stop_reason: str | None = None
    """Anthropic's word for it."""
    engine: str | None = None
    engine_reason: str | None = None
    """The engine's own word for it, if it has one."""
    note: str | None = None
    """Why the ending is `unrecorded`, when generating more steps from there would not settle it."""
    approximate: bool = False
    """Whether `tokens` counts steps that a server left out."""

    @property
    def length(self) -> str:
        return ("about " if self.approximate else "") + count(self.tokens, "token")


class Hit(NamedTuple):
    """The step on which one brake would act if no other came first."""

    reason: Reason
    step: int
    matched: str | None = None
    start: int = 0
    end: int = 0
    """The matched bytes, in the haystack that the rule searches."""


class Matcher(NamedTuple):
    stop_ids: Collection[int]
    stop: tuple[str, ...]
    max_tokens: int
    room: int | None = None
    """How many tokens the context has room for."""
    min_tokens: int = 0
    rule: Rule = OWN_RULE

    def hits(self, stream: Stream, since: int = 0) -> list[Hit]:
        """Every brake's first hit. `since` skips steps already searched; a limit may lie past the end."""
        hits = [
            Hit(Reason.STOP_TOKEN, step, stream.tokens[step].spelling)
            for token_id in self.stop_ids
            if (step := stream.first_step.get(token_id)) is not None
        ]
        hits += [hit for sequence in self.stop if (hit := self._sequence_hit(stream, sequence, since))]
        hits.append(Hit(Reason.MAX_TOKENS, self.max_tokens - 1))
        if self.room is not None:
            hits.append(Hit(Reason.CONTEXT_LIMIT, self.room - 1))
        return hits

    def first_hit(self, stream: Stream, since: int = 0) -> Hit | None:
        hit = min(self.hits(stream, since), key=self._precedence)  # min keeps list order among equals
        return hit if hit.step < len(stream) else None

    def ending(self, stream: Stream) -> Ending:
        hit = self.first_hit(stream) or Hit(Reason.UNRECORDED, len(stream) - 1)
        uncounted = hit.reason is Reason.STOP_TOKEN and not self.rule.counts_stop_token
        return Ending(
            hit.reason,
            hit.step + (not uncounted),
            self._text(stream, hit),
            hit.matched,
            *_API_WORDS[hit.reason],
            engine=self.rule.name,
            engine_reason=self.rule.reports.get(hit.reason),
            approximate=stream.first_inferred is not None and stream.first_inferred <= hit.step,
        )

    def _sequence_hit(self, stream: Stream, sequence: str, since: int) -> Hit | None:
        rule, needle = self.rule, sequence.encode()
        haystack = stream.full if rule.sees_special_tokens else stream.plain
        if rule.min_tokens == "masks_and_delays_sequences":
            since = min(max(since, self.min_tokens), len(stream))
        for start in haystack.matches(needle, since, rule.sees_prompt):
            end = start + len(needle)
            step = haystack.step_reaching(end)
            if not rule.matches_inside_tokens and haystack.edges[step + 1] != end:
                continue
            while rule.waits_for_whole_characters and step < len(stream) and haystack.splits_character(step):
                step += 1
            if step == len(stream) or (not rule.sees_stop_token and stream.tokens[step].token_id in self.stop_ids):
                return None
            return Hit(Reason.STOP_SEQUENCE, step, sequence, start, end)
        return None

    def _precedence(self, hit: Hit) -> tuple[int, int, int]:
        winner = self.rule.winner
        place = hit.start if winner == "earliest_start" else hit.end if winner == "earliest_end" else 0
        return hit.step, self.rule.priority.index(hit.reason), place

    def _text(self, stream: Stream, hit: Hit) -> str:
        if not self.rule.returns_raw_text:
            return stream.text_up_to(self._cut(stream, hit))
        steps = hit.step if hit.reason is Reason.STOP_TOKEN else hit.step + 1
        end = hit.start if hit.reason is Reason.STOP_SEQUENCE else stream.full.edges[steps]
        return stream.full.up_to(end).decode(errors="ignore")

    def _cut(self, stream: Stream, hit: Hit) -> int:
        """Where the returned text ends, as a position in `stream.plain`."""
        rule = self.rule
        if hit.reason is Reason.STOP_SEQUENCE and not rule.keeps_stop_text:
            return stream.plain_position(hit.start) if rule.sees_special_tokens else hit.start
        hides_last = hit.reason is Reason.STOP_TOKEN and not (rule.keeps_stop_text and rule.counts_stop_token)
        steps = hit.step if hides_last else hit.step + 1
        while rule.drops_unfinished_character and steps and stream.plain.splits_character(steps - 1):
            steps -= 1
        return stream.plain.edges[steps]
