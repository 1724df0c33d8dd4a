"""Findings about a whole fine-tuning file, as opposed to some of its rows."""

from collections.abc import Iterator, Sequence

from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding

_CONVERSATION_NAMES = {
    *("system", "system_prompt", "history", "context", "instruction", "input", "output", "question", "answer"),
    *("prompt", "completion", "response", "messages", "conversations", "chosen", "rejected", "tools", "functions"),
    *("reasoning", "thinking"),
}


def columns_left_out(columns: Sequence[str]) -> Iterator[Finding]:
    for matters in (True, False):
        if names := [quote(it) for it in columns if (it in _CONVERSATION_NAMES) == matters]:
            shown = listed(names if len(names) < 10 else [*names[:8], "others"])
            title = f"The column {shown} is left out." if len(names) == 1 else f"The columns {shown} are left out."
            evidence = "This preset does not read that text, so it is in none of these figures."
            rule = rules.COLUMN_IGNORED
            yield Finding.of(rule, title, evidence, rule.remedy, severity=None if matters else "note")


def needs_conversion(title: str, evidence: str, code: str, *, stops_training: bool = False) -> Finding:
    rule = rules.TRAINER_FAILS if stops_training else rules.WRONG_TEXT_TRAINED
    return Finding.of(rule, title, evidence, f"Convert it: {code}")


def trl_template_unknown(marks_replies: bool) -> Finding:
    swaps = "It swaps in its own for a family that it knows"
    if marks_replies:
        evidence = f"{swaps}. These figures follow the tokenizer's, which marks the assistant's tokens."
    else:
        evidence = f"{swaps}, and otherwise refuses this one. These figures assume that whole replies are marked."
    title, remedy = "Which template TRL will train with is unknown.", "Install TRL 1.21 here, and audit again."
    return Finding.of(rules.TRAINER_UNKNOWN, title, evidence, remedy, severity="note" if marks_replies else None)
