"""OpenAI's API, which every other dialect builds on."""

import re
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from inspector.backends.server.api_keys import OPENAI
from inspector.backends.server.endpoint import Endpoint
from inspector.backends.server.extra_body import check_extra_body
from inspector.backends.server.negotiation import Negotiation
from inspector.calls.events import Event
from inspector.calls.providers.openai_chat import read_event
from inspector.common.errors import InspectorError
from inspector.trace.recording import Recording
from inspector.trace.request import Message
from inspector.trace.settings import Sampling
from inspector.trace.trace import Prompt, Trace

Body = dict[str, Any]
_T = TypeVar("_T")

_SPECIAL_LOOK = re.compile(r"<[|｜].+[|｜]>|</?s>|<(bos|eos|pad|unk|\w+_of_\w+)>|\[/?[A-Z_]{3,}\]")
MANY_SCORES = 200
# A trace's default and a forecast's. A typed value cannot be told from them, so both count as ours.
_DEFAULT_TEMPERATURES = (0, 1)
# As listed by vLLM and SGLang, OpenRouter, Groq, Mistral, and Anthropic and litellm.
_CONTEXT_NAMES = ("max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens")


def looks_special(data: bytes) -> bool:
    return bool(_SPECIAL_LOOK.fullmatch(data.decode(errors="replace")))


def _listed_context(card: Body) -> int | None:
    return next((size for size in map(card.get, _CONTEXT_NAMES) if type(size) is int and size > 0), None)


class Dialect:
    """OpenAI's API and nothing more, as hosted services have it: no ids, and no tokenizer."""

    kind: ClassVar[str | None] = None
    has_tokenizer: ClassVar = False
    latin1_fragments: ClassVar = False
    """Whether a plain completion writes part of a character as Latin-1."""
    blanks_special_tokens: ClassVar = False
    """Whether a special token comes with an id and no text."""
    raw_scores: ClassVar = True
    """Whether its log probabilities are taken before temperature."""
    settings: ClassVar = {it: it for it in ("temperature", "top_p", "frequency_penalty", "presence_penalty")}
    """The sampling settings that it has, under its own names."""

    def __init__(self, endpoint: Endpoint, model: str, card: Body) -> None:
        self.endpoint, self.model = endpoint, model
        self.vocab_size: int | None = None
        self.context_size = _listed_context(card)
        self.eos: str | None = None
        self.stop_sequences: tuple[str, ...] = ()
        self.generation_settings: Body = {}
        self._negotiation = Negotiation()

    def ids_of(self, text: str) -> list[int]:
        raise NotImplementedError

    def text_of(self, ids: list[int]) -> str:
        raise NotImplementedError

    def render(self, messages: list[Message]) -> str:
        raise NotImplementedError

    def encode(self, prompt: Prompt) -> Prompt:
        if others := prompt.template_args.keys() - {"tools"}:
            raise InspectorError(f"OpenAI's API has no template option {min(others)}. It takes only tools.")
        return prompt

    def events(self, row: Recording) -> Generator[Event, None, None]:
        """The stream that generates this row. Closing it closes the connection."""
        path, body = self.request(row.start)
        body |= self.scoring(row.start) | {"stream": True, "stream_options": {"include_usage": True}}

        def attempt(offer: Body) -> tuple[Event | None, Generator[Event, None, None]]:
            events = self._answer(path, offer)
            return next(events, None), events  # a refusal comes before the first event

        (first, rest), dropped = self._negotiated(attempt, row.start, body)
        with closing(rest):
            if dropped != row.start.dropped_settings:
                row.revise(replace(row.start, dropped_settings=dropped))
            if first:
                yield first
                yield from rest

    def own_ending(self, trace: Trace) -> Event:
        """The whole answer, when the server applies the brakes itself."""
        path, body = self.request(trace)
        answer, _ = self._negotiated(partial(self.endpoint.post, path), trace, body | self.brakes(trace))
        return read_event(answer)

    def extra_fields(self, trace: Trace) -> Body:
        """The user's extra body, which is merged last."""
        check_extra_body(trace.extra_body, self.settings)
        return trace.extra_body

    def request(self, trace: Trace) -> tuple[str, Body]:
        """The path and body that generate the trace's tokens, with no stop sequences and no scores."""
        prompt = trace.prompt
        body: Body = {"model": self.model, "max_tokens": trace.brakes.max_tokens, **self._sampling(trace)}
        body |= self._bias(trace)
        if not prompt.messages:
            return "completions", body | {"prompt": prompt.raw}
        if self.endpoint.address == OPENAI:  # its newer models refuse the name that all other servers know
            body["max_completion_tokens"] = body.pop("max_tokens")
        return "chat/completions", body | self._chat(prompt)

    def scoring(self, trace: Trace) -> Body:
        """The fields that ask for scores. `alternatives=0` asks for none."""
        if not trace.alternatives:
            return {}
        return {"logprobs": True, "top_logprobs": 20} if trace.prompt.messages else {"logprobs": 5}

    def lists_top_scores(self, trace: Trace) -> bool:
        """Whether the scores that `scoring` asks for are the highest, so that a place among them is a rank."""
        return True

    def brakes(self, trace: Trace) -> Body:
        return {"stop": list(trace.brakes.stop)} if trace.brakes.stop else {}

    def _sampling(self, trace: Trace) -> Body:
        """An engine is sent every setting, since its defaults are not "off". A hosted API is sent only those in use."""
        sampling, off = trace.sampling, Sampling()
        body = {
            theirs: getattr(sampling, ours)
            for ours, theirs in self.settings.items()
            if self.kind or ours == "temperature" or getattr(sampling, ours) != getattr(off, ours)
        }
        if sampling.seed is not None and (trace.seed_given or not sampling.greedy):
            body["seed"] = sampling.seed % 2**31  # llama.cpp and Ollama keep 32 bits
        return body

    def _bias(self, trace: Trace) -> Body:
        if not (trace.brakes.eos_bias and trace.stop_ids):
            return {}
        if min(trace.stop_ids) < 0:
            raise InspectorError(
                f"The server at {self.endpoint.address} does not give its stop token's id, "
                "so eos_bias cannot be sent as logit_bias. Leave it out."
            )
        if "logit_bias" in trace.extra_body:
            raise InspectorError("Give eos_bias or a logit_bias in the extra body, not both.")
        return {"logit_bias": {str(token_id): trace.brakes.eos_bias for token_id in trace.stop_ids}}

    def _negotiated(self, attempt: Callable[[Body], _T], trace: Trace, body: Body) -> tuple[_T, dict[str, str]]:
        ours = ["logprobs", "stream", "stream_options", "max_tokens"]
        if not trace.seed_given:
            ours.append("seed")
        if trace.sampling.temperature in _DEFAULT_TEMPERATURES:
            ours.append("temperature")
        return self._negotiation.send(attempt, body, self.extra_fields(trace), ours)

    def _answer(self, path: str, body: Body) -> Generator[Event, None, None]:
        if body.get("stream"):
            with closing(self.endpoint.stream(path, body)) as chunks:
                for chunk in chunks:
                    yield read_event(chunk, self.latin1_fragments)
            return
        # The count follows the text, as in a stream. Beside it, the stop token would read as a token that was skipped.
        whole = read_event(self.endpoint.post(path, body), self.latin1_fragments)
        yield whole._replace(finish_reason=None, generated=None, reasoning_tokens=None)
        yield whole._replace(text="", entries=[], reasoning="", calls=())

    def _chat(self, prompt: Prompt) -> Body:
        options = dict(prompt.template_args)
        body = {"messages": list(prompt.messages or ()), "tools": options.pop("tools", None)}
        return {name: value for name, value in (body | {"chat_template_kwargs": options}).items() if value}

    def _post(self, path: str, **body: Any) -> Any:
        return self.endpoint.post(path, {"model": self.model, **body})
