"""One streamed answer, written into its recording. Tokens that the server skips are added as inferred steps."""

from dataclasses import replace

from inspector.backends.server.logprob_steps import scored_step
from inspector.backends.server.server_vocabulary import UNNAMED_EOS, ServerVocabulary
from inspector.backends.server.stream_events import Entry, Event
from inspector.common.errors import InspectorError
from inspector.common.wording import count, quote
from inspector.trace.recording import Recording
from inspector.trace.steps import Step
from inspector.trace.tokens import UNNAMED_EOS_ID, Token, stand_in_id

_OWN_STOPS = ("stop", "eos", "eos_token", "end_turn", "tool_calls", "function_call")


class StreamRecorder:
    def __init__(self, row: Recording, vocabulary: ServerVocabulary) -> None:
        self._row, self._vocabulary = row, vocabulary
        self._text = bytearray()
        self._placed = 0
        """How many bytes of the text are in steps."""
        self._held: Step | None = None
        """A special token waits here until what follows shows whether the server stopped on it."""
        self._last = Event("", [], None, None, None)

    def take(self, event: Event) -> None:
        self._text += event.text.encode(errors="replace")
        entries, gap = event.entries, b""
        if self._text.endswith(scored := b"".join(entry.data for entry in entries)):
            gap = bytes(self._text[self._placed : len(self._text) - len(scored)])
        if len(entries) == 1 and (own := _own_bytes(entries[0])) != entries[0].data:
            gap, entries = gap + entries[0].data.removesuffix(own), [entries[0]._replace(data=own)]
        skipped = event.generated - self._length - len(entries) if event.generated and entries else 0
        self._add_inferred(gap, max(skipped, bool(gap)))
        for entry in entries:
            is_sent = bool(entry.data) and entry.data in self._text[self._placed :]
            step = scored_step(entry, is_sent, self._row.start, self._vocabulary)
            self._placed += len(entry.data) if is_sent or not step.special else 0
            self._add(step)
        self._last = Event(
            "",
            [],
            event.finish_reason or self._last.finish_reason,
            self._last.matched if event.matched is None else event.matched,
            event.generated or self._last.generated,
        )

    def finish(self) -> None:
        reason, total, server = self._last.finish_reason, self._last.generated or 0, self._row.start.model.server
        if reason in _OWN_STOPS:
            if not self._held:
                self._add_inferred(b"", total - self._length - 1)
            self._stop()
            self._close("The server stopped at its own stop token, so what would follow is unknown.")
            return
        if reason == "length":
            is_uncounted = not total and self._row.ending.approximate
            self._add_inferred(b"", (self._row.start.brakes.max_tokens if is_uncounted else total) - self._length)
        self._release()
        if reason == "length":
            self._close(f"The server stopped at a limit of its own, after {count(self._length, 'token')}.")
        elif reason and not self._row.done:
            self._close(f"The server ended the output with finish_reason {quote(reason)}.")
        elif not self._row.done:
            raise InspectorError(f"The server at {server} dropped the stream after {count(self._length, 'token')}.")

    @property
    def _length(self) -> int:
        return len(self._row.steps) + bool(self._held)

    def _add_inferred(self, data: bytes, steps: int) -> None:
        self._placed += len(data)
        for index in range(min(steps, self._row.start.brakes.max_tokens)):
            piece = data[index:] if index == steps - 1 else data[index : index + 1]
            # Empty steps differ from each other, or they would read as a loop.
            self._add(Step(token_id=stand_in_id(piece or b"\0%d" % self._length), bytes=piece, inferred=True))

    def _add(self, step: Step) -> None:
        self._release()
        if step.special:
            self._held = step
        elif not self._row.done:
            self._row.add(step)

    def _release(self) -> None:
        """The server went on, so the token that was held is none of its stop tokens."""
        if not (step := self._held):
            return
        self._held = None
        if step.token_id == UNNAMED_EOS_ID:
            step = replace(step, token_id=stand_in_id(step.bytes))
        if not self._row.done:
            self._update_stop_tokens(step, stops=False)
            self._row.add(step)

    def _stop(self) -> None:
        step, self._held = self._held, None
        if step is None:
            matched = self._last.matched
            is_named = isinstance(matched, int) and self._vocabulary.dialect.has_tokenizer
            token = self._vocabulary.find(matched) if matched is not None and is_named else UNNAMED_EOS
            step = Step(token_id=token.token_id, bytes=token.bytes, special=True, inferred=True)
        if not self._row.done:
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
        if not self._row.done or self._last.finish_reason != "length":
            self._row.close(remark)


def _own_bytes(entry: Entry) -> bytes:
    """llama.cpp skips a token that ends in mid-character, and gives its bytes to the next."""
    own = next((it.data for it in entry.top if it.token_id is not None and it.token_id == entry.token_id), entry.data)
    return own if entry.data.endswith(own) else entry.data
