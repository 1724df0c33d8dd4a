"""A line of an Anthropic message batch's results: `{custom_id, result: {type, message or error}}`."""

from inspector.calls.call import Call, Outcome
from inspector.calls.wrappers import pair
from inspector.calls.wrappers.row import Columns, Reader, Reading, Row, as_text, body, is_object
from inspector.storage.raw_json import split_object

_NEVER_RUN = {
    "canceled": "The batch was canceled before this request was run.",
    "expired": "The batch expired before this request was run.",
}


def reader(columns: Columns) -> Reader | None:
    if not columns.have("custom_id", "result"):
        return None
    result_key, request_key = columns.find("result"), columns.find("request", "params")

    def read(row: Row) -> Reading:
        whole, request = body(row[result_key]), body(row.get(request_key))
        result = split_object(whole) if whole is not None and is_object(whole) else {}
        kind = as_text(result.get("type"))
        if kind in _NEVER_RUN:
            return [Call(api="anthropic", outcome=Outcome.ERROR, reported_reason=kind, error=_NEVER_RUN[kind])], None
        if kind in ("succeeded", "errored"):
            whole = body(result.get("message" if kind == "succeeded" else "error"))
        return pair.read_pair(whole, request, None)

    return read
