"""The call that the Logs page's text box opens on: a cut one from the example log, as a curl command and its output."""

import json
import shlex
from functools import cache

from inspector.calls.call import Outcome
from inspector.tutorial.example_log import example_log


@cache
def example_call() -> str:
    cut = (row for row in example_log().rows() if row.calls and row.calls[0].outcome is Outcome.MAX_TOKENS)
    row = next(row for row in cut if row.calls[0].api == "openai-chat" and not row.calls[0].streamed)
    request, response = (json.dumps(json.loads(bytes(it or b""))) for it in (row.calls[0].request, row.response))
    return f"$ curl http://localhost:8080/v1/chat/completions \\\n  --json {shlex.quote(request)}\n\n{response}"
