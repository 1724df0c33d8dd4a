"""What each engine would return for one token stream, and why it differs from the inspector's own rule."""

from dataclasses import dataclass, replace

from inspector.common.wording import listed
from inspector.trace.engines import ENGINES
from inspector.trace.matcher import Ending
from inspector.trace.stop_rule import OWN_RULE, Reason, Rule
from inspector.trace.trace import Trace

ASSUMPTION = "This assumes that every engine generates the same tokens; only the rules for stopping differ."

_WINNERS = {"earliest_end": "the one that ends first", "list_order": "the first in the list"}
_DIFFERENCES = {
    "keeps_stop_text": "keeps the stop text and the rest of its token",
    "counts_stop_token": "does not count the stop token",
    "sees_special_tokens": "removes special tokens before matching",
    "sees_prompt": "lets a match begin in the prompt",
    "sees_stop_token": "does not search the stop token's own text",
    "matches_inside_tokens": "misses a stop sequence that ends inside a token",
    "waits_for_whole_characters": "waits for a split character to complete before matching",
    "drops_unfinished_character": "leaves out a character that the ending cut in half",
    "returns_raw_text": "leaves special tokens in the text, and broken characters out",
    "min_tokens": "ignores stop sequences within min_tokens",
    "priority": "reports another brake when two act on one step",
}


@dataclass(frozen=True, slots=True)
class EngineResult:
    engine: str
    ending: Ending
    cause: str | None
    """Why it differs from the trace's own ending; None when it agrees."""

    @property
    def reports(self) -> str:
        return "unknown" if self.ending.reason is Reason.UNRECORDED else self.ending.engine_reason or "nothing"


def compare_engines(trace: Trace) -> list[EngineResult]:
    results = []
    for name, rule in ENGINES.items():
        ending = trace.replay(engine=name)
        if not rule.has_logit_bias and (unbiased := trace.replay(engine=name, eos_bias=0.0)) != ending:
            results.append(EngineResult(name, unbiased, "It has no logit_bias, so eos_bias does not apply."))
            continue
        differs = _outcome(ending) != _outcome(trace.ending)
        results.append(EngineResult(name, ending, (ending.note or _cause(trace, rule, ending)) if differs else None))
    return results


def _cause(trace: Trace, rule: Rule, ending: Ending) -> str:
    """A difference in the rule is a cause if dropping it changes the engine's result, or adopting it changes ours."""

    def changes(base: Rule, other: Rule, field: str, before: Ending) -> bool:
        changed = replace(base, **{field: getattr(other, field)})
        return _outcome(trace.ending_under(trace.matcher(rule=changed))) != _outcome(before)

    differences = [
        name for name in ("stop_sources", "winner", *_DIFFERENCES) if getattr(rule, name) != getattr(OWN_RULE, name)
    ]
    causes = [field for field in differences if changes(rule, OWN_RULE, field, ending)]
    causes = causes or [field for field in differences if changes(OWN_RULE, rule, field, trace.ending)] or differences
    return f"It {listed(_describe(trace, rule, field) for field in causes)}."


def _describe(trace: Trace, rule: Rule, field: str) -> str:
    if field == "stop_sources":
        return f"stops by default on {listed((trace.token(n).label for n in trace.matcher(rule=rule).stop_ids), 'or')}"
    if field == "winner":
        return f"takes {_WINNERS[rule.winner]} of the sequences that match on one step"
    return _DIFFERENCES[field]


def _outcome(ending: Ending) -> tuple[Reason, int, str]:
    return ending.reason, ending.tokens, ending.text
