"""The result of `suggest`: the settings, how they did on held-out answers, and the sentences that say so."""

from dataclasses import asdict, dataclass, field
from typing import Any

from inspector.analysis.engine_settings import Snippet
from inspector.analysis.intervals import Estimate, share
from inspector.analysis.logs.log_request import LogRequest
from inspector.analysis.suggest.intactness import Criterion
from inspector.common.errors import InspectorError, check_whole
from inspector.common.wording import count, escape, listed, one_line, quote
from inspector.storage.csv_output import to_csv
from inspector.trace.batch import BatchRequest
from inspector.trace.result import Result, Status
from inspector.trace.settings import LARGEST_SEED, MOST_TOKENS

FEWEST_PROMPTS = 4
_ENOUGH_HELD_OUT = 10
_CSV_COLUMNS = ("kind", "stop", "stop_tokens", "max_tokens", "answers", "tokens", "tokens_saved", "damaged", "intact")


@dataclass(frozen=True, slots=True, kw_only=True)
class SuggestRequest:
    run: BatchRequest | None = None
    log: LogRequest | None = None
    """The outputs come from one of these two."""
    logged_model: str | None = None
    """Only this model's calls in the log."""
    criterion: Criterion = field(default_factory=Criterion)
    split_seed: int = 0

    def __post_init__(self) -> None:
        check_whole("split_seed", self.split_seed, 0, LARGEST_SEED)
        if (self.run is None) == (self.log is None):
            raise InspectorError("Settings are suggested from either a run or a log.")

    @property
    def subject(self) -> str:
        return self.run.label if self.run else self.logged_model or "the log"


@dataclass(frozen=True, slots=True, kw_only=True)
class CutExample:
    place: str
    prompt: str
    kept: str
    removed: str
    is_damaged: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Suggestion:
    """Every figure is of the held-out answers."""

    stop: tuple[str, ...]
    stop_tokens: tuple[str, ...]
    """Special tokens to add to the model's own stop tokens."""
    max_tokens: int
    answers: int
    tokens: int
    """What those answers took without these settings."""
    tokens_saved: int
    saved_per_answer: Estimate
    damaged: int
    intact: int
    engines_disagree: int = 0
    """On how many answers engines would not all make the same cut."""
    example: CutExample | None = None
    settings: dict[str, Snippet] = field(default_factory=dict)
    """To paste, by engine."""

    def __post_init__(self) -> None:
        check_whole("max_tokens", self.max_tokens, 1, MOST_TOKENS)
        if not (self.answers > 0 and 0 <= self.damaged <= self.answers and 0 <= self.tokens_saved <= self.tokens):
            raise InspectorError("A suggestion's counts do not add up.")

    @property
    def has_stops(self) -> bool:
        return bool(self.stop or self.stop_tokens)

    @property
    def name(self) -> str:
        stops = [*map(quote, self.stop), *(f"the token {one_line(it)}" for it in self.stop_tokens)]
        return listed(stops, "or") if stops else "No stop sequence"

    @property
    def share_saved(self) -> float:
        return self.tokens_saved / max(1, self.tokens)

    @property
    def share_damaged(self) -> Estimate:
        return share(self.damaged / self.answers, self.answers)

    def document(self) -> dict[str, Any]:
        estimates = {"saved_per_answer": self.saved_per_answer, "share_damaged": self.share_damaged}
        return asdict(self) | {"share_saved": self.share_saved} | {key: it._asdict() for key, it in estimates.items()}


@dataclass(frozen=True, kw_only=True)
class SuggestedSettings(Result):
    request: SuggestRequest
    suggestions: tuple[Suggestion, ...] = ()
    """The best first, as the choosing half ranks them."""
    guesses: tuple[Suggestion, ...] = ()
    """What people try first, for contrast."""
    prompts: int = 0
    """How many different ones."""
    answers: int = 0
    sampled_from: int = 0
    """How many calls the answers were drawn from, if a log had too many."""
    left_out: int = 0
    """Refused prompts; or a log's bad rows, and calls that failed or have no text."""
    never_intact: int = 0
    unfinished: int = 0
    """Still in their own turn when a limit cut them."""
    ran_on: int = 0
    """Went past their own turn, or looped."""
    logged_models: int = 0
    stops_in_force: tuple[str, ...] = ()
    """Stop sequences that the outputs were made with, and that cannot be replayed away."""
    disputed: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if self.status is not Status.WHOLE:
            return "Nothing is suggested, because the run did not finish and its longest answers may be missing."
        if self.prompts < FEWEST_PROMPTS:
            return (
                f"Too few prompts to suggest settings: {self.prompts:,}. It takes {FEWEST_PROMPTS} different ones "
                f"to choose on half and check on the rest, and {2 * _ENOUGH_HELD_OUT} or more to be of much use."
            )
        if not self.suggestions:
            return (
                f"Nothing is suggested: {self.never_intact:,} of {count(self.answers, 'answer')} are not intact "
                "wherever they are cut, which leaves too few to choose on and to check."
            )
        best = self.suggestions[0]
        held_out = count(best.answers, "held-out answer")
        saving = f"saves {'about ' if self.request.log else ''}{best.share_saved:.0%} of the tokens"
        harm = f"but damages {best.damaged:,} of {held_out}" if best.damaged else f"and damages none of {held_out}"
        if best.has_stops:
            lead = "No safe setting was found. The best is to stop" if best.damaged else "Stop"
            return f"{lead} at {best.name}, with max_tokens {best.max_tokens:,}: that {saving} {harm}."
        if best.tokens_saved or best.damaged:
            return f"No stop sequence helps. A max_tokens of {best.max_tokens:,} {saving} {harm}."
        if self.ran_on or self.unfinished or self.never_intact:
            return "No stop sequence helps: none saves tokens without damaging an answer."
        return f"No stop sequence helps: every answer ends by itself. A max_tokens of {best.max_tokens:,} leaves room."

    @property
    def basis(self) -> str:
        held_out = self.suggestions[0].answers if self.suggestions else 0
        split = (
            f"Chosen on half of the prompts of {self.request.subject}, and checked on the rest. " if held_out else ""
        )
        return f"{split}An intact answer {self.request.criterion.description}."

    @property
    def notes(self) -> list[str]:
        best = self.suggestions[0] if self.suggestions else None
        notes = []
        if best and best.answers < _ENOUGH_HELD_OUT:
            notes.append(
                f"That is few prompts: with {count(best.answers, 'held-out answer')}, damage to as many as "
                f"{best.share_damaged.high:.0%} of new ones is not ruled out."
            )
        if best and self.never_intact:
            notes.append(
                f"Not intact wherever they are cut, and so earning no saving: {self.never_intact:,} of all "
                f"{self.answers:,} answers."
            )
        if self.unfinished:
            notes.append(
                f"The limit cut {count(self.unfinished, 'answer')} short, so the max_tokens needed may be higher. "
                "Run with a higher one to find out."
            )
        if best and any(it.tokens_saved > best.tokens_saved and not it.damaged for it in self.suggestions):
            notes.append("The order comes from the other half, and favours labels over bare whitespace or punctuation.")
        if any(stop.isspace() for it in self.suggestions for stop in it.stop):
            notes.append("Some APIs refuse a stop sequence that is only whitespace.")
        if best and best.engines_disagree:
            notes.append(f"Engines would cut {count(best.engines_disagree, 'held-out answer')} in different places.")
        if self.disputed:
            notes.append(
                f"Left out, because engines would cut in different places: {listed(map(quote, self.disputed))}."
            )
        if self.stops_in_force:
            notes.append(
                f"Some requests already stop at {listed(map(quote, self.stops_in_force))}. Keep that where it is set."
            )
        if self.request.log:
            notes.append("A log does not show where tokens begin, so token figures are approximate.")
        if self.sampled_from:
            notes.append(f"This is a seeded sample of {self.answers:,} of the {self.sampled_from:,} calls.")
        if self.logged_models > 1:
            notes.append(f"The calls are to {self.logged_models:,} models, which may each need their own settings.")
        if self.left_out and self.request.log:
            notes.append(f"Left out as unreadable, failed or without text: {count(self.left_out, 'row')}.")
        elif self.left_out:
            notes.append(f"Left out, because the model could not take them: {count(self.left_out, 'prompt')}.")
        return notes

    def document(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "suggestions": [it.document() for it in self.suggestions],
            "guesses": [it.document() for it in self.guesses],
            "answers": self.answers,
            "never_intact": self.never_intact,
            "unfinished": self.unfinished,
            "approximate": self.request.log is not None,
            "notes": self.notes,
        }

    def csv(self) -> bytes:
        rows = (
            {column: getattr(it, column) for column in _CSV_COLUMNS[3:]}
            | {"kind": kind, "stop": "\n".join(map(escape, it.stop)), "stop_tokens": "\n".join(it.stop_tokens)}
            for kind, settings in (("suggestion", self.suggestions), ("guess", self.guesses))
            for it in settings
        )
        return to_csv(_CSV_COLUMNS, rows)
