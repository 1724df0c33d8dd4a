"""What a comparison or forecast lacks, in words that go before anything else that it says."""

from collections.abc import Sequence

from inspector.common.wording import count, listed
from inspector.trace.batch import Batch
from inspector.trace.result import Status


def missing_rows(batches: Sequence[Batch]) -> str:
    """Empty when nothing is missing."""
    gaps = [gap for batch in batches if (gap := _gap(batch))]
    return f"Partial result: {'; '.join(gaps)}." if gaps else ""


def refused_temperature(batches: Sequence[Batch]) -> str:
    """Empty when every model ran at the temperature that was asked for."""
    labels = [
        batch.request.label
        for batch in batches
        if any("temperature" in trace.dropped_settings for trace in batch.traces.values())
    ]
    return f"The server refused the temperature for {listed(labels)} and used its own." if labels else ""


def problems(batches: Sequence[Batch]) -> list[str]:
    """Why each model failed, or refused the first prompt that it did."""
    found = []
    for batch in batches:
        if batch.problem:
            found.append(f"{batch.request.label}: {batch.problem}")
        elif batch.refused:
            index, cause = min(batch.refused.items())
            skipped = count(len(batch.refused), "prompt")
            found.append(f"{batch.request.label} skipped {skipped}. Prompt {index + 1}: {cause}")
    return found


def _gap(batch: Batch) -> str | None:
    request, finished = batch.request, len(batch.finished)
    rows = count(batch.row_count, "prompt" if request.samples is None else "sample")
    if batch.status is Status.FAILED:
        return f"{request.label} failed" + (f" after {finished:,} of {rows}" if finished else "")
    if batch.status is not Status.WHOLE and request.follow_to and finished == batch.row_count:
        return f"the cut answers of {request.label} were not followed to their end"
    if batch.status is not Status.WHOLE:
        return f"{request.label} " + (f"finished {finished:,} of {rows}" if batch.row_count > 1 else "did not finish")
    if batch.refused:
        return f"{request.label} refused {len(batch.refused):,} of {count(len(request.prompts), 'prompt')}"
    return None
