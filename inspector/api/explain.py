"""Explaining one call from its response alone. It needs no model and no network."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspector.analysis.explanation import Choice, Explanation
from inspector.calls.call import Call, Json
from inspector.calls.key_removal import REMOVED, error_without_keys, without_keys
from inspector.calls.log_files import LogRow, read_row
from inspector.calls.pasted import Pasted, check_one_call, check_size, is_whole_call, read_pasted, read_pasted_request
from inspector.calls.request_fixes import corrected
from inspector.calls.requests import Body
from inspector.calls.responses import read_calls
from inspector.common.errors import InspectorError, gist
from inspector.findings.call import diagnose_call
from inspector.findings.registry import known_codes

_HAS_LOGPROBS = re.compile(rb'"(?:logprob|token_logprobs|log_?[pP]robability)\\*"\s*:')


def explain(response: Any, request: Any = None, *, ignore: str | Iterable[str] = ()) -> Explanation:
    """Say why a provider's response ended where it did, and what to change.

    `response` is a dict, an SDK's object, a list of a stream's events, or text: JSON, a raw stream, a log's row, or a
    curl command with its output. `request` is the body that was sent, in any of those forms.
    """
    ignore = known_codes(ignore)
    text = _as_text(response, "The response")
    request_text = "" if request is None else _as_text(request, "The request")
    pasted = read_pasted(without_keys(text, request_text))
    if request is not None:
        body, model = read_pasted_request(without_keys(request_text))
        pasted = pasted._replace(request=body, model=model or pasted.model, notes=())
    calls, whole_response = _calls_of(pasted)
    calls = [replace(call, model=call.model or pasted.model) for call in calls]
    return _explanation(calls, whole_response, pasted.request, ignore, pasted.notes)


def explain_row(row: LogRow, ignore: str | Iterable[str] = ()) -> Explanation:
    """One row of a log."""
    if not row.calls:
        raise InspectorError(f"Line {row.line:,} holds no call: {error_without_keys(row.problem or 'it is empty')}")
    return _explanation(row.calls, row.response, None, known_codes(ignore), ())


def _calls_of(pasted: Pasted) -> tuple[Sequence[Call], Json | None]:
    document = pasted.response
    if isinstance(document, list) and len(document) > 1:
        check_one_call(*document[:2])
    elif isinstance(document, list) and document and is_whole_call(document[0]):
        document = document[0]
    if isinstance(document, dict) and len(document) == 1 and isinstance(document.get("message"), str):
        document = {"error": document}  # Bedrock's error body, which only its status would otherwise mark as one
    response, request = _encoded(document), None if pasted.request is None else _encoded(pasted.request)
    status = pasted.status
    row = read_row(response) if isinstance(document, dict) and status is None else None
    if row and row.calls and (row.response is None or bytes(row.response) != response):  # a wrapper round the response
        if request is None or row.response is None:
            return row.calls, row.response
        response, status = bytes(row.response), row.calls[0].status
    try:
        return read_calls(response, request, status), response
    except InspectorError as error:
        is_row = row and row.problem and is_whole_call(document)
        raise InspectorError(
            f"This cannot be explained. {row.problem}" if row and is_row else f"This cannot be explained: {error}."
        ) from None


def _explanation(
    calls: Sequence[Call], response: Json | None, request: Body | None, ignore: Sequence[str], notes: tuple[str, ...]
) -> Explanation:
    logged = _text_of(calls[0].request)
    if request is None and logged.lstrip().startswith("{"):
        request = read_pasted_request(without_keys(logged))[0]
    calls = [replace(call, error=call.error and error_without_keys(call.error, logged)) for call in calls]
    choices = tuple(Choice(replace(call, request=None), tuple(diagnose_call(call, ignore))) for call in calls)
    fixes = [it.fix.settings for choice in choices for it in choice.findings if it.fix and it.fix.settings]
    fixed = None
    if request is not None:
        fixed, changes = corrected(request, calls[0].api, fixes)
        notes += changes
        notes += (f"Put your key back where it says {REMOVED}.",) if REMOVED in json.dumps(fixed) else ()
    elif fixes:
        notes += ("Give the request too, to get it back corrected.",)
    is_scored = response is not None and _HAS_LOGPROBS.search(bytes(response))
    return Explanation(
        choices=choices,
        request=request,
        corrected_request=fixed,
        notes=notes,
        scored_response=_text_of(response) if is_scored else None,
    )


def _as_text(given: Any, name: str) -> str:
    if isinstance(given, bytes | bytearray):
        check_size(len(given), name)
        is_utf16 = given.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell redirects output
        return given.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    if isinstance(given, list | tuple) and given and all(isinstance(line, str | bytes) for line in given):
        given = "\n".join(_as_text(line, name) for line in given)
    if not isinstance(given, str):
        try:
            given = json.dumps(given, default=_as_json)
        except (TypeError, ValueError, RecursionError) as error:
            raise InspectorError(f"{name} must be JSON data, text or an SDK's object: {gist(error)}.") from None
    check_size(len(given), name)
    return str(given)


def _as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        # Google's SDK has the API's own field names only as aliases.
        is_pydantic = hasattr(type(value), "model_fields")
        return value.model_dump(mode="json", by_alias=True, exclude_none=True) if is_pydantic else value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):  # an image in one of boto3's requests
        return f"({len(value):,} bytes)"
    if isinstance(value, Iterable):  # a stream that an SDK has not read yet
        return list(value)
    raise TypeError(f"a {type(value).__name__} is none of these")


def _encoded(document: Any) -> bytes:
    """Half of a surrogate pair becomes "?": JSON can spell one, and nothing can store it."""
    return json.dumps(document, ensure_ascii=False).encode(errors="replace")


def _text_of(document: Json | None) -> str:
    return "" if document is None else bytes(document).decode(errors="replace")
