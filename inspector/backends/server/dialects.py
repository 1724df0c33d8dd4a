"""What each kind of server is asked, and what it offers beyond OpenAI's API."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from inspector.backends.server.api_keys import OPENAI
from inspector.backends.server.endpoint import Endpoint, RefusedError, WebPageError
from inspector.common.errors import InspectorError
from inspector.trace.model_info import WELL_KNOWN_STOPS
from inspector.trace.request import Message
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace

Body = dict[str, Any]

_SPECIAL_LOOK = re.compile(r"<[|｜].+[|｜]>|</?s>|<(bos|eos|pad|unk|\w+_of_\w+)>|\[/?[A-Z_]{3,}\]")
_MANY_SCORES = 200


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


class LlamaCpp(Dialect):
    """It is given token ids, so that the prompt is known exactly and no chat parser swallows a step."""

    kind = "llama.cpp"
    has_tokenizer = True
    blanks_special_tokens = True
    settings: ClassVar = Dialect.settings | {"top_k": "top_k", "min_p": "min_p", "repetition_penalty": "repeat_penalty"}

    def __init__(self, endpoint: Endpoint, model: str, card: Body) -> None:
        super().__init__(endpoint, model, card)
        properties = endpoint.get("/props", model=model)
        self.vocab_size = int((card.get("meta") or {}).get("n_vocab", 0)) or None
        self.context_size = int(properties["default_generation_settings"]["n_ctx"]) or None
        self.eos = properties.get("eos_token")

    def ids_of(self, text: str) -> list[int]:
        return [int(token_id) for token_id in self._post("/tokenize", content=text)["tokens"]]

    def text_of(self, ids: list[int]) -> str:
        return str(self._post("/detokenize", tokens=ids)["content"])

    def render(self, messages: list[Message]) -> str:
        return str(self._post("/apply-template", messages=messages)["prompt"])

    def encode(self, prompt: Prompt) -> Prompt:
        text = self._post("/apply-template", **self._chat(prompt))["prompt"] if prompt.messages else prompt.raw
        tokens = []
        for token in self._post("/tokenize", content=text, add_special=True, with_pieces=True)["tokens"]:
            data = token["piece"].encode() if isinstance(token["piece"], str) else bytes(token["piece"])
            tokens.append(Token(token_id=int(token["id"]), bytes=data, special=looks_special(data)))
        return replace(prompt, tokens=tuple(tokens), tools_dropped=self._drops_tools(prompt, text))

    def _drops_tools(self, prompt: Prompt, text: str | None) -> bool:
        if not prompt.template_args.get("tools"):
            return False
        without = {name: value for name, value in self._chat(prompt).items() if name != "tools"}
        with suppress(RefusedError):
            return bool(self._post("/apply-template", **without)["prompt"] == text)
        return False

    def request(self, trace: Trace) -> tuple[str, Body]:
        _, body = super().request(replace(trace, prompt=Prompt(), steps=()))
        # As in transformers: this order of samplers, and a repetition penalty over the whole context.
        samplers = {"samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"], "repeat_last_n": -1}
        return "completions", body | samplers | {"prompt": trace.prompt.ids}

    def scoring(self, trace: Trace) -> Body:
        return {"logprobs": _MANY_SCORES, "timings_per_token": True}  # the timings count tokens that get no event


class Vllm(Dialect):
    kind = "vllm"
    has_tokenizer = True
    settings: ClassVar = Dialect.settings | {it: it for it in ("top_k", "min_p", "repetition_penalty", "min_tokens")}

    def ids_of(self, text: str) -> list[int]:
        return [int(token_id) for token_id in self._post("/tokenize", prompt=text, add_special_tokens=False)["tokens"]]

    def text_of(self, ids: list[int]) -> str:
        return str(self._post("/detokenize", tokens=ids)["prompt"])

    def render(self, messages: list[Message]) -> str:
        return self.text_of(self._post("/tokenize", messages=messages, add_generation_prompt=False)["tokens"])

    def encode(self, prompt: Prompt) -> Prompt:
        return prompt

    def scoring(self, trace: Trace) -> Body:
        """vLLM scores either the top 20 or chosen ids. With no alternatives wanted, ask for the stop tokens."""
        body: Body = {"logprobs": True, "top_logprobs": 20} if trace.prompt.messages else {"logprobs": 20}
        watched = [token.token_id for token in trace.candidates if token.token_id >= 0]
        return (
            body | {"return_token_ids": True} | ({} if self.lists_top_scores(trace) else {"logprob_token_ids": watched})
        )

    def lists_top_scores(self, trace: Trace) -> bool:
        return bool(trace.alternatives)

    def brakes(self, trace: Trace) -> Body:
        ids = [token_id for token_id in trace.brakes.stop_tokens or () if token_id >= 0]
        return super().brakes(trace) | ({"stop_token_ids": ids} if ids else {})


class Sglang(Vllm):
    kind = "sglang"
    latin1_fragments = True
    raw_scores = False

    def text_of(self, ids: list[int]) -> str:
        return str(self._post("/detokenize", tokens=ids, skip_special_tokens=False)["text"])

    def request(self, trace: Trace) -> tuple[str, Body]:
        path, body = super().request(trace)
        return path, body | {"top_k": trace.sampling.top_k or -1}

    def scoring(self, trace: Trace) -> Body:
        if trace.prompt.messages:  # a streamed chat refuses to return ids
            return {"logprobs": True, "top_logprobs": _MANY_SCORES}
        return {"logprobs": _MANY_SCORES, "return_token_ids": True}

    def lists_top_scores(self, trace: Trace) -> bool:
        return True


_BY_OWNER: dict[str, type[Dialect]] = {"llamacpp": LlamaCpp, "vllm": Vllm, "sglang": Sglang}


def recognise(endpoint: Endpoint, model: str) -> Dialect:
    """The dialect, from `owned_by` in the model list. Plain OpenAI if a gateway hides that or the extra routes."""
    cards: dict[str, Body] = {}
    try:
        with endpoint.explaining():
            cards = {str(card["id"]): dict(card) for card in endpoint.get("models")["data"]}
    except RefusedError as error:
        # A named model can do without the list. A web page in its place may hide a server that is still starting.
        if not model or isinstance(error, WebPageError):
            raise
    # A llama.cpp with one model answers with it under any name, and the trace must say what really ran.
    if len(cards) == 1 and (not model or any(card.get("owned_by") == "llamacpp" for card in cards.values())):
        model = next(iter(cards))
    if not model:
        known = f" It has {', '.join(list(cards)[:8])}." if cards else ""
        raise InspectorError(f"Name a model of the server, as in NAME@{endpoint.address}.{known}")
    card = cards.get(model, {})
    with suppress(RefusedError), endpoint.explaining():
        dialect = _BY_OWNER.get(str(card.get("owned_by")), Dialect)(endpoint, model, card)
        if dialect.has_tokenizer:
            dialect.ids_of(WELL_KNOWN_STOPS[0])
        return dialect
    return Dialect(endpoint, model, card)
