"""A forecast: sampled answers from one or more models, and the max_tokens that they need."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from inspector.analysis.answer_lengths import AnswerLengths
from inspector.analysis.intervals import Estimate
from inspector.analysis.length_curve import SHARES, Limit
from inspector.analysis.missing_rows import missing_rows, refused_temperature
from inspector.storage.csv_output import to_csv
from inspector.trace.batch import Batch, BatchResult
from inspector.trace.matcher import Ending
from inspector.trace.result import Status
from inspector.trace.settings import DEFAULT_MAX_TOKENS, Brakes
from inspector.trace.trace import Trace
from inspector.trace.turn import PART_COUNTS

_CSV_COLUMNS = ("series", "sample", "seed", "status", "reason", "tokens", "approximate", "text", *PART_COUNTS)


@dataclass(frozen=True, kw_only=True)
class Forecast(BatchResult):
    """Each batch is one series. `Model.forecast` makes a single one, which the figures below describe."""

    limit: int = DEFAULT_MAX_TOKENS
    """The max_tokens that the summary judges."""

    def __post_init__(self) -> None:
        Brakes(max_tokens=self.limit)

    def __repr__(self) -> str:
        return f"<Forecast: {self.summary}>"

    @cached_property
    def series(self) -> list[AnswerLengths]:
        return [
            AnswerLengths(
                [trace.ending for trace in batch.traces.values()],
                batch.status is Status.WHOLE,
                [trace.turn for trace in batch.traces.values()],
            )
            for batch in self.batches
        ]

    @property
    def endings(self) -> list[Ending]:
        return list(self.series[0].endings)

    @property
    def traces(self) -> list[Trace]:
        return list(self.batches[0].finished.values())

    @property
    def curve(self) -> list[Estimate]:
        return self.series[0].curve

    def share_cut(self, max_tokens: int) -> Estimate | None:
        return self.series[0].share_cut(max_tokens)

    def limit_for(self, share: float) -> Limit:
        return self.series[0].limit_for(share)

    @property
    def summary(self) -> str:
        sentences = [missing_rows(self.batches), refused_temperature(self.batches)]
        for batch, lengths in zip(self.batches, self.series, strict=True):
            if lengths.is_complete:
                name = f"{batch.request.label}: " if len(self.batches) > 1 else ""
                scope = "This covers only the prompts that it took. " if batch.refused else ""
                sentences.append(name + scope + lengths.summary(self.limit))
        if not any(lengths.is_complete for lengths in self.series):
            sentences.append("Short answers finish first, so no limit is named.")
        return " ".join(filter(None, sentences))

    def document(self) -> dict[str, Any]:
        first, *others = (self._series_document(*pair) for pair in zip(self.batches, self.series, strict=True))
        return {"summary": self.summary, **first, **({"other_series": others} if others else {})}

    def csv(self) -> bytes:
        rows = (
            (batch.request.label, index + 1, trace.sampling.seed, trace.status, *_csv_cells(trace))
            for batch in self.batches
            for index, trace in batch.traces.items()
        )
        return to_csv(_CSV_COLUMNS, (dict(zip(_CSV_COLUMNS, row, strict=True)) for row in rows))

    def _series_document(self, batch: Batch, lengths: AnswerLengths) -> dict[str, Any]:
        cut = lengths.share_cut(self.limit)
        return {
            "name": batch.request.label,
            "share_cut": cut and {"max_tokens": self.limit} | cut._asdict(),
            "limits": [asdict(lengths.limit_for(share)) for share in SHARES],
            "curve": [point._asdict() for point in lengths.curve] if lengths.is_complete else [],
            "endings": [asdict(trace.ending) | trace.turn.counts for trace in batch.traces.values()],
            "seeds": [trace.sampling.seed for trace in batch.traces.values()],
            "refused": [{"prompt": index + 1, "problem": cause} for index, cause in batch.refused.items()],
        }


def _csv_cells(trace: Trace) -> tuple[object, ...]:
    ending = trace.ending
    return ending.reason, ending.tokens, ending.approximate, ending.text, *trace.turn.counts.values()
