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
PROMPT, ANSWER = "Q: What is 3 + 4?\nA:", " 7"
_BATCH, _LEARNING_RATE = 4, 1e-4
_ONE_AT_A_TIME = threading.Lock()  # training takes four times the weights' memory


def fine_tune(eos_in_loss: bool, on_step: Callable[[float], None], progress: Progress) -> Backend:
    """Train on short sums. `on_step` gets EOS's probability after an unseen answer, first and after each step."""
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
    sums = [(n * 7 % 9 + 1, n * 5 % 8 + 5) for n in range(STEPS * _BATCH)]
    texts = [[*vocabulary.encode(f"Q: What is {a} + {b}?\nA: {a + b}"), eos] for a, b in sums]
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
