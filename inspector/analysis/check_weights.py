"""Whether the weights really produce the token that the template ends a turn with."""

from collections.abc import Callable
from dataclasses import replace

from inspector.analysis.check_model import ModelCheck
from inspector.common.wording import percent
from inspector.findings.finding import Finding, by_severity
from inspector.trace.trace import Trace

_FINISHED_REPLIES = (
    ("What is the capital of France?", "The capital of France is Paris."),
    ("Say hello.", "Hello! How can I help you today?"),
    ("What is 2 + 2?", "2 + 2 equals 4."),
    ("Thank you, that is all.", "You're welcome! Have a great day."),
)
_LEARNED = 0.02


def with_weights(check: ModelCheck, score: Callable[[str, str], Trace]) -> ModelCheck:
    """`score` is called only if there is a turn end to score."""
    if not check.turn_end:
        why = "Without a template's turn end, there is no place where the model must stop."
        note = Finding(
            "not_checked", "note", "Not checked: the weights.", why, "Score your own answers with `compare`."
        )
        return replace(check, findings=[*check.findings, note])
    chances = [score(prompt, reply).steps[-1].probability or 0.0 for prompt, reply in _FINISHED_REPLIES]
    evidence = f"After {len(chances)} finished replies it had {percent(min(chances))} to {percent(max(chances))}."
    if max(chances) >= _LEARNED:
        finding = Finding("turn_end_learned", "note", f"The weights do produce {check.turn_end[0]}.", evidence, "")
        return replace(check, findings=[*check.findings, finding], turn_end_probabilities=chances)
    remedy = "These look like base weights. Use the instruct model, or fine-tune with this token in the loss."
    finding = Finding(
        "turn_end_untrained", "error", f"The weights do not produce {check.turn_end[0]}.", evidence, remedy
    )
    never: dict[str, bool | None] = dict.fromkeys(check.engines, False)
    return replace(
        check, findings=by_severity([*check.findings, finding]), engines=never, turn_end_probabilities=chances
    )
