"""The generation loop for a model behind a server: a few requests at a time, each streamed into its row."""

import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

from inspector.backends.server.dialects import recognise
from inspector.backends.server.endpoint import Endpoint
from inspector.backends.server.server_vocabulary import Lexicon
from inspector.backends.server.stream_events import read_event
from inspector.backends.server.stream_recorder import Transcript
from inspector.common.errors import InspectorError
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.settings import Sampling
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace
from inspector.trace.verdict import ServerVerdict

MOST_REQUESTS = 4
_POLL_SECONDS = 0.05


class ServerBackend:
    def __init__(self, name: str, address: str) -> None:
        self._endpoint = Endpoint(address)
        self._dialect = dialect = recognise(self._endpoint, name)
        with self._endpoint.explaining():
            self._lexicon = Lexicon(dialect)
        self.info = ModelInfo(
            name=dialect.model,
            server=address,
            server_kind=dialect.kind,
            vocab_size=dialect.vocab_size,
            context_size=dialect.context_size,
            has_template=self._lexicon.has_template,
            stop_sources=self._lexicon.stop_sources,
            versions={"openai": version("openai")},
        )

    def encode(self, prompt: Prompt) -> Prompt:
        with self._endpoint.explaining():
            return self._dialect.encode(prompt)

    def find_token(self, token: int | str) -> Token:
        with self._endpoint.explaining():
            return self._lexicon.find(token)

    def check(self, sampling: Sampling) -> None:
        for name, off in asdict(Sampling()).items():
            if name != "seed" and name not in self._dialect.settings and getattr(sampling, name) != off:
                raise InspectorError(f"{self._dialect.kind or 'The OpenAI API'} has no {name}. Leave it out.")

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        """The first failure ends the run. Steps that had arrived stay in their rows."""
        waiting, over = deque(row for row in rows if not row.done), threading.Event()
        failures: list[Exception] = []

        def work() -> None:
            with suppress(IndexError):  # nothing is left waiting
                while not over.is_set() and not failures:
                    self._try(waiting.popleft(), over, failures)

        # Daemons, so that Ctrl+C need not wait for a silent server.
        workers = [threading.Thread(target=work, daemon=True) for _ in range(min(MOST_REQUESTS, len(waiting)))]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive():
                    worker.join(_POLL_SECONDS)
                    yield
        finally:
            over.set()
        if failures:
            raise failures[0]

    def own_verdict(self, trace: Trace) -> ServerVerdict:
        path, body = self._dialect.request(trace)
        with _slots(self._endpoint.address), self._endpoint.explaining():
            event = read_event(self._endpoint.post(path, body | self._dialect.brakes(trace)))
        agrees = (event.text, event.finish_reason) == (trace.ending.text, trace.ending.finish_reason)
        return ServerVerdict(event.text, event.generated, event.finish_reason, event.matched, agrees)

    def _try(self, row: Recording, over: threading.Event, failures: list[Exception]) -> None:
        try:
            with _slots(self._endpoint.address), self._endpoint.explaining():
                if not over.is_set():
                    self._stream(row, over)
        except Exception as error:  # raised again on the caller's thread
            failures.append(error)

    def _stream(self, row: Recording, over: threading.Event) -> None:
        path, body = self._dialect.request(row.start)
        body |= self._dialect.scoring(row.start) | {"stream_options": {"include_usage": True}}
        transcript = Transcript(row, self._lexicon)
        with closing(self._endpoint.stream(path, body)) as events:
            for event in events:
                if over.is_set():
                    return
                transcript.take(read_event(event, self._dialect.latin1_fragments))
                if row.done:
                    return
        transcript.finish()


@cache
def _slots(address: str) -> threading.Semaphore:
    """Shared by every visitor and model."""
    return threading.Semaphore(MOST_REQUESTS)
