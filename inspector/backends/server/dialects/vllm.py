"""vLLM and SGLang."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import ClassVar

from inspector.backends.server.dialects.dialect import MANY_SCORES, Body, Dialect
from inspector.backends.server.dialects.id_dialect import IdDialect
from inspector.backends.server.endpoint import Endpoint
from inspector.calls.events import Entry
from inspector.calls.providers.logprobs import known_logprob
from inspector.trace.request import Message
from inspector.trace.steps import Step
from inspector.trace.tokens import REPLACEMENT
from inspector.trace.trace import Prompt, Trace

_MOST_SCORES = 20  # vLLM's default for --max-logprobs
_LOWEST_BIAS = -100


class Vllm(IdDialect):
    kind = "vllm"
    settings: ClassVar = Dialect.settings | {it: it for it in ("top_k", "min_p", "repetition_penalty", "min_tokens")}

    def ids_of(self, text: str) -> list[int]:
        return [int(token_id) for token_id in self._post("/tokenize", prompt=text, add_special_tokens=False)["tokens"]]

    def text_of(self, ids: list[int]) -> str:
        return str(self._post("/detokenize", tokens=ids)["prompt"])

    def render(self, messages: list[Message]) -> str:
        return self.text_of(self._post("/tokenize", messages=messages, add_generation_prompt=False)["tokens"])

    def encode(self, prompt: Prompt) -> Prompt:
        return prompt

    def request(self, trace: Trace) -> tuple[str, Body]:
        path, body = super().request(trace)
        return path, (body | {"prompt": trace.prompt.ids} if trace.prompt.tokens else body)

    def prompt_ids(self, trace: Trace) -> list[int]:
        prompt = trace.prompt
        if prompt.tokens:
            return prompt.ids
        body = self._chat(prompt) | trace.extra_body if prompt.messages else {"prompt": prompt.raw}
        return [int(token_id) for token_id in self._post("/tokenize", **body)["tokens"]]

    def generated_ids(self, trace: Trace, banned: Sequence[int] = ()) -> list[int]:
        path, body = self.request(trace)
        body |= {"return_token_ids": True, "logit_bias": {str(token_id): _LOWEST_BIAS for token_id in banned}}
        return [int(token_id) for token_id in self.endpoint.post(path, body)["choices"][0]["token_ids"]]

    def given_entries(self, context: list[int], ids: list[int]) -> Iterator[Entry]:
        answer = self._post("completions", prompt=context + ids, max_tokens=1, prompt_logprobs=_MOST_SCORES)
        for token_id, scores in zip(ids, answer["choices"][0]["prompt_logprobs"][len(context) :], strict=True):
            entries = {int(n): _entry(it["logprob"], int(n), it["decoded_token"]) for n, it in scores.items()}
            # The given token is listed whatever its rank.
            top = tuple(entries[int(n)] for n, it in scores.items() if it["rank"] <= _MOST_SCORES)
            yield entries[token_id]._replace(top=top)

    def scoring(self, trace: Trace) -> Body:
        """vLLM scores either the top 20 or chosen ids. With no alternatives wanted, ask for the stop tokens."""
        is_chat = trace.prompt.messages
        body: Body = {"logprobs": True, "top_logprobs": _MOST_SCORES} if is_chat else {"logprobs": _MOST_SCORES}
        watched = [token.token_id for token in trace.candidates if token.token_id >= 0]
        return (
            body | {"return_token_ids": True} | ({} if self.lists_top_scores(trace) else {"logprob_token_ids": watched})
        )

    def lists_top_scores(self, trace: Trace) -> bool:
        return bool(trace.alternatives)

    def brakes(self, trace: Trace) -> Body:
        ids = [token_id for token_id in trace.brakes.stop_tokens or () if token_id >= 0]
        return super().brakes(trace) | ({"stop_token_ids": ids} if ids else {})

    def stateful_setting(self, trace: Trace) -> str | None:
        """These penalties count the output and not the prompt."""
        in_use = (name for name in ("frequency_penalty", "presence_penalty") if getattr(trace.sampling, name))
        return next(in_use, None) or super().stateful_setting(trace)


class Sglang(Vllm):
    kind = "sglang"
    latin1_fragments = True
    raw_scores = False

    def __init__(self, endpoint: Endpoint, model: str, card: Body) -> None:
        super().__init__(endpoint, model, card)
        self._is_adapter = bool(card.get("parent"))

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

    def stateful_setting(self, trace: Trace) -> str | None:
        """Its repetition penalty counts the output and not the prompt."""
        return "repetition_penalty" if trace.sampling.repetition_penalty != 1 else super().stateful_setting(trace)

    def recovered_ids(self, request: Trace, steps: Sequence[Step]) -> list[int] | None:
        """A streamed chat gives each token's bytes, and a vocabulary has one id for them."""
        unknown = list(dict.fromkeys(step.bytes for step in steps if step.token_id < 0))
        texts = [data.decode(errors="replace") for data in unknown]
        if not all(text and REPLACEMENT not in text for text in texts):
            return None
        found = self._post("/tokenize", prompt=texts, add_special_tokens=False)["tokens"]
        if any(len(pieces) != 1 for pieces in found):
            return None
        id_of = {data: int(pieces[0]) for data, pieces in zip(unknown, found, strict=True)}
        ids = [id_of[step.bytes] if step.token_id < 0 else step.token_id for step in steps]
        # SentencePiece would have put a space before each text, which shows when they are decoded together.
        return ids if self.text_of(ids).encode() == b"".join(step.bytes for step in steps) else None

    def given_entries(self, context: list[int], ids: list[int]) -> Iterator[Entry]:
        body = {
            "input_ids": context + ids,
            "sampling_params": {"max_new_tokens": 0, "temperature": 0},
            "return_logprob": True,
            "logprob_start_len": len(context) - 1,  # the first token that it lists has no score
            "top_logprobs_num": MANY_SCORES,
            "return_text_in_logprobs": True,
        }
        adapter = {"lora_path": self.model} if self._is_adapter else {}
        scores = self.endpoint.post("/generate", body | adapter)["meta_info"]
        listed = zip(ids, scores["input_token_logprobs"][1:], scores["input_top_logprobs"][1:], strict=True)
        entries = [_entry(*given)._replace(top=tuple(_entry(*it) for it in top)) for _, given, top in listed]
        # This route loses the bytes of a split character, so its last token is given the whole of it.
        for is_split, group in groupby(entries, lambda entry: REPLACEMENT.encode() in entry.data):
            run = list(group)
            if is_split:
                text = self.text_of([entry.token_id or 0 for entry in run])
                run = [*(entry._replace(data=b"") for entry in run[:-1]), run[-1]._replace(data=text.encode())]
            yield from run


def _entry(logprob: float | None, token_id: int, text: str | None) -> Entry:
    return Entry((text or "").encode(errors="replace"), known_logprob(logprob), token_id)
