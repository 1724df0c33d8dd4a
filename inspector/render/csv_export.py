"""A trace's steps, or a list of findings, as CSV."""

from collections.abc import Iterable

from inspector.findings.finding import Finding
from inspector.storage.csv_output import to_csv
from inspector.trace.trace import Trace

_STEP_FIELDS = (
    *("token_id", "text", "offset", "special", "forced", "probability", "entropy"),
    *("eos_rank", "eos_below", "eos_probability", "eos_sampled", "inferred"),
)
_FINDING_FIELDS = ("code", "severity", "title", "evidence", "remedy")


def trace_csv(trace: Trace) -> bytes:
    top_columns = [f"top{n}_{part}" for n in range(1, trace.alternatives + 1) for part in ("text", "probability")]
    rows = []
    for index, step in enumerate(trace.steps):
        row = {"step": index, "past_ending": index >= trace.ending.tokens, "bytes": "0x" + step.bytes.hex()}
        row |= {name: getattr(step, name) for name in _STEP_FIELDS}
        row |= {"token_id": None if step.token_id < 0 else step.token_id, "eos_below": step.eos_below or None}
        top = (part for entry in step.top for part in (entry.text, entry.probability))
        rows.append(row | dict(zip(top_columns, top, strict=False)))
    return to_csv(["step", *_STEP_FIELDS, "past_ending", "bytes", *top_columns], rows)


def findings_csv(findings: Iterable[Finding]) -> bytes:
    return to_csv(_FINDING_FIELDS, ({name: getattr(it, name) for name in _FINDING_FIELDS} for it in findings))
