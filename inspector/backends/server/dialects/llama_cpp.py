"""llama.cpp's server."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

from inspector.backends.server.dialects.dialect import MANY_SCORES, Body, Dialect, looks_special
from inspector.backends.server.dialects.id_dialect import IdDialect
from inspector.backends.server.endpoint import Endpoint, RefusedError
from inspector.calls.events import Entry
from inspector.calls.providers.openai_chat import read_event
from inspector.common.errors import InspectorError
from inspector.trace.request import Message
from inspector.trace.steps import Step
from inspector.trace.tokens import REPLACEMENT, Token
from inspector.trace.trace import Prompt, Trace

_CERTAIN = 1e6  # a logit bias that no other token can beat


class LlamaCpp(IdDialect):
    """It is given token ids, so that the prompt is known exactly and no chat parser swallows a step."""

    kind = "llama.cpp"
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
        return replace(prompt, tokens=self._tokens(text, True), tools_dropped=self._drops_tools(prompt, text))

    def spelled(self, ids: list[int]) -> tuple[Token, ...] | None:
        """Only /tokenize gives the bytes of a token that holds part of a character."""
        tokens = self._tokens(self.text_of(ids), False)
        return tokens if [token.token_id for token in tokens] == ids else None

    def _tokens(self, text: str | None, add_special: bool) -> tuple[Token, ...]:
        tokens = []
        for token in self._post("/tokenize", content=text, add_special=add_special, with_pieces=True)["tokens"]:
            data = token["piece"].encode() if isinstance(token["piece"], str) else bytes(token["piece"])
            tokens.append(Token(token_id=int(token["id"]), bytes=data, special=looks_special(data)))
        return tuple(tokens)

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

    def extra_fields(self, trace: Trace) -> Body:
        """Its plain completions ignore the fields of a chat without a word."""
        fields = dict(super().extra_fields(trace))
        if chat_only := fields.keys() & {"reasoning_effort", "chat_template_kwargs", "tool_choice"}:
            raise InspectorError(
                f"llama.cpp is sent the prompt as tokens, so it would ignore {min(chat_only)}. "
                "If its template reads that, give it as a template option."
            )
        match fields.pop("response_format", None):
            case None | {"type": "text"}:
                return fields
            case {"json_schema": {"schema": schema}} | {"schema": schema}:
                return fields | {"json_schema": schema}
            case {"type": "json_object"}:
                return fields | {"json_schema": {"type": "object"}}
        raise InspectorError("response_format must have the type text or json_object, or hold a JSON schema.")

    def scoring(self, trace: Trace) -> Body:
        return {"logprobs": MANY_SCORES, "timings_per_token": True}  # the timings count tokens that get no event

    def generated_ids(self, trace: Trace, banned: Sequence[int] = ()) -> list[int]:
        body = self.request(trace)[1] | {"n_predict": trace.brakes.max_tokens, "return_tokens": True}
        ban = {"logit_bias": [[token_id, False] for token_id in banned]} if banned else {}
        return [int(token_id) for token_id in self.endpoint.post("/completion", body | ban)["tokens"]]

    def recovered_ids(self, request: Trace, steps: Sequence[Step]) -> list[int] | None:
        """Only an answer that is not streamed lists every id. The same seed draws it again."""
        return self.generated_ids(replace(request, steps=(), brakes=replace(request.brakes, max_tokens=len(steps))))

    def given_entries(self, context: list[int], ids: list[int]) -> Iterator[Entry]:
        """It scores no prompt, so each token takes a request. Its cache spares it the context."""
        for index, token_id in enumerate(ids):
            yield self._entry(context + ids[:index], token_id)

    def _entry(self, context: list[int], token_id: int) -> Entry:
        if REPLACEMENT not in self.text_of([token_id]):
            return self._forced(context, token_id, MANY_SCORES)
        # Part of a character gets no entry, or an error. Force another token, and find it among the alternatives.
        other = self.ids_of("a")[-1]
        for scores in (MANY_SCORES, 25 * MANY_SCORES, self.vocab_size or 2**20):
            top = self._forced(context, other, scores).top
            if entry := next((it for it in top if it.token_id == token_id), None):
                return entry._replace(top=top[:MANY_SCORES])
        raise InspectorError(f"The server at {self.endpoint.address} gave no score for token {token_id}.")

    def _forced(self, context: list[int], token_id: int, scores: int) -> Entry:
        """Its scores are taken before the bias."""
        settings = {"max_tokens": 1, "temperature": 0, "samplers": ["temperature"], "logprobs": scores}
        answer = self._post("completions", prompt=context, logit_bias=[[token_id, _CERTAIN]], **settings)
        entries = read_event(answer).entries
        if not entries or entries[0].token_id != token_id:
            raise InspectorError(f"The server at {self.endpoint.address} did not take token {token_id} when forced.")
        return entries[0]
