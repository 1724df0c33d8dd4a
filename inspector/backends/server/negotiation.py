"""Going on without the settings that we added to a request and that the server refuses."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from inspector.backends.server.endpoint import NoAnswerError, RefusedError

Body = dict[str, Any]
_T = TypeVar("_T")

_MOST_CONCESSIONS = 8
_ABOUT_THE_BODY = (400, 403, 422)
# How errors name each setting. A stream is the last thing to give up, since errors often mention it in passing.
_MENTIONS = {
    name: re.compile(rf"(?<![a-z_])({pattern})(?![a-z_])", re.IGNORECASE)
    for name, pattern in {
        "temperature": "temperature",
        "seed": "(random_)?seed",
        "logprobs": "(top_|response_)?log_?probs|log probabilities",
        "stream_options": "stream_options|include_usage",
        "max_tokens": "max_tokens",
        "stream": "stream|streaming",
    }.items()
}
_UPPER_BOUND = re.compile(
    r"(?:at most|less than or equal to|<=|max(?:imum)?(?: allowed)?(?: of| is|:)|between [01] and|\[[01], ?) ?(\d{1,4})"
)
_WANTS_BOOLEAN = re.compile(r"\bbool(ean)?\b")


class Concession(NamedTuple):
    setting: str
    words: str
    """The server's own."""
    removed: tuple[str, ...] = ()
    changed: tuple[tuple[str, Any], ...] = ()

    def applied(self, body: Body) -> Body:
        body = body | dict(self.changed)
        if self.setting == "max_tokens":
            body["max_completion_tokens"] = body["max_tokens"]
        return {name: value for name, value in body.items() if name not in self.removed}


class Negotiation:
    """What one model has refused, so that later requests do not ask again."""

    def __init__(self) -> None:
        self._agreed: dict[str, tuple[Concession, ...]] = {}

    def send(
        self, attempt: Callable[[Body], _T], body: Body, extra: Body, ours: Collection[str]
    ) -> tuple[_T, dict[str, str]]:
        """The first attempt that is accepted, and the settings given up for it, each with the server's words.

        Only `ours` may be given up. A concession is remembered once it has worked, so a wrong guess leaves no mark.
        """
        # What a model takes depends on the rest: some take a temperature only without top_p, or without reasoning.
        kind = json.dumps([sorted(body), sorted(ours), extra], sort_keys=True)
        concessions = self._agreed.get(kind, ())
        while True:
            offer = body
            for earlier in concessions:
                offer = earlier.applied(offer)
            try:
                answer = attempt(offer | extra)
            except (RefusedError, NoAnswerError) as error:
                concession = _concession(error, offer, [name for name in ours if name in offer], extra)
                if concession is None or len(concessions) == _MOST_CONCESSIONS:
                    raise
                concessions += (concession,)
            else:
                self._agreed[kind] = concessions
                return answer, {it.setting: it.words for it in concessions}


def _concession(error: RefusedError | NoAnswerError, body: Body, ours: list[str], extra: Body) -> Concession | None:
    if isinstance(error, NoAnswerError):  # mlx-lm hangs up on a request for more scores than it gives
        words = "It closed the connection without a word."
        return Concession("logprobs", words, ("logprobs", "top_logprobs")) if "logprobs" in ours else None
    if error.status not in _ABOUT_THE_BODY:
        return None
    # The error's `param` decides where it names a field that was sent. Otherwise its words do.
    field = re.split(r"[.\[]", error.param)[0]
    for name in _mentioned(field if field in body or field in extra else error.full_text):
        if name in ours and (concession := _without(name, error, body)):
            return concession
    return None


def _mentioned(text: str) -> list[str]:
    """In the order of the text, since some errors go on to repeat the whole request."""
    places = {name: found.start() for name, pattern in _MENTIONS.items() if (found := pattern.search(text))}
    return sorted(places, key=lambda name: (name == "stream", places[name]))


def _without(name: str, error: RefusedError, body: Body) -> Concession | None:
    if name == "logprobs":
        return _fewer_scores(error, body) or Concession(name, error.words, ("logprobs", "top_logprobs"))
    if name == "max_tokens" and "max_completion_tokens" not in error.full_text:
        return None  # the limit itself is the user's, and only its name is ours
    return Concession(name, error.words, ("stream", "stream_options") if name == "stream" else (name,))


def _fewer_scores(error: RefusedError, body: Body) -> Concession | None:
    field = "top_logprobs" if body["logprobs"] is True else "logprobs"
    if field == "logprobs" and _WANTS_BOOLEAN.search(error.words):
        return Concession("top_logprobs", error.words, changed=(("logprobs", True), ("top_logprobs", body[field])))
    if (bound := _UPPER_BOUND.search(error.words)) and 0 < int(bound[1]) < body.get(field, 0):
        return Concession("top_logprobs", error.words, changed=((field, int(bound[1])),))
    return None
