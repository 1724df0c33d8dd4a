"""OpenAI's API, which every other dialect builds on."""

import re
from collections.abc import Generator
from contextlib import closing
from typing import Any, ClassVar

from inspector.backends.server.api_keys import OPENAI
from inspector.backends.server.endpoint import Endpoint
from inspector.calls.events import Event
from inspector.calls.providers.openai_chat import read_event
from inspector.common.errors import InspectorError
from inspector.trace.recording import Recording
from inspector.trace.request import Message
from inspector.trace.trace import Prompt, Trace

Body = dict[str, Any]

_SPECIAL_LOOK = re.compile(r"<[|｜].+[|｜]>|</?s>|<(bos|eos|pad|unk|\w+_of_\w+)>|\[/?[A-Z_]{3,}\]")
MANY_SCORES = 200


def looks_special(data: bytes) -> bool:
    return bool(_SPECIAL_LOOK.fullmatch(data.decode(errors="replace")))


class Dialect:
    """OpenAI's API and nothing more, as hosted services and Ollama have it: no ids, and no tokenizer."""

    kind: ClassVar[str | None] = None
    has_tokenizer: ClassVar = False
    latin1_fragments: ClassVar = False
    """Whether a plain completion writes part of a character as Latin-1."""
    blanks_special_tokens: ClassVar = False
    """Whether a special token comes with an id and no text."""
    raw_scores: ClassVar = True
    """Whether its log probabilities are taken before temperature."""
    settings: ClassVar = {"temperature": "temperature", "top_p": "top_p"}
    """The sampling settings that it has, under its own names."""

    def __init__(self, endpoint: Endpoint, model: str, card: Body) -> None:
        self.endpoint, self.model = endpoint, model
        self.vocab_size: int | None = None
        self.context_size: int | None = None
        self.eos: str | None = None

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
        body |= self.scoring(row.start) | {"stream_options": {"include_usage": True}}
        with closing(self.endpoint.stream(path, body)) as chunks:
            for chunk in chunks:
                yield read_event(chunk, self.latin1_fragments)

    def own_ending(self, trace: Trace) -> Event:
        """The whole answer, when the server applies the brakes itself."""
        path, body = self.request(trace)
        return read_event(self.endpoint.post(path, body | self.brakes(trace)))

    def request(self, trace: Trace) -> tuple[str, Body]:
        """The path and body that generate the trace's tokens, with no stop sequences and no scores."""
        prompt, sampling = trace.prompt, trace.sampling
        body: Body = {"model": self.model, "max_tokens": trace.brakes.max_tokens}
        body |= {theirs: getattr(sampling, ours) for ours, theirs in self.settings.items()}
        if sampling.seed is not None:
            body["seed"] = sampling.seed % 2**31  # llama.cpp and Ollama keep 32 bits
        if not prompt.messages:
            return "completions", body | {"prompt": prompt.raw}
        if self.endpoint.address == OPENAI:  # its newer models refuse the name that all other servers know
            body["max_completion_tokens"] = body.pop("max_tokens")
        return "chat/completions", body | self._chat(prompt)

    def scoring(self, trace: Trace) -> Body:
        """The fields that ask for scores. Some hosted models refuse to give any, so `alternatives=0` asks for none."""
        if not trace.alternatives:
            return {}
        return {"logprobs": True, "top_logprobs": 20} if trace.prompt.messages else {"logprobs": 5}

    def lists_top_scores(self, trace: Trace) -> bool:
        """Whether the scores that `scoring` asks for are the highest, so that a place among them is a rank."""
        return True

    def brakes(self, trace: Trace) -> Body:
        return {"stop": list(trace.brakes.stop)} if trace.brakes.stop else {}

    def _chat(self, prompt: Prompt) -> Body:
        options = dict(prompt.template_args)
        body = {"messages": list(prompt.messages or ()), "tools": options.pop("tools", None)}
        return {name: value for name, value in (body | {"chat_template_kwargs": options}).items() if value}

    def _post(self, path: str, **body: Any) -> Any:
        return self.endpoint.post(path, {"model": self.model, **body})
