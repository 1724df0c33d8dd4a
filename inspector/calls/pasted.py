"""Pasted text: a response, a raw stream, or a curl command with all that the terminal printed after it."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from inspector.calls.curl import COMMAND, read_curl
from inspector.calls.requests import Body
from inspector.common.errors import InspectorError, gist

LARGEST_PASTE = 32 * 2**20

_FENCE = re.compile(r"^[ \t]*(?:```+|~~~+)[\w-]*[ \t]*$", re.MULTILINE)
_STATUS = re.compile(r"^(?:< )?HTTP/[\d.]+ (\d{3})\b", re.MULTILINE)
_TIME = r"(?:--:--:--|\d+:\d\d:\d\d)"
# What curl writes to stderr. It may land in the middle of the body's lines.
_CURL_REMARKS = re.compile(
    rf"(?:^| {{0,2}}(?<![\d.])(?=100 )) {{0,2}}\d{{1,3}}(?: +[\d.]+[kMG]?){{7}}(?: +{_TIME}){{3}} {{0,5}}[\d.]*[kMG]?"
    r"|^[{}] \[\d+ bytes data\]$|^[*<>] .*|^curl: \(\d+\) .*|\* Connection #\d+ to host .*",
    re.MULTILINE,
)
_BODY = re.compile(r'^[ \t]*(?:(?P<stream>data:|event:)|\{|\[\s*[{\]"]|"(?:data|event):|"\{)', re.MULTILINE)
_MORE_JSON = re.compile(r"\s*\{")
_FINISH_REASON = re.compile(r'"finish_?[rR]eason": "\w')
_SEVERAL_CALLS = "This holds more than one call. Give one, or read them all as a log."


class Pasted(NamedTuple):
    response: Any
    """Parsed JSON, or the text of a stream."""
    request: Body | None = None
    status: int | None = None
    model: str | None = None
    notes: tuple[str, ...] = ()


def check_size(size: int, name: str) -> None:
    if size > LARGEST_PASTE:
        raise InspectorError(f"{name} is larger than the limit of {LARGEST_PASTE >> 20} MiB for one call.")


def read_pasted(text: str) -> Pasted:
    """Remove the keys from `text` first: a part of it may be quoted in the result."""
    text = _plain_lines(text)
    if not (command := COMMAND.search(text)):
        return Pasted(_response(text), status=_status(text))
    curl = read_curl(text[command.start(1) :])
    if COMMAND.search(curl.output):
        raise InspectorError(_SEVERAL_CALLS)
    if not _CURL_REMARKS.sub("", curl.output).strip() and not _status(curl.output):
        failure = re.search(r"^curl: \(\d+\) .*", curl.output, re.MULTILINE)
        advice = f"curl says: {gist(failure[0][6:])}" if failure else "It is never run here, so add its output below it"
        raise InspectorError(f"The curl command has no response after it. {advice}.")
    request = _json_object(curl.body or "")
    notes = (
        ()
        if request is not None
        else ("The command's body is in a file or is not a JSON object, so the request is unknown.",)
    )
    return Pasted(_response(curl.output), request, _status(curl.output), curl.model, notes)


def read_pasted_request(text: str) -> tuple[Body, str | None]:
    """A request's JSON, or the curl command that sent it; and the model, if the command's URL names it."""
    text = _plain_lines(text)
    curl = read_curl(text[command.start(1) :]) if (command := COMMAND.search(text)) else None
    if (body := _json_object(curl.body or "" if curl else text)) is None:
        raise InspectorError("The request must be a JSON object, or a curl command that holds one.")
    return body, curl.model if curl else None


def _plain_lines(text: str) -> str:
    return _FENCE.sub("", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def _json_object(text: str) -> Body | None:
    with suppress(ValueError, RecursionError):
        # NaN is not JSON, and could not be written again.
        body = json.loads(text, strict=False, parse_constant=lambda _: None)
        return body if isinstance(body, dict) else None
    return None


def _status(output: str) -> int | None:
    """The last, since a proxy, a redirect or `100 Continue` puts others before it."""
    statuses = _STATUS.findall(output) if "HTTP/" in output else []
    return int(statuses[-1]) if statuses else None


def _response(output: str) -> Any:
    status = _status(output)
    if re.search(r"^(?:[*<>] |curl: | *% Total)|\* Connection #", output, re.MULTILINE):
        output = _CURL_REMARKS.sub("", output)
    if not (start := _BODY.search(output)):
        if status and status >= 400:  # such as a proxy's web page
            words = re.sub(r"<[^<>]*>", " ", output.strip().partition("\n\n")[2])
            return {"error": {"message": gist(words) if words.strip() else f"HTTP {status}"}}
        raise InspectorError(
            "There is no response here. Give its JSON, a raw stream, or a curl command and its output."
        )
    body = output[start.start() :].lstrip()
    if start["stream"]:
        return body
    try:
        document, end = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode(body)
    except (ValueError, RecursionError) as error:
        if body.startswith("[") and isinstance(error, ValueError):  # Gemini streams one array, which may be cut
            return body
        raise InspectorError(f"The response is not valid JSON, and may be cut short: {gist(error)}.") from None
    # More JSON makes it a stream of lines, as Ollama's is. Anything else is the shell's next prompt.
    if not _MORE_JSON.match(body, end):
        return document
    check_one_call(document, _json_object(body[end:].lstrip().partition("\n")[0]))
    return body


def check_one_call(first: Any, second: Any) -> None:
    """Refuse a log, given its first two documents. In some APIs a response looks just like a stream's event."""
    both = [it for it in (first, second) if isinstance(it, dict) and _FINISH_REASON.search(json.dumps(it))]
    if is_whole_call(first) or len({str(it.get("id") or it.get("responseId")) for it in both}) > 1:
        raise InspectorError(_SEVERAL_CALLS)


def is_whole_call(document: Any) -> bool:
    """Whether it is a response or a log's row, and so not the first event of a stream."""
    if not isinstance(document, dict):
        return False
    is_row = bool(document.keys() & {"request", "response", "custom_id"}) and not document.keys() & {"type", "done"}
    is_response = document.get("object") in ("chat.completion", "response") or document.get("type") == "message"
    return is_row or is_response or document.get("done") is True or "output" in document
