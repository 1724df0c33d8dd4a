"""llama.cpp's server."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

from inspector.backends.server.dialects.dialect import MANY_SCORES, Body, Dialect, looks_special
from inspector.backends.server.endpoint import Endpoint, RefusedError
from inspector.trace.request import Message
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace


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
        window = self.context_size or len(trace.prompt.tokens) + trace.brakes.max_tokens  # newer builds refuse -1
        samplers = {"samplers": ["penalties", "temperature", "top_k", "top_p", "min_p"], "repeat_last_n": window}
        return "completions", body | samplers | {"prompt": trace.prompt.ids}

    def scoring(self, trace: Trace) -> Body:
        return {"logprobs": MANY_SCORES, "timings_per_token": True}  # the timings count tokens that get no event
