"""A server's finish_reason, held against its own counts."""

from collections.abc import Iterator

from inspector.common.wording import count, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.trace.stop_rule import NORMAL_FINISH_REASONS, Reason
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    reported, ending, sent = trace.reported_reason, trace.ending, len(trace.steps)
    # The report is about the server's last token, so it says nothing of an earlier ending that a replay found.
    if not reported or not sent or ending.tokens != sent:
        return
    if reported in NORMAL_FINISH_REASONS and ending.reason is Reason.MAX_TOKENS and not trace.steps[-1].special:
        yield Finding.of(
            rules.REASON_CONTRADICTED,
            f"The server reported {quote(reported)}, but max_tokens cut the output.",
            f"It used all of its {count(sent, 'token')}, and none of them was a stop token.",
            "Do not trust this server's finish_reason alone: compare completion_tokens with max_tokens.",
            sent - 1,
        )
    # A remark is left only when the limit that was sent did not act.
    elif reported == "length" and trace.remark and ending.reason is Reason.UNRECORDED:
        yield Finding.of(
            rules.REASON_CONTRADICTED,
            "The server reported “length” before max_tokens was reached.",
            f"It stopped after {count(sent, 'token')} of the {trace.brakes.max_tokens:,} allowed.",
            "A higher max_tokens will not help. Raise the server's context size or output cap, or shorten the prompt.",
            sent - 1,
        )
