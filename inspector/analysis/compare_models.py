"""How each model's outputs ended over a set of prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

from inspector.analysis import intervals
from inspector.analysis.intervals import Estimate
from inspector.analysis.missing_rows import missing_rows, refused_temperature
from inspector.analysis.readiness import Readiness, SetReadiness, readiness
from inspector.analysis.setup_differences import SetupDifferences, setup_differences
from inspector.common.wording import count, listed, percent
from inspector.storage.csv_output import to_csv
from inspector.storage.prompt_files import prompt_text
from inspector.trace.batch import Batch, BatchResult
from inspector.trace.matcher import Ending
from inspector.trace.patterns import STOPPED, find_loop, unheeded_end
from inspector.trace.request import StopSequences
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace
from inspector.trace.turn import PART_COUNTS, Turn

_CSV_COLUMNS = (
    *("model", "prompt", "reason", "tokens", "approximate", "finish_reason", "matched"),
    *("loop", "empty", "wasted", "text", "problem", *PART_COUNTS),
)
_SCORE_COLUMNS = ("answer", "end_probability", "end_rank", "stops_early")


class Outcome(NamedTuple):
    ending: Ending
    loop: bool
    empty: bool
    wasted: int
    """Tokens generated after the model had ended its turn."""
    turn: Turn


@dataclass(frozen=True)
class Behaviour:
    """One model's figures. Short answers finish first, so there are no estimates until every row has."""

    batch: Batch
    traces: dict[int, Trace]
    """The finished rows, by the index of their prompt."""
    outcomes: dict[int, Outcome]
    endings: dict[Reason, Estimate]
    tokens: Estimate | None = None
    loops: Estimate | None = None
    empty: Estimate | None = None
    wasted: Estimate | None = None
    reasoning_tokens: Estimate | None = None
    answer_tokens: Estimate | None = None
    tool_call_tokens: Estimate | None = None

    @classmethod
    def of(cls, batch: Batch) -> "Behaviour":
        traces = batch.finished
        outcomes = {index: _outcome(trace) for index, trace in traces.items()}
        if not (rows := list(outcomes.values())) or batch.status is not Status.WHOLE:
            return cls(batch, traces, outcomes, {})

        def share(flags: list[bool]) -> Estimate:
            return intervals.share(sum(flags) / len(flags), len(flags))

        return cls(
            batch,
            traces,
            outcomes,
            endings={reason: share([row.ending.reason is reason for row in rows]) for reason in Reason},
            tokens=intervals.mean([row.ending.tokens for row in rows]),
            loops=share([row.loop for row in rows]),
            empty=share([row.empty for row in rows]),
            wasted=intervals.mean([row.wasted for row in rows]),
            reasoning_tokens=intervals.mean([row.turn.reasoning_tokens for row in rows]),
            answer_tokens=intervals.mean([row.turn.answer_tokens for row in rows]),
            tool_call_tokens=intervals.mean([row.turn.tool_call_tokens for row in rows]),
        )

    @property
    def name(self) -> str:
        return self.batch.request.label

    @property
    def problem(self) -> str | None:
        return self.batch.problem

    @property
    def stopped(self) -> int:
        return sum(outcome.ending.reason in STOPPED for outcome in self.outcomes.values())

    @property
    def unrecorded(self) -> int:
        return sum(outcome.ending.reason is Reason.UNRECORDED for outcome in self.outcomes.values())

    @cached_property
    def scores(self) -> dict[int, Readiness]:
        """For finished answers: each one's, by the index of its prompt."""
        return {index: readiness(it) for index, it in self.traces.items()} if self.batch.request.is_scored else {}

    @cached_property
    def readiness(self) -> SetReadiness | None:
        """For finished answers: the figures over all of them."""
        is_known = self.scores and self.batch.status is Status.WHOLE
        return SetReadiness.of(list(self.scores.values())) if is_known else None

    @property
    def figures(self) -> dict[str, str]:
        """The estimates in words, by label."""
        if self.readiness:
            return self.readiness.figures
        if not (self.tokens and self.loops and self.empty and self.wasted):
            return {}
        return {
            "Mean length": self._qualifier + self.tokens.as_number(),
            "Loops": self.loops.as_share(),
            "Empty answers": self.empty.as_share(),
            "Tokens past the turn's end": self.wasted.as_number(),
        }

    @property
    def part_lengths(self) -> dict[str, str]:
        """The mean length of each part in words, by label."""
        means = {"reasoning": self.reasoning_tokens, "answer": self.answer_tokens, "tool calls": self.tool_call_tokens}
        return {f"Of which {name}": self._qualifier + mean.as_number() for name, mean in means.items() if mean}

    @property
    def _qualifier(self) -> str:
        is_approximate = any(outcome.ending.approximate for outcome in self.outcomes.values())
        return "at least " if self.unrecorded else "about " if is_approximate else ""

    def replay(self, *, stop: StopSequences | None = None, max_tokens: int | None = None) -> "Behaviour":
        """The same rows under other brakes, without running the model."""
        return Behaviour.of(self.batch.replay(stop=stop, max_tokens=max_tokens))


@dataclass(frozen=True, kw_only=True)
class Comparison(BatchResult, Sequence[Behaviour]):
    """A sequence of each model's figures."""

    @overload
    def __getitem__(self, index: int) -> Behaviour: ...
    @overload
    def __getitem__(self, index: slice) -> list[Behaviour]: ...
    def __getitem__(self, index: int | slice) -> Behaviour | list[Behaviour]:
        return self._models[index]

    def __len__(self) -> int:
        return len(self.batches)

    def __repr__(self) -> str:
        return f"<Comparison: {self.summary}>"

    @cached_property
    def _models(self) -> list[Behaviour]:
        return [Behaviour.of(batch) for batch in self.batches]

    @property
    def is_single(self) -> bool:
        return all(len(request.prompts) == 1 for request in self.request)

    @property
    def is_scored(self) -> bool:
        return any(request.is_scored for request in self.request)

    @property
    def complete(self) -> list[Behaviour]:
        """The models that finished every prompt that they could take."""
        return [model for model in self if model.endings]

    @cached_property
    def differences(self) -> list[SetupDifferences]:
        """In stop tokens, template and prompt tokens, between those of the models that are related."""
        return setup_differences(self.batches)

    @property
    def summary(self) -> str:
        """What is missing comes first, and the rest speaks only of models that finished."""
        models = self.complete
        if not models:
            outcome = ""
        elif self.is_scored:
            outcome = _scored_summary(models) if self.is_single else _scored_set_summary(models)
        else:
            outcome = _single_summary(models, len(models) == len(self)) if self.is_single else _set_summary(models)
        sentences = [missing_rows(self.batches), outcome, refused_temperature(self.batches)]
        return " ".join(filter(None, sentences)) or "There is nothing to compare."

    def replay(self, *, stop: StopSequences | None = None, max_tokens: int | None = None) -> "Comparison":
        return Comparison.of([batch.replay(stop=stop, max_tokens=max_tokens) for batch in self.batches])

    def document(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "differences": [it.document() for it in self.differences],
            "models": [_model_document(model) for model in self],
        }

    def csv(self) -> bytes:
        rows = (
            {"model": model.name} | row | {"prompt": prompt_text(row["prompt"])}
            for model in self
            for row in _rows(model)
        )
        columns: tuple[str, ...] = _CSV_COLUMNS
        if self.is_scored:
            columns = columns + _SCORE_COLUMNS if self.is_single else ("model", "prompt", *_SCORE_COLUMNS, "problem")
        return to_csv(columns, ({column: row.get(column) for column in columns} for row in rows))


def figure_rows(models: Sequence[Behaviour]) -> dict[str, list[str]]:
    """Each figure for each model. The mean length is split into its parts if any model did more than answer."""
    rows = {label: [model.figures[label] for model in models] for label in models[0].figures}
    turns = [outcome.turn for model in models for outcome in model.outcomes.values()]
    if models[0].readiness or not any(turn.has_parts for turn in turns):
        return rows
    parts = {label: [model.part_lengths[label] for model in models] for label in models[0].part_lengths}
    if not any(turn.tool_calls for turn in turns):
        del parts["Of which tool calls"]
    return {"Mean length": rows["Mean length"], **parts, **rows}


def _set_summary(models: list[Behaviour]) -> str:
    first, *others = sorted(models, key=lambda model: -model.stopped / len(model.outcomes))
    parts = [f"{first.name} stopped before any limit on {first.stopped} of {count(len(first.outcomes), 'prompt')}"]
    parts += [f"{model.name} on {model.stopped} of {len(model.outcomes)}" for model in others]
    unknown = sum(model.unrecorded for model in models)
    caveat = f"The ending of {count(unknown, 'row')} is not recorded under these brakes. So far, " if unknown else ""
    return f"{caveat}{'; '.join(parts)}."


def _single_summary(models: list[Behaviour], is_everyone: bool) -> str:
    stopped = [model.name for model in models if model.stopped]
    unknown = [model.name for model in models if model.unrecorded]
    cut = [model.name for model in models if not model.stopped and not model.unrecorded]
    if is_everyone and len(models) in (len(stopped), len(cut)):
        return "Every output stopped before any limit." if stopped else "No output stopped before its limit."
    groups = {"stopped before any limit": stopped, "reached a limit": cut, "cannot be judged without a run": unknown}
    return "; ".join(f"{listed(names)} {outcome}" for outcome, names in groups.items() if names) + "."


def _scored_summary(models: list[Behaviour]) -> str:
    scores = [(model.name, score) for model in models for score in model.scores.values()]
    groups = {
        "would stop at the end of this answer": [name for name, it in scores if it.stops_at_end],
        "would have stopped before its end": [name for name, it in scores if it.earlier],
        "would go on past its end": [name for name, it in scores if it.end_rank != 1 and not it.earlier],
    }
    return "; ".join(f"{listed(dict.fromkeys(names))} {outcome}" for outcome, names in groups.items() if names) + "."


def _scored_set_summary(models: list[Behaviour]) -> str:
    def stops(model: Behaviour) -> int:
        return sum(score.stops_at_end for score in model.scores.values())

    def mean(model: Behaviour) -> str:
        estimate = model.readiness.probability if model.readiness else None
        return percent(estimate.value if estimate else None)

    first, *others = ranked = sorted(models, key=lambda model: -stops(model) / len(model.scores))
    parts = [f"{first.name} would stop just at the end of {stops(first)} of {count(len(first.scores), 'answer')}"]
    parts += [f"{model.name} of {stops(model)} of {len(model.scores)}" for model in others]
    return f"{'; '.join(parts)}. EOS's mean probability there is {listed(map(mean, ranked))}."


def _outcome(trace: Trace) -> Outcome:
    ending, turn_end = trace.ending, unheeded_end(trace)
    loop = find_loop(trace)
    wasted = 0 if turn_end is None else ending.tokens - turn_end - 1
    return Outcome(ending, bool(loop and loop.start < ending.tokens), trace.turn.is_empty, wasted, trace.turn)


def _model_document(model: Behaviour) -> dict[str, Any]:
    document: dict[str, Any] = {
        "name": model.name,
        "status": model.batch.status,
        "problem": model.problem,
        "finished": len(model.outcomes),
    }
    if not _is_scored_set(model):
        estimates = {name: getattr(model, name) for name in ("tokens", "loops", "empty", "wasted", *PART_COUNTS)}
        document["endings"] = {reason: estimate._asdict() for reason, estimate in model.endings.items()}
        document |= {name: estimate and estimate._asdict() for name, estimate in estimates.items()}
    if model.readiness:
        document |= model.readiness.document()
    if model.batch.request.answers is None and 0 in model.scores:
        document["readiness"] = asdict(model.scores[0])
    return document | {"rows": list(_rows(model))}


def _is_scored_set(model: Behaviour) -> bool:
    """Then endings and lengths are the given answers' own, and say nothing of the model."""
    return model.batch.request.answers is not None and len(model.batch.request.prompts) > 1


def _rows(model: Behaviour) -> Iterator[dict[str, Any]]:
    for index, prompt in enumerate(model.batch.request.prompts):
        facts: dict[str, Any]
        if index in model.outcomes and _is_scored_set(model):
            facts = {}
        elif outcome := model.outcomes.get(index):
            facts = asdict(outcome.ending) | {"loop": outcome.loop, "empty": outcome.empty, "wasted": outcome.wasted}
            facts |= outcome.turn.counts
        else:
            facts = {"problem": model.batch.refused.get(index) or model.problem or "Not finished."}
        if model.batch.request.is_scored:
            facts["answer"] = model.batch.request.answer_to(index)
        if score := model.scores.get(index):
            facts |= {"end_probability": score.end_probability, "end_rank": score.end_rank}
            facts["stops_early"] = bool(score.earlier)
        yield {"prompt": prompt} | facts
