"""The generation loop for a model behind a server: a few requests at a time, each streamed into its row."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from importlib.metadata import version

from inspector.backends.interface import Backend
from inspector.backends.server.carried_parts import with_parts_carried
from inspector.backends.server.concurrency import most_requests, request_slot
from inspector.backends.server.continuation import CannotGoOnError, Continuation
from inspector.backends.server.dialects.id_dialect import IdDialect
from inspector.backends.server.dialects.recognition import recognise
from inspector.backends.server.endpoint import Endpoint, RefusedError
from inspector.backends.server.server_vocabulary import ServerVocabulary
from inspector.backends.server.stream_recorder import StreamRecorder
from inspector.backends.server.waiting import POLL_SECONDS
from inspector.calls.events import Event
from inspector.common.errors import InspectorError
from inspector.common.progress import Cancelled, cancellable
from inspector.tokenizing.prompt_encoding import answer_ids
from inspector.trace.capabilities import Capabilities
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace
from inspector.trace.verdict import ServerVerdict


class ServerBackend(Backend):
    def __init__(self, name: str, address: str) -> None:
        self._endpoint = Endpoint(address)
        self._dialect = dialect = recognise(self._endpoint, name)
        with self._endpoint.explaining():
            self._vocabulary = ServerVocabulary(dialect)
        self.info = ModelInfo(
            name=dialect.model,
            server=address,
            server_kind=dialect.kind,
            vocab_size=dialect.vocab_size,
            context_size=dialect.context_size,
            has_template=self._vocabulary.has_template,
            stop_sources=self._vocabulary.stop_sources,
            stop_sequences=dialect.stop_sequences,
            generation_settings=dialect.generation_settings,
            versions={"openai": version("openai")},
            capabilities=Capabilities(
                exact_ranks=False,
                raw_scores=dialect.raw_scores,
                continues=isinstance(dialect, IdDialect),
                scores_answers=isinstance(dialect, IdDialect),
                gives_own_verdict=True,
                takes_extra_body=True,
                sampling=(*dialect.settings, "seed"),
            ),
        )

    def encode(self, prompt: Prompt) -> Prompt:
        with self._endpoint.explaining():
            if not prompt.is_ids:
                return self._dialect.encode(prompt)
            tokens = self._id_dialect("take a prompt of token ids").spelled(prompt.ids)
            return replace(prompt, tokens=tokens or tuple(map(self._vocabulary.find, prompt.ids)))

    def find_token(self, token: int | str) -> Token:
        with self._endpoint.explaining():
            return self._vocabulary.find(token)

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        """The first failure ends the run. Steps that had arrived stay in their rows."""
        waiting, cancelled = deque(row for row in rows if not row.done), threading.Event()
        failures: list[Exception] = []

        def check() -> None:
            if cancelled.is_set() or failures:
                raise Cancelled

        def work() -> None:
            with suppress(IndexError, Cancelled), cancellable(check):  # IndexError: nothing is left waiting
                while True:
                    self._run_row(waiting.popleft(), failures)

        workers = [threading.Thread(target=work, daemon=True) for _ in range(min(most_requests(), len(waiting)))]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive():
                    worker.join(POLL_SECONDS)
                    yield
        finally:
            cancelled.set()
            for worker in filter(threading.Thread.is_alive, workers):
                worker.join()  # after this, no row changes and the slots are free
        if failures:
            raise failures[0]

    def encode_answer(self, prompt: Prompt, answer: str) -> list[int]:
        dialect = self._id_dialect("score a given answer")
        with self._endpoint.explaining():
            if not prompt.tokens:  # only their joined text matters here
                text = dialect.text_of(dialect.prompt_ids(Trace(model=self.info, prompt=prompt)))
                prompt = replace(prompt, tokens=(Token(token_id=0, bytes=text.encode(errors="replace")),))
            return answer_ids(self._vocabulary, prompt, answer, is_encoder_decoder=False)

    def score(self, recording: Recording, ids: list[int]) -> None:
        with request_slot(self._endpoint.address), self._endpoint.explaining():
            Continuation(recording, self._id_dialect("score a given answer"), self._vocabulary).add_given(ids)

    def own_verdict(self, trace: Trace) -> ServerVerdict:
        if trace.edits:
            raise InspectorError("The server cannot be asked about a branch: it would not take the same tokens.")
        with request_slot(self._endpoint.address), self._endpoint.explaining():
            event = self._dialect.own_ending(trace)
        # A server that parses no tool calls, or is told which tool to call, says "stop" after one.
        reasons = (
            {trace.ending.finish_reason, "stop"}
            if trace.ending.finish_reason == "tool_calls"
            else {trace.ending.finish_reason}
        )
        agrees = event.text == trace.ending.text and event.finish_reason in reasons
        return ServerVerdict(event.text, event.generated, event.finish_reason, event.matched, agrees)

    def _run_row(self, row: Recording, failures: list[Exception]) -> None:
        try:
            with request_slot(self._endpoint.address), self._endpoint.explaining():
                self._record(row)
        except Exception as error:  # raised again on the caller's thread
            failures.append(error)

    def _record(self, row: Recording) -> None:
        dialect = self._dialect
        can_go_on = isinstance(dialect, IdDialect) and not dialect.stateful_setting(row.start)
        model = replace(row.start.model, capabilities=replace(row.start.model.capabilities, continues=can_go_on))
        # What the server said of an earlier request's end no longer holds, unless the trace still ends there.
        reason = row.start.reported_reason if row.ending.finish_reason else None
        row.revise(replace(row.start, model=model, remark=None, reported_reason=reason))
        if not row.steps and not row.at_edit:
            self._stream(row, row, can_go_on)
        if row.done:
            return
        try:
            self._go_on(row)
        except (CannotGoOnError, RefusedError) as error:
            is_whole = bool(row.ending.finish_reason)  # only steps past the ending are missing
            if row.has_edits_to_come or (isinstance(error, RefusedError) and not is_whole):
                raise
            row.close(str(error))

    def _go_on(self, row: Recording) -> None:
        continuation = Continuation(row, self._id_dialect("go on from a recorded step"), self._vocabulary)
        continuation.rewind_to_whole_character()
        while not row.done:
            first = len(row.steps)
            request = continuation.next_request(1 if row.at_edit else row.most_to_come)
            try:
                if row.at_edit:
                    continuation.make_edit(request)
                else:
                    self._stream(row, Recording(request), can_go_on=True)
                    continuation.recover_ids(first, request)  # now, while the request that made them is known
            except RefusedError as error:
                if len(row.steps) == first and continuation.is_inside_character:
                    raise CannotGoOnError(f"The server would not go on from mid-character. {error}") from None
                raise
            finally:
                if (steps := with_parts_carried(row.steps, first)) != row.steps:
                    row.rewrite(steps)

    def _id_dialect(self, action: str) -> IdDialect:
        if not isinstance(self._dialect, IdDialect):
            raise InspectorError(f"{self.info.choice.label} cannot {action}: its API takes only text.")
        return self._dialect

    def _stream(self, row: Recording, request: Recording, can_go_on: bool) -> None:
        recorder = StreamRecorder(row, self._vocabulary, request.start.brakes.max_tokens, can_go_on)
        with closing(self._dialect.events(request)) as events:
            for event in events:
                recorder.take(event)
                if recorder.is_full:
                    if request is row and row.ending.reason is Reason.MAX_TOKENS:
                        self._read_closing_events(events, recorder)
                    return
        recorder.finish()

    def _read_closing_events(self, events: Iterator[Event], recorder: StreamRecorder) -> None:
        """The server has the same limit, so its finish reason comes next. The trace is whole without it."""
        with suppress(InspectorError), self._endpoint.explaining():
            for event in events:
                if event.text or event.calls or event.entries:
                    return
                recorder.take(event)
