"""Whether the weights produce the token that the template ends a turn with."""

from collections.abc import Sequence

from inspector.common.wording import percent
from inspector.findings import rules
from inspector.findings.finding import Finding


def nothing_to_score() -> Finding:
    why = "Without a template's turn end, there is no place where the model must stop."
    return Finding.of(rules.NOT_CHECKED, "Not checked: the weights.", why, "Score your own answers with `compare`.")


def judge_turn_end(turn_end: str, probabilities: Sequence[float]) -> Finding:
    """`probabilities` are the turn end's, after each of some finished replies."""
    low, high = min(probabilities), max(probabilities)
    evidence = f"After {len(probabilities)} finished replies it had {percent(low)} to {percent(high)}."
    if high >= rules.LEARNED_FROM:
        return Finding.of(rules.TURN_END_LEARNED, f"The weights do produce {turn_end}.", evidence, "")
    title = f"The weights do not produce {turn_end}."
    remedy = "These look like base weights. Use the instruct model, or fine-tune with this token in the loss."
    return Finding.of(rules.TURN_END_UNTRAINED, title, evidence, remedy, severity="error")
