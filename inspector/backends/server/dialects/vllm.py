"""vLLM and SGLang."""

from typing import ClassVar

from inspector.backends.server.dialects.dialect import MANY_SCORES, Body, Dialect
from inspector.trace.request import Message
from inspector.trace.trace import Prompt, Trace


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
            return {"logprobs": True, "top_logprobs": MANY_SCORES}
        return {"logprobs": MANY_SCORES, "return_token_ids": True}

    def lists_top_scores(self, trace: Trace) -> bool:
        return True
