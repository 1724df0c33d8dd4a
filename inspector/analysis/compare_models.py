"""How each model's outputs ended over a set of prompts, as figures and as files."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from inspector.analysis import intervals
from inspector.analysis.intervals import Estimate
from inspector.common.wording import count
from inspector.storage.files import to_csv
from inspector.storage.prompt_files import prompt_text
from inspector.trace.batch import Survey
from inspector.trace.matcher import Ending
from inspector.trace.patterns import STOPPED, find_loop, unheeded_end
from inspector.trace.settings import Brakes
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import StopSequences, Trace

_CSV_COLUMNS = (
    "model",
    "prompt",
    "reason",
    "tokens",
    "approximate",
    "finish_reason",
    "matched",
    "loop",
    "empty",
    "wasted",
    "text",
    "problem",
)


class Outcome(NamedTuple):
    ending: Ending
    loop: bool
    empty: bool
    wasted: int
    """Tokens generated after the model had ended its turn."""


@dataclass(frozen=True)
class Behaviour:
    """One model's figures. The estimates are None when no row finished."""

    survey: Survey
    traces: dict[int, Trace]
    outcomes: dict[int, Outcome]
    endings: dict[Reason, Estimate]
    tokens: Estimate | None = None
    loops: Estimate | None = None
    empty: Estimate | None = None
    wasted: Estimate | None = None

    @property
    def name(self) -> str:
        return self.survey.name

    @property
    def stopped(self) -> int:
        return sum(outcome.ending.reason in STOPPED for outcome in self.outcomes.values())

    def replay(self, *, stop: StopSequences | None = None, max_tokens: int | None = None) -> "Behaviour":
        """The same rows under other brakes, without running the model."""
        first = next(iter(self.traces.values()), None)
        return behaviour(self.survey, first.brakes_with(stop, None, max_tokens) if first else None)


def behaviour(survey: Survey, brakes: Brakes | None = None) -> Behaviour:
    traces = survey.traces(brakes)
    outcomes = {index: _outcome(trace) for index, trace in traces.items()}
    if not (rows := list(outcomes.values())):
        return Behaviour(survey, traces, outcomes, {})

    def share(flags: list[bool]) -> Estimate:
        return intervals.share(sum(flags) / len(flags), len(flags))

    return Behaviour(
        survey,
        traces,
        outcomes,
        endings={reason: share([row.ending.reason is reason for row in rows]) for reason in Reason},
        tokens=intervals.mean([row.ending.tokens for row in rows]),
        loops=share([row.loop for row in rows]),
        empty=share([row.empty for row in rows]),
        wasted=intervals.mean([row.wasted for row in rows]),
    )


def summary(results: Sequence[Behaviour]) -> str:
    ran = sorted((it for it in results if it.outcomes), key=lambda it: it.stopped / len(it.outcomes))
    if not ran:
        return "No prompt has finished."
    best, worst = ran[-1], ran[0]
    sentence = f"{best.name} stopped before any limit on {best.stopped} of {count(len(best.outcomes), 'prompt')}"
    return sentence + f"; {worst.name} on {worst.stopped} of {len(worst.outcomes)}" * (worst is not best) + "."


def figures(result: Behaviour) -> dict[str, str]:
    """One model's estimates in words, by label."""
    if not (result.tokens and result.loops and result.empty and result.wasted):
        return {}
    return {
        "Mean length": "about " * any(it.ending.approximate for it in result.outcomes.values())
        + result.tokens.as_number(),
        "Loops": result.loops.as_share(),
        "Empty answers": result.empty.as_share(),
        "Tokens past the turn's end": result.wasted.as_number(),
    }


def comparison_document(results: Sequence[Behaviour]) -> dict[str, Any]:
    return {"summary": summary(results), "models": [_model_document(result) for result in results]}


def comparison_csv(results: Sequence[Behaviour]) -> bytes:
    rows = [
        {"model": result.name} | row | {"prompt": prompt_text(row["prompt"])}
        for result in results
        for row in _rows(result)
    ]
    return to_csv(_CSV_COLUMNS, ({column: row.get(column) for column in _CSV_COLUMNS} for row in rows))


def _outcome(trace: Trace) -> Outcome:
    ending, turn_end = trace.ending, unheeded_end(trace)
    loop = find_loop(trace)
    wasted = 0 if turn_end is None else ending.tokens - turn_end - 1
    return Outcome(ending, bool(loop and loop.start < ending.tokens), not ending.text.strip(), wasted)


def _model_document(result: Behaviour) -> dict[str, Any]:
    estimates = {name: getattr(result, name) for name in ("tokens", "loops", "empty", "wasted")}
    return {
        "name": result.name,
        "problem": result.survey.problem,
        "finished": len(result.outcomes),
        "endings": {reason: estimate._asdict() for reason, estimate in result.endings.items()},
        **{name: estimate and estimate._asdict() for name, estimate in estimates.items()},
        "rows": _rows(result),
    }


def _rows(result: Behaviour) -> list[dict[str, Any]]:
    survey, rows = result.survey, []
    for index, prompt in enumerate(survey.prompts):
        if outcome := result.outcomes.get(index):
            facts = asdict(outcome.ending) | {"loop": outcome.loop, "empty": outcome.empty, "wasted": outcome.wasted}
        else:
            facts = {"problem": survey.refused.get(index) or survey.problem or "Not finished."}
        rows.append({"prompt": prompt} | facts)
    return rows
