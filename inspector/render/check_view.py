"""A model check: the sentence, which file names which stop token, and each engine's outcome."""

from inspector.analysis.check_model import ModelCheck
from inspector.render.safe_html import findings_headline, safe, table_html

_MARKS = {True: "<strong>✓ yes</strong>", False: "no", None: '<span title="The file is missing">–</span>'}
_STOPS = {True: "✓ stops", False: "<strong>✗ runs on</strong>", None: "unknown"}


def check_headline(check: ModelCheck) -> str:
    return findings_headline(check, check.findings, check.summary, check.name)


def check_tables(check: ModelCheck) -> list[str]:
    outcomes = ["At the end of its turn, the model", *(_STOPS[stops] for stops in check.engines.values())]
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
