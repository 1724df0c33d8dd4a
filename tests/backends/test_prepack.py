import copy

import pytest
import torch
from torch import nn
from transformers.models.cohere.modeling_cohere import CohereLayerNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.pytorch_utils import Conv1D

from inspector.backends import kernels, prepack
from inspector.backends.shortcuts import take_shortcuts

needs_kernels = pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="not x86")


class Block(nn.Module):
    """`a` and `b` share an input. `c` gets the same tensor after it has changed, and `twice` is called twice."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.c, self.twice = (
            nn.Linear(96, 80),
            Conv1D(72, 96),
            nn.Linear(96, 96, False),
            nn.Linear(96, 96),
        )

    def forward(self, x):
        x = x.clone()
        return self.a(x).view(-1), self.b(x), self.c(x.mul_(2)), self.twice(self.twice(x))


@needs_kernels
@pytest.mark.parametrize("saved_as", [torch.float32, torch.bfloat16])
@torch.inference_mode()
def test_packed_layers_compute_the_same_and_still_show_their_weights(monkeypatch, saved_as):
    monkeypatch.setattr(prepack, "_helps", lambda *_: True)
    torch.manual_seed(0)
    plain, inputs = Block().to(saved_as).float(), torch.randn(2, 3, 96)
    packed = copy.deepcopy(plain)
    assert prepack.prepack(packed, lambda: packed(inputs))
    assert [len(layer._siblings.sizes) for layer in packed.children()] == [2, 2, 1, 1]
    torch.testing.assert_close(packed(inputs), plain(inputs))
    for other in (inputs, inputs + 1, inputs + 1):  # a sibling by itself, out of its usual turn
        torch.testing.assert_close(packed.b(other), plain.b(other))
    torch.testing.assert_close([packed.a.weight, packed.b.weight], [plain.a.weight, plain.b.weight], rtol=0, atol=3e-8)


@needs_kernels
def test_halving_is_only_for_weights_that_lose_nothing_by_it():
    torch.manual_seed(0)
    weight = torch.randn(256, 256) * 0.02
    saved = weight.bfloat16().float()
    assert [kernels.fits_in_half(it) for it in (saved, weight, saved * 1e8, saved * 2**-12)] == [
        True,
        False,
        False,
        False,
    ]
    product = kernels.halved(saved, None).apply(torch.eye(256)).T
    assert (product - saved).abs().max() <= 2**-25


def test_prepacking_steps_aside_without_its_operators(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(torch.ops, "quantized", object())
    model = nn.Sequential(nn.Linear(96, 96).bfloat16().float())
    assert not prepack.prepack(model, print)
    assert type(model[0]) is nn.Linear


def test_only_a_norm_that_computes_the_same_is_replaced():
    model = nn.Sequential(LlamaRMSNorm(32), CohereLayerNorm(32))
    model.dtype, inputs = torch.float32, torch.randn(2, 32) + 1
    expected = model(inputs).detach()
    take_shortcuts(model)
    assert ["forward" in vars(norm) for norm in model] == [True, False]
    torch.testing.assert_close(model(inputs).detach(), expected)
