"""The generation loop for a model behind a server: a few requests at a time, each streamed into its row."""

import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import cache
from importlib.metadata import version

from inspector.backends.interface import Backend
from inspector.backends.server.dialects.recognition import recognise
from inspector.backends.server.endpoint import Endpoint
from inspector.backends.server.server_vocabulary import ServerVocabulary
from inspector.backends.server.stream_recorder import StreamRecorder
from inspector.backends.server.waiting import POLL_SECONDS, holding
from inspector.calls.events import Event
from inspector.common.errors import InspectorError
from inspector.common.progress import Cancelled, cancellable
from inspector.trace.capabilities import Capabilities
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace
from inspector.trace.verdict import ServerVerdict

MOST_REQUESTS = 4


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
            versions={"openai": version("openai")},
            capabilities=Capabilities(
                exact_ranks=False,
                raw_scores=dialect.raw_scores,
                continues=False,
                scores_answers=False,
                gives_own_verdict=True,
                takes_extra_body=True,
                sampling=(*dialect.settings, "seed"),
            ),
        )

    def encode(self, prompt: Prompt) -> Prompt:
        with self._endpoint.explaining():
            return self._dialect.encode(prompt)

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

        workers = [threading.Thread(target=work, daemon=True) for _ in range(min(MOST_REQUESTS, len(waiting)))]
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

    def own_verdict(self, trace: Trace) -> ServerVerdict:
        with holding(_slots(self._endpoint.address)), self._endpoint.explaining():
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
            with holding(_slots(self._endpoint.address)), self._endpoint.explaining():
                self._stream(row)
        except Exception as error:  # raised again on the caller's thread
            failures.append(error)

    def _stream(self, row: Recording) -> None:
        recorder = StreamRecorder(row, self._vocabulary)
        with closing(self._dialect.events(row)) as events:
            for event in events:
                recorder.take(event)
                if row.done:
                    if row.ending.reason is Reason.MAX_TOKENS:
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


@cache
def _slots(address: str) -> threading.Semaphore:
    """Limits the requests in flight to one server, across all visitors and models."""
    return threading.Semaphore(MOST_REQUESTS)
