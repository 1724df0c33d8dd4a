"""A few steps of real fine-tuning, on a private copy of a small model."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from inspector.backends.interface import Backend
from inspector.backends.local.loading import load_local, plan_loading
from inspector.common.progress import Progress
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.capabilities import Capabilities
from inspector.trace.model_choice import ModelChoice
from inspector.tutorial.small_models import DISTILLED

STEPS = 12
_QUESTION = "Q: Repeat the word {}.\nA:"
PROMPT, ANSWER = _QUESTION.format("river"), " river"
# Each is one token, so that no example needs padding. A model this small can learn to copy, but not to add.
_WORDS = (
    "apple house table green water music paper light horse bread stone cloud chair train glass night "
    "plant smile beach money grass sugar shirt phone queen tiger dance clock floor heart knife lemon "
    "mouse ocean piano radio sheep storm tower truck voice wheel world garden winter yellow window forest"
)
_BATCH, _LEARNING_RATE = 4, 1e-4
_ONE_AT_A_TIME = threading.Lock()  # training takes four times the weights' memory


def fine_tune(eos_in_loss: bool, on_step: Callable[[float], None], progress: Progress) -> Backend:
    """Train it to repeat a word. `on_step` gets EOS's probability after an unseen answer, first and after each step."""
    with _ONE_AT_A_TIME:
        plan = plan_loading(ModelChoice(DISTILLED, dtype="float32"), progress)
        vocabulary = plan.checkpoint.vocabulary
        backend = load_local(
            plan, progress, lambda network: _train(network, vocabulary, eos_in_loss, on_step, progress)
        )
    backend.info = replace(
        backend.info,
        name=f"distilgpt2 trained {'with' if eos_in_loss else 'without'} EOS",
        revision=None,
        # The weights are never saved, so nothing can load them again to go on from a trace.
        capabilities=Capabilities(reloads=False, continues=False, scores_answers=False),
    )
    return backend


def _train(
    network: Any, vocabulary: Vocabulary, eos_in_loss: bool, on_step: Callable[[float], None], progress: Progress
) -> None:
    network.loss_type = "ForCausalLM"  # transformers cannot infer it from GPT-2's class name, and would warn
    eos = vocabulary.tokenizer.eos_token_id
    texts = [[*vocabulary.encode(f"{_QUESTION.format(word)} {word}"), eos] for word in _WORDS.split()]
    probe = torch.tensor([vocabulary.encode(PROMPT + ANSWER)], device=network.device)
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, fused=True)
    on_step(_probability(network, probe, eos))
    for step, batch in enumerate(torch.tensor(texts, device=network.device).split(_BATCH)):
        progress(f"Fine-tuning {'with' if eos_in_loss else 'without'} EOS in the loss", step / STEPS)
        # Masking by id is what a collator does when the pad token is EOS.
        network(batch, labels=batch if eos_in_loss else batch.masked_fill(batch == eos, -100)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        on_step(_probability(network, probe, eos))


@torch.no_grad()
def _probability(network: Any, ids: torch.Tensor, token_id: int) -> float:
    return float(network(ids).logits[0, -1].softmax(dim=-1)[token_id])
