"""Settings that we added to a request, and that the server refused."""

from collections.abc import Iterator

from inspector.common.wording import listed
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.trace.trace import Trace

_EFFECTS = {
    "temperature": "It chose tokens by its own settings, so another run may end elsewhere.",
    "seed": "No seed was sent, so the run cannot be repeated.",
    "logprobs": "No scores were asked for, so EOS's rank is unknown.",
    "top_logprobs": "Scores were asked for in the form and number that it takes.",
    "stream_options": "No token count was asked for.",
    "stream": "The answer came in one piece.",
    "max_tokens": "The same limit was sent as max_completion_tokens.",
}


def findings(trace: Trace) -> Iterator[Finding]:
    if not (dropped := trace.dropped_settings):
        return
    effects = [effect for name, effect in _EFFECTS.items() if name in dropped]
    yield Finding.of(
        rules.SETTING_DROPPED,
        f"The server refused {listed(dropped)}, so the request was changed and sent again.",
        " ".join([*effects, *(f"On {name}: “{words}”" for name, words in dropped.items())]),
        "To see how much the ending varies, forecast it."
        if dropped.keys() & {"temperature", "seed"}
        else "None needed.",
    )
