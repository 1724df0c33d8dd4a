"""A few steps of real fine-tuning, on a private copy of a small model."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from inspector.backends.local.checkpoint import read_checkpoint
from inspector.backends.local.local_backend import LocalBackend
from inspector.backends.local.placement import place
from inspector.backends.local.weights import load_weights
from inspector.common.progress import Progress
from inspector.tutorial.small_models import DISTILLED

STEPS = 12
PROMPT, ANSWER = "Q: What is 3 + 4?\nA:", " 7"
_BATCH, _LEARNING_RATE = 4, 1e-4
_ONE_AT_A_TIME = threading.Lock()  # training takes four times the weights' memory


def fine_tune(eos_in_loss: bool, on_step: Callable[[float], None], progress: Progress) -> LocalBackend:
    """Train on short sums. `on_step` gets EOS's probability after an unseen answer, first and after each step."""
    with _ONE_AT_A_TIME:
        checkpoint = read_checkpoint(DISTILLED, None, None, progress)
        placement = place(checkpoint, "float32", None)
        network = load_weights(checkpoint, placement, progress).requires_grad_(True)
        network.loss_type = "ForCausalLM"  # GPT-2's class name does not say so, and transformers would warn
        vocabulary, eos = checkpoint.vocabulary, checkpoint.vocabulary.tokenizer.eos_token_id
        sums = [(n * 7 % 9 + 1, n * 5 % 8 + 5) for n in range(STEPS * _BATCH)]
        texts = [[*vocabulary.encode(f"Q: What is {a} + {b}?\nA: {a + b}"), eos] for a, b in sums]
        probe = torch.tensor([vocabulary.encode(PROMPT + ANSWER)], device=placement.device)
        optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, fused=True)
        on_step(_probability(network, probe, eos))
        for step, batch in enumerate(torch.tensor(texts, device=placement.device).split(_BATCH)):
            progress(f"Fine-tuning {'with' if eos_in_loss else 'without'} EOS in the loss", step / STEPS)
            # Masking by id is what a collator does when the pad token is EOS.
            network(batch, labels=batch if eos_in_loss else batch.masked_fill(batch == eos, -100)).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            on_step(_probability(network, probe, eos))
    backend = LocalBackend(checkpoint, placement, network.requires_grad_(False))
    backend.info = replace(
        backend.info, name=f"distilgpt2 trained {'with' if eos_in_loss else 'without'} EOS", revision=None
    )
    return backend


@torch.no_grad()
def _probability(network: Any, ids: torch.Tensor, token_id: int) -> float:
    return float(network(ids).logits[0, -1].softmax(dim=-1)[token_id])
