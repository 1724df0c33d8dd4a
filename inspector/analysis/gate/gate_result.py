"""A gate: two batches, and whether the second stops worse than the first."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from inspector.analysis.gate.paired_test import DEFAULT_MARGIN, MOST_PROMPTS_ADVISED, PairedCounts, Verdict
from inspector.analysis.gate.prompt_pairs import PromptPair, Side
from inspector.analysis.missing_rows import missing_rows
from inspector.common.errors import InspectorError, check_number
from inspector.common.wording import count, listed
from inspector.findings.finding import Finding
from inspector.storage.csv_output import to_csv
from inspector.storage.prompt_files import prompt_text
from inspector.trace.batch import Batch, BatchResult
from inspector.trace.result import Status

_ORDER = ("worse", "undecided", "other fault", "better", "longer", "shorter")
_CSV_COLUMNS = ("prompt", "change", "step", "baseline", "candidate", "baseline_text", "candidate_text")
_LEAST_STOPPED = 0.25


@dataclass(frozen=True, kw_only=True, repr=False)
class Gate(BatchResult):
    """Its batches are the baseline's and then the candidate's."""

    margin: float = DEFAULT_MARGIN
    """A pass rules out a regression on this share of prompts or more."""
    baseline_errors: tuple[Finding, ...] | None = None
    candidate_errors: tuple[Finding, ...] | None = None
    """What `check` finds in each model's files. None if they were not checked."""

    def __post_init__(self) -> None:
        check_number("The margin", self.margin, 0.001, 0.999)
        if len(self.batches) != 2:
            raise InspectorError("A gate holds a baseline and one candidate.")

    def __repr__(self) -> str:
        return f"<Gate: {self.summary}>"

    @property
    def baseline(self) -> Batch:
        return self.batches[0]

    @property
    def candidate(self) -> Batch:
        return self.batches[1]

    @cached_property
    def pairs(self) -> list[PromptPair]:
        old, new = self.baseline.finished, self.candidate.finished
        return [PromptPair.of(index, old[index], new[index]) for index in sorted(old.keys() & new.keys())]

    @cached_property
    def changed(self) -> list[PromptPair]:
        """The worst first."""
        return sorted((it for it in self.pairs if it.change in _ORDER), key=lambda it: _ORDER.index(it.change))

    @cached_property
    def changes(self) -> Counter[str]:
        return Counter(pair.change for pair in self.pairs)

    @property
    def counts(self) -> PairedCounts:
        return PairedCounts(len(self.pairs), *(self.changes[name] for name in ("worse", "better", "undecided")))

    @property
    def new_errors(self) -> list[Finding]:
        if self.baseline_errors is None:
            return []
        known = {finding.code for finding in self.baseline_errors}
        return [finding for finding in self.candidate_errors or () if finding.code not in known]

    @property
    def verdict(self) -> Verdict:
        if self.new_errors:
            return "regressed"
        if self.status is not Status.WHOLE:
            return "inconclusive"
        verdict = self.counts.verdict(self.margin)
        return "inconclusive" if verdict == "pass" and self._obstacle else verdict

    @property
    def prompts_needed(self) -> int | None:
        """How many prompts in all would settle an inconclusive gate, where more prompts are what it lacks."""
        is_short = self.verdict == "inconclusive" and self.status is Status.WHOLE and not self._obstacle
        return self.counts.prompts_to_settle(self.margin) if is_short and not self.counts.undecided else None

    @property
    def summary(self) -> str:
        sentences = [missing_rows(self.batches)]
        if errors := self.new_errors:
            sentences.append(f"check finds {count(len(errors), 'new error')}: {listed(it.code for it in errors)}.")
        if self.status is Status.WHOLE:
            sentences += [self._outcome, self._conclusion]
        return f"{self.verdict.capitalize()}: {' '.join(filter(None, sentences))}"

    @property
    def notes(self) -> list[str]:
        """What is reported and does not count, and what was not looked at."""
        notes = []
        own, other = (
            {**asdict(it.settings.sampling), "prompt format": it.settings.chat, "eos_bias": it.settings.brakes.eos_bias}
            for it in self.request
        )
        if differing := [name for name in own if name != "seed" and own[name] != other[name]]:
            notes.append(f"The two sides differ in {listed(differing)}, so this judges those settings too.")
        if lengths := [f"{self.changes[it]:,} much {it}" for it in ("longer", "shorter") if self.changes[it]]:
            notes.append(f"Answers that differ only in length are no regression: {listed(lengths)}.")
        old, new = ([it.trace.ending.finish_reason for it in sides].count("length") for sides in self._sides)
        if new > old:
            limit = self.candidate.request.settings.brakes.max_tokens
            notes.append(f"A max_tokens of {limit:,} cuts {count(new, 'answer')}, and {old:,} of the baseline's.")
        if self.candidate_errors is None:
            notes.append("The candidate's files were not checked.")
        return notes

    @property
    def fault_counts(self) -> dict[str, tuple[int, int]]:
        """How many of the baseline's answers, and of the candidate's, have each fault."""
        old, new = (Counter(fault for side in sides for fault in side.faults) for sides in self._sides)
        return {
            fault: (old[fault], new[fault]) for fault in ("runaway", "loop", "empty", "early stop", "leaked marker")
        }

    def prompt_of(self, pair: PromptPair) -> str:
        return prompt_text(self.candidate.request.prompts[pair.index])

    def document(self) -> dict[str, Any]:
        counts, is_whole = self.counts, self.status is Status.WHOLE
        return {
            "verdict": self.verdict,
            "summary": self.summary,
            "notes": self.notes,
            "baseline": self.baseline.request.label,
            "candidate": self.candidate.request.label,
            **counts._asdict(),
            "margin": self.margin,
            "p_value": counts.p_value if is_whole else None,
            "worst_case": counts.worst_case if is_whole else None,
            "prompts_needed": self.prompts_needed,
            "faults": {name: {"baseline": old, "candidate": new} for name, (old, new) in self.fault_counts.items()},
            "new_errors": [asdict(finding) for finding in self.new_errors],
            "changed": [self._pair_document(pair) for pair in self.changed],
        }

    def csv(self) -> bytes:
        def cells(pair: PromptPair) -> tuple[object, ...]:
            sides = pair.baseline, pair.candidate
            descriptions, texts = (it.description for it in sides), (it.trace.ending.text for it in sides)
            return self.prompt_of(pair), pair.change, pair.parted_at, *descriptions, *texts

        return to_csv(_CSV_COLUMNS, (dict(zip(_CSV_COLUMNS, cells(pair), strict=True)) for pair in self.pairs))

    @property
    def _sides(self) -> tuple[list[Side], list[Side]]:
        return [pair.baseline for pair in self.pairs], [pair.candidate for pair in self.pairs]

    @property
    def _obstacle(self) -> str | None:
        """Why the counts cannot be taken for a pass."""
        if refused := self.candidate.refused.keys() - self.baseline.refused.keys():
            return f"The candidate refused {count(len(refused), 'prompt')} that the baseline took."
        if self.candidate_errors and self.baseline_errors is None:
            codes = listed(finding.code for finding in self.candidate_errors)
            return f"check finds {codes} in the candidate, and the baseline's files could not be checked."
        if sum(any(it.stopped for it in (pair.baseline, pair.candidate)) for pair in self.pairs) < (
            _LEAST_STOPPED * len(self.pairs)
        ):
            return "Neither model ended most of its answers. Give a stop sequence, or prompts with shorter answers."
        return None

    @property
    def _outcome(self) -> str:
        counts, prompts = self.counts, count(len(self.pairs), "prompt")
        name, baseline = self.candidate.request.label, self.baseline.request.label
        faults = Counter(fault for pair in self.changed if pair.change == "worse" for fault in pair.candidate.faults)
        if not counts.worse:
            outcome = f"{name} stops worse than {baseline} on none of {prompts}"
        else:
            kinds = listed(f"{fault} on {number:,}" for fault, number in faults.most_common())
            outcome = f"{name} stops worse than {baseline} on {counts.worse:,} of {prompts} ({kinds})"
        return outcome + (f", and better on {counts.better:,}." if counts.better else ".")

    @property
    def _conclusion(self) -> str:
        if self.verdict == "pass":
            return f"A regression on {self.margin * 100:g}% of prompts or more is unlikely."
        if self.verdict == "regressed":
            return ""
        if self._obstacle:
            return self._obstacle
        if undecided := self.counts.undecided:
            return f"max_tokens cut {count(undecided, 'answer')} that may be long or endless. Run it again to tell."
        if needed := self.prompts_needed:
            return f"At this rate, about {needed:,} prompts would settle it."
        return f"At this rate, even {MOST_PROMPTS_ADVISED:,} prompts would not settle it. Widen the margin."

    def _pair_document(self, pair: PromptPair) -> dict[str, Any]:
        sides = {"baseline": pair.baseline, "candidate": pair.candidate}
        return {
            "index": pair.index,
            "prompt": self.candidate.request.prompts[pair.index],
            "change": pair.change,
            "step": pair.parted_at,
            **{
                name: {"faults": it.faults, "tokens": it.tokens, "stopped": it.stopped, "text": it.trace.ending.text}
                for name, it in sides.items()
            },
        }
