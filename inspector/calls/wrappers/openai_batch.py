"""A line of an OpenAI batch's output or error file: `{custom_id, response: {status_code, body}, error}`."""

from inspector.calls.wrappers import pair
from inspector.calls.wrappers.row import Columns, Reader, Reading, Row, body, is_object, mapping, parsed
from inspector.storage.raw_json import split_object


def reader(columns: Columns) -> Reader | None:
    if not columns.have("custom_id", "response"):
        return None
    response_key, error_key, request_key = (
        columns.find("response"),
        columns.find("error"),
        columns.find("request", "body"),
    )

    def read(row: Row) -> Reading:
        response, request, status = body(row[response_key]), body(row.get(request_key)), None
        if response is not None and is_object(response):
            reply = split_object(response)
            if reply.keys() & {"body", "status_code"}:
                response, status = body(reply.get("body")), pair.http_status(reply.get("status_code"))
        if response is None and (message := pair.error_message(row.get(error_key))):
            code = mapping(parsed(row[error_key])).get("code")
            return pair.failed_call(message, request, status, code if isinstance(code, str) else None), None
        return pair.read_pair(response, request, status)

    return read
