"""A stand-in for vLLM 0.36 and SGLang 1.0: a tiny real model behind their routes, in their shapes."""

import string

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from tests.helpers import save_tiny_model

EOS, CONTEXT = 2, 96
TEMPLATE = (
    "{% if tools %}tools {% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }} {{ m.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant {% endif %}"
)


def save_chat_model(folder):
    names = ["<unk>", "<|im_start|>", "<|im_end|>", *string.ascii_letters, *" .?"]
    tokenizer = Tokenizer(models.BPE({name: n for n, name in enumerate(names)}, [], unk_token="<unk>"))
    tokenizer.decoder = decoders.Fuse()
    special = {"unk_token": "<unk>", "bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=TEMPLATE, **special)
    return save_tiny_model(folder, tokenizer=wrapped, max_position_embeddings=CONTEXT)


class IdServer:
    def __init__(self, fake, folder, owner):
        self.model, self.tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
        self.is_vllm = owner == "vllm"
        fake.routes |= {
            "/v1/models": {"data": [{"id": "m", "owned_by": owner, "max_model_len": CONTEXT}]},
            "/tokenize": lambda body: {"tokens": self.prompt_ids(body)},
            "/detokenize": self.detokenize,
            "/v1/completions": self.complete,
            "/v1/chat/completions": self.complete,
        }
        if not self.is_vllm:
            fake.routes["/generate"] = self.generate

    def prompt_ids(self, body):
        if "messages" in body:
            options = {"tools": body.get("tools"), "add_generation_prompt": body.get("add_generation_prompt", True)}
            return self.tokenizer.apply_chat_template(body["messages"], return_dict=False, **options)
        prompt = body["prompt"]
        return prompt if isinstance(prompt[0], int) else self.tokenizer(prompt)["input_ids"]

    def detokenize(self, body):
        if self.is_vllm:
            return {"prompt": self.tokenizer.decode(body["tokens"])}
        return {"text": self.tokenizer.decode(body["tokens"], body.get("skip_special_tokens", True))}

    @torch.inference_mode()
    def logprobs(self, ids):
        return self.model(torch.tensor([ids])).logits[0].log_softmax(-1)

    def top(self, scores, most):
        return [
            (scores[n].item(), n, self.tokenizer.decode(n)) for n in scores.argsort(descending=True)[:most].tolist()
        ]

    def complete(self, body):
        ids, is_chat = self.prompt_ids(body), "messages" in body
        most = body.get("top_logprobs" if is_chat else "logprobs") or 0
        if len(ids) + body["max_tokens"] > CONTEXT or body.get("min_tokens", 0) > body["max_tokens"]:
            return 400, {"error": {"message": "the lengths do not fit"}}
        if (self.is_vllm and most > 20) or (is_chat and not self.is_vllm and body.get("return_token_ids")):
            return 400, {"error": {"message": "not supported"}}
        steps = list(self.steps(ids, body))
        if not body.get("stream"):
            choice = {"text": "", "token_ids": [n for n, _ in steps] if body.get("return_token_ids") else None}
            if self.is_vllm and "prompt_logprobs" in body:
                choice["prompt_logprobs"] = self.prompt_logprobs(ids, body["prompt_logprobs"])
            return {"choices": [choice]}
        choices = [self.choice(token, scores, most, body) for token, scores in steps]
        choices[-1]["finish_reason"] = "stop" if steps[-1][0] == EOS else "length"
        return [*({"choices": [it]} for it in choices), {"choices": [], "usage": {"completion_tokens": len(steps)}}]

    def steps(self, ids, body):
        random = torch.Generator().manual_seed(body.get("seed", 0))
        for step in range(body["max_tokens"]):
            raw = self.logprobs(ids)[-1]
            scores = raw.clone()
            for token, bias in body.get("logit_bias", {}).items():
                scores[int(token)] += bias
            if step < body.get("min_tokens", 0):
                scores[EOS] = -1e4
            if temperature := body.get("temperature", 1):
                scores = scores / temperature
                token = (scores.softmax(-1).cumsum(-1)[:-1] < torch.rand(1, generator=random)).sum().item()
            else:
                token = scores.argmax().item()
            yield token, raw if self.is_vllm else scores.log_softmax(-1)
            if token == EOS:
                return
            ids = [*ids, token]

    def choice(self, token, scores, most, body):
        name, text = self.tokenizer.decode(token), self.tokenizer.decode(token, skip_special_tokens=True)
        top, logprob = self.top(scores, most), scores[token].item()
        choice = {"token_ids": [token] if body.get("return_token_ids") else None}
        if "messages" in body:
            others = [{"token": other, "logprob": value} for value, _, other in top]
            entry = {"token": name, "logprob": logprob, "top_logprobs": others}
            return choice | {"delta": {"content": text}, "logprobs": {"content": [entry]}}
        others = {other: value for value, _, other in top}
        return choice | {
            "text": text,
            "logprobs": {"tokens": [name], "token_logprobs": [logprob], "top_logprobs": [others]},
        }

    def prompt_logprobs(self, ids, most):
        listed = [None]
        for token, scores in zip(ids[1:], self.logprobs(ids), strict=False):
            ranked = enumerate(self.top(scores, None), 1)
            kept = [(rank, *it) for rank, it in ranked if rank <= most or it[1] == token]
            listed.append({n: {"logprob": value, "rank": rank, "decoded_token": name} for rank, value, n, name in kept})
        return listed

    def generate(self, body):
        ids, start = body["input_ids"], body["logprob_start_len"]
        rows = list(zip(ids[start + 1 :], self.logprobs(ids)[start:], strict=False))
        given = [(scores[token].item(), token, self.tokenizer.decode(token)) for token, scores in rows]
        tops = [self.top(scores, body["top_logprobs_num"]) for _, scores in rows]
        first = (None, ids[start], self.tokenizer.decode(ids[start]))
        return {"meta_info": {"input_token_logprobs": [first, *given], "input_top_logprobs": [None, *tops]}}
