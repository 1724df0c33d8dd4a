"""One finding for each kind of faulty row that an audit counted."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from inspector.common.wording import count, listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding

RULE_OF_KIND = {
    "missing": rules.EOS_MISSING,
    "masked": rules.EOS_MASKED,
    "truncated": rules.EOS_TRUNCATED,
    "doubled": rules.EOS_DOUBLED,
    "foreign": rules.FOREIGN_STOP_SPELLING,
    "bad": rules.BAD_ROWS,
    "failed": rules.TRAINER_FAILS,
    "dropped": rules.ROWS_DROPPED,
    "emptied": rules.TEXT_DROPPED,
    "unweighted": rules.WEIGHT_IGNORED,
}
_ROWS_NAMED = 5


def findings(
    tallies: Counter[str],
    places: Mapping[str, Sequence[tuple[int, str]]],
    *,
    rows: int,
    max_length: int,
    length_advice: str,
    masks_pad_id: bool,
    foreign_spellings: Collection[str],
    reasons: Mapping[str, str],
    remedies: Mapping[str, str],
) -> Iterator[Finding]:
    faults_and_remedies = {
        "missing": ("no stop token at the end", "Append EOS to each text, or end the template's last turn."),
        "masked": (
            "the stop token masked out of the loss",
            "Give padding a token of its own, or mask it by position."
            if masks_pad_id
            else "Give the turn end a label. Under TRL, put it inside the template's {% generation %} block.",
        ),
        "truncated": (
            f"the end cut off at {max_length:,} tokens",
            f"{length_advice} If the model's context or memory is too small for that, drop or split the long rows. "
            "Do not add EOS to a cut answer: that teaches stopping in mid-sentence.",
        ),
        "doubled": ("the stop token twice", "Let either the data or the trainer add it, not both."),
        "foreign": (
            f"{listed(map(quote, sorted(foreign_spellings)), 'or')} typed as plain text",
            "Remove it. It is no token of this tokenizer, so the model learns to print it and go on.",
        ),
        "bad": ("been left out of the audit", "Repair or remove those rows."),
        "failed": (
            "something on which the trainer raises an error",
            "One such row stops the run. Repair or remove them.",
        ),
        "dropped": ("been dropped by the trainer", rules.ROWS_DROPPED.remedy),
        "emptied": ("text that the chat template drops", rules.TEXT_DROPPED.remedy),
        "unweighted": ("a reply with weight 0 that is learned all the same", rules.WEIGHT_IGNORED.remedy),
    }
    for kind, (fault, remedy) in faults_and_remedies.items():
        if affected := tallies[kind]:
            title = f"{count(affected, 'row')} {'has' if affected == 1 else 'have'} {fault}."
            named = ", ".join(place for _, place in places[kind][:_ROWS_NAMED])
            evidence = f"See {named}{' and more' if affected > _ROWS_NAMED else ''}."
            if kind in reasons and kind != "bad":
                evidence += f" {places[kind][0][1].capitalize()}: {reasons[kind]}"
            if earlier := tallies[f"earlier {kind}"]:
                evidence += f" In {count(earlier, 'row')} the last turn ends well, and the fault is in earlier turns."
            is_often = kind in ("truncated", "dropped", "emptied") and affected > rules.TOLERATED_TRUNCATION * rows
            yield Finding.of(
                RULE_OF_KIND[kind], title, evidence, remedies.get(kind, remedy), severity="error" if is_often else None
            )
