"""One streamed answer, written into its recording. Tokens that the server skips are added as inferred steps."""

from dataclasses import replace

from inspector.backends.server.logprob_steps import scored_step
from inspector.backends.server.server_vocabulary import UNNAMED_EOS, ServerVocabulary
from inspector.calls.call import CUT
from inspector.calls.events import Entry, Event, ToolCallNumbers
from inspector.calls.finish_reasons import outcome_of
from inspector.common.errors import InspectorError
from inspector.common.wording import count, quote
from inspector.trace.part_markers import Part
from inspector.trace.recording import Recording
from inspector.trace.steps import Step
from inspector.trace.stop_rule import NORMAL_FINISH_REASONS
from inspector.trace.tokens import UNNAMED_EOS_ID, Token, stand_in_id


class StreamRecorder:
    def __init__(
        self, row: Recording, vocabulary: ServerVocabulary, limit: int | None = None, can_go_on: bool = False
    ) -> None:
        """`limit` is the request's own, if not the row's. With `can_go_on`, a further request may follow."""
        self._row, self._vocabulary, self._can_go_on = row, vocabulary, can_go_on
        self._limit = limit or row.start.brakes.max_tokens
        self._first = len(row.steps)
        """The step that this stream starts at."""
        self._text = bytearray()
        self._placed = 0
        """How many bytes of the text are in steps."""
        self._held: Step | None = None
        """A special token waits here until what follows shows whether the server stopped on it."""
        self._last = Event("", [], None, None, None)
        self._part: Part | None = None
        """The field that the stream is in. None is the content, in which markers may still tell parts apart."""
        self._calls = ToolCallNumbers()

    @property
    def is_full(self) -> bool:
        """Whether the row wants no more of this stream."""
        return self._row.done or self._row.at_edit

    def take(self, event: Event) -> None:
        answer = event.text[len(event.reasoning) :]
        if event.entries:
            self._take_text(event)
        else:  # one step for each field
            self._take_text(event._replace(text=event.reasoning, calls=()))
            self._take_text(event._replace(text=answer, reasoning="", calls=()))
            if event.calls:
                self._part = "tool_call"
                self._add(replace(self._inferred(b"", self._length), calls=self._calls.renumber(event.calls)))
        if event.finish_reason and not self._first and len(self._row.steps) <= self._row.ending.tokens:
            self._row.report(event.finish_reason)  # any later reason is not that of the trace's ending
        self._last = Event(
            "",
            [],
            event.finish_reason or self._last.finish_reason,
            self._last.matched if event.matched is None else event.matched,
            event.generated or self._last.generated,
            reasoning_tokens=event.reasoning_tokens or self._last.reasoning_tokens,
        )

    def _take_text(self, event: Event) -> None:
        if event.text or event.calls:
            self._part = "reasoning" if event.reasoning else None if event.text else "tool_call"
        answer_start = len(self._text) + len(event.reasoning.encode(errors="replace"))
        self._text += event.text.encode(errors="replace")
        entries, gap = event.entries, b""
        scored = b"".join(entry.data for entry in entries)
        # A further request may start in mid-character, and then its text is no guide to its bytes.
        if self._text.endswith(scored) and not self._first:
            gap = bytes(self._text[self._placed : len(self._text) - len(scored)])
        if len(entries) == 1 and (own := _own_bytes(entries[0])) != entries[0].data:
            gap, entries = gap + entries[0].data.removesuffix(own), [entries[0]._replace(data=own)]
        skipped = event.generated - self._length - len(entries) if event.generated and entries else 0
        self._add_inferred(gap, max(skipped, bool(gap)))
        for number, entry in enumerate(entries, 1):
            if event.text != event.reasoning and self._placed >= answer_start:
                self._part = None
            is_sent = bool(entry.data) and entry.data in self._text[self._placed :]
            step = scored_step(entry, is_sent, self._row.start, self._vocabulary)
            self._placed += len(entry.data) if is_sent or not step.special else 0
            if not step.special:
                step = replace(step, part=self._part)
            self._add(replace(step, calls=self._calls.renumber(event.calls)) if number == len(entries) else step)

    def finish(self) -> None:
        reason, total, server = self._last.finish_reason, self._last.generated or 0, self._row.start.model.server
        if outcome_of(reason) in CUT or (reason in NORMAL_FINISH_REASONS and self._ran_out(total)):
            reason = "length"
        self._add_hidden_reasoning(total - self._length - (reason in NORMAL_FINISH_REASONS and not self._held))
        if reason in NORMAL_FINISH_REASONS:
            if not self._held:
                self._add_inferred(b"", total - self._length - 1)
            self._stop()
            if not self._can_go_on:
                self._close("The server stopped at its own stop token, so what would follow is unknown.")
            return
        if reason == "length":
            is_uncounted = not total and self._row.ending.approximate
            self._add_inferred(b"", (self._limit if is_uncounted else total) - self._length)
        self._release()
        so_far = count(len(self._row.steps), "token")
        if self._can_go_on and (self._row.at_edit or (reason == "length" and self._length >= self._limit)):
            return
        if reason == "length":
            self._close(f"The server stopped at a limit of its own, after {so_far}.")
        elif reason and not self._row.done:
            self._close(f"The server ended the output with finish_reason {quote(reason)}.")
        elif not self._row.done:
            raise InspectorError(f"The server at {server} dropped the stream after {so_far}.")

    def _ran_out(self, total: int) -> bool:
        """Some servers report a normal stop at the limit. A stop token may be the last that fits, so more is needed."""
        if total < self._limit or self._held or self._last.matched is not None:
            return False
        return self._calls.last_is_cut or (self._last.reasoning_tokens or 0) >= self._limit

    def _add_hidden_reasoning(self, missing: int) -> None:
        """Reasoning that was counted and not sent. It came first, and so is the first that a lower limit cuts."""
        sent = sum(step.part == "reasoning" for step in self._row.steps)
        hidden = min((self._last.reasoning_tokens or 0) - sent, missing, self._row.start.brakes.max_tokens)
        if hidden > 0 and not self._first:
            steps = (self._inferred(b"", self._length + n) for n in range(hidden))
            self._row.insert_first([replace(step, part="reasoning") for step in steps])
        # The reasoning is now all counted, so any other missing step is not part of it.
        if self._last.reasoning_tokens and self._part == "reasoning":
            self._part = None

    @property
    def _length(self) -> int:
        """The number of steps in this stream."""
        return len(self._row.steps) - self._first + bool(self._held)

    def _add_inferred(self, data: bytes, steps: int) -> None:
        self._placed += len(data)
        for index in range(min(steps, self._limit)):
            piece = data[index:] if index == steps - 1 else data[index : index + 1]
            self._add(self._inferred(piece, self._first + self._length))

    def _inferred(self, data: bytes, number: int) -> Step:
        # Empty steps differ from each other, or they would read as a loop.
        return Step(token_id=stand_in_id(data or b"\0%d" % number), bytes=data, inferred=True, part=self._part)

    def _add(self, step: Step) -> None:
        self._release()
        if step.special:
            self._held = step
        elif not self.is_full:
            self._row.add(step)

    def _release(self) -> None:
        """The server went on, so the token that was held is none of its stop tokens."""
        if not (step := self._held):
            return
        self._held = None
        if step.token_id == UNNAMED_EOS_ID:
            step = replace(step, token_id=stand_in_id(step.bytes))
        if not self.is_full:
            self._update_stop_tokens(step, stops=False)
            self._row.add(step)

    def _stop(self) -> None:
        step, self._held = self._held, None
        if step is None:
            matched = self._last.matched
            is_named = isinstance(matched, int) and self._vocabulary.dialect.has_tokenizer
            token = self._vocabulary.find(matched) if matched is not None and is_named else UNNAMED_EOS
            step = Step(token_id=token.token_id, bytes=token.bytes, special=True, inferred=True)
        if not self.is_full:
            self._update_stop_tokens(step, stops=True)
            self._row.add(step)

    def _update_stop_tokens(self, step: Step, stops: bool) -> None:
        """Update the stop tokens inferred from the stream."""
        start = self._row.start
        default = start.model.stop_ids("default")
        if (step.token_id in default) == stops:
            return
        kept = [token_id for token_id in default if token_id != step.token_id]
        sources = dict(start.model.stop_sources)
        sources["default"] = (*kept, step.token_id) if stops else tuple(kept)
        candidates = {step.token_id: Token(token_id=step.token_id, bytes=step.bytes, special=True)}
        candidates = {token.token_id: token for token in start.candidates} | candidates
        self._row.revise(
            replace(start, model=replace(start.model, stop_sources=sources), candidates=tuple(candidates.values()))
        )

    def _close(self, remark: str) -> None:
        if not self._row.done or outcome_of(self._last.finish_reason) not in CUT:
            self._row.close(remark)


def _own_bytes(entry: Entry) -> bytes:
    """llama.cpp skips a token that ends in mid-character, and gives its bytes to the next."""
    own = next((it.data for it in entry.top if it.token_id is not None and it.token_id == entry.token_id), entry.data)
    return own if entry.data.endswith(own) else entry.data
