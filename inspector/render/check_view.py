"""A model check: the sentence, which file names which stop token, and each engine's outcome."""

from inspector.analysis.check_model import ModelCheck
from inspector.render.safe_html import findings_headline, safe, table_html

_MARKS = {True: "<strong>✓ yes</strong>", False: "no", None: '<span title="The file is missing">–</span>'}


def check_headline(check: ModelCheck) -> str:
    scope = "Its weights were scored too." if check.turn_end_probabilities else "Only its files were checked."
    return findings_headline(check, check.findings, check.summary, f"{check.name}. {scope}")


def check_tables(check: ModelCheck) -> list[str]:
    styles = {"stops": "✓ stops"} | {it: f"<strong>✗ {it}</strong>" for it in ("runs on", "stops too early")}
    outcomes = ["At the end of its turn, the model", *(styles.get(it, it) for it in check.engine_outcomes.values())]
    engines = table_html(["Engine", *check.engines], [outcomes], [False in check.engines.values()])
    if not check.candidates:
        return [engines]
    rows = [
        [
            f'<span class="si-mono">{safe(candidate.spelling or "unknown")}</span>',
            str(candidate.token_id),
            *(_MARKS[mark] for mark in candidate.named_by.values()),
        ]
        for candidate in check.candidates
    ]
    return [table_html(["Candidate stop token", "id", *check.candidates[0].named_by], rows), engines]
