"""llama.cpp's own /completion. A whole response is the same as the last event of a stream."""

from collections.abc import Sequence

from msgspec import Raw

from inspector.calls.call import Call, Json, Outcome
from inspector.calls.events import Event, text_event
from inspector.calls.providers.decoding import ABSENT, Fields, decode
from inspector.calls.providers.logprobs import listed_entries

_STOP_TYPES = {"eos": Outcome.FINISHED, "word": Outcome.STOP_SEQUENCE, "limit": Outcome.MAX_TOKENS}


class _Chunk(Fields):
    content: str | None = None
    model: str | None = None
    stop: bool | None = None
    stop_type: str | None = None
    stopping_word: str | None = None
    truncated: bool | None = None
    tokens_predicted: int | None = None
    tokens_evaluated: int | None = None
    completion_probabilities: Raw = ABSENT


def calls(documents: Sequence[Json], streamed: bool) -> list[Call]:
    chunks = [decode(document, _Chunk) for document in documents]
    last = next((chunk for chunk in reversed(chunks) if chunk.stop is not None), chunks[-1])
    call = Call(
        api="openai-completions",  # it takes the same request
        outcome=_STOP_TYPES.get(last.stop_type or "", Outcome.UNKNOWN) if last.stop else Outcome.INTERRUPTED,
        reported_reason=last.stop_type,
        matched=last.stopping_word or None,
        model=last.model,
        streamed=streamed,
        answer="".join(chunk.content or "" for chunk in chunks),
        all_output_tokens=last.tokens_predicted,
        prompt_tokens=last.tokens_evaluated,
    )
    if call.outcome is Outcome.MAX_TOKENS and last.truncated:
        call.outcome, call.inferred = Outcome.CONTEXT_LIMIT, "The server also reported that its context was full."
    return [call]


def events(documents: Sequence[Json], streamed: bool) -> list[Event]:
    chunks = [decode(document, _Chunk) for document in documents]
    return [text_event("", it.content or "", listed_entries(it.completion_probabilities)) for it in chunks]
