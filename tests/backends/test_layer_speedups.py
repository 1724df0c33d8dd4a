import copy

import pytest
import torch
from torch import nn
from transformers.models.cohere.modeling_cohere import CohereLayerNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.olmo2.modeling_olmo2 import Olmo2RMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm
from transformers.pytorch_utils import Conv1D

from inspector.backends.local.speedups import matmul_kernels, packed_weights
from inspector.backends.local.speedups.fused_layers import fuse_layers

needs_kernels = pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="not x86")


class Block(nn.Module):
    """`a` and `b` share an input. `c` gets the same tensor after it has changed, and `twice` is called twice."""

    def __init__(self):
        super().__init__()
        self.a, self.b, self.c, self.twice = (
            nn.Linear(96, 81),
            Conv1D(72, 96),
            nn.Linear(96, 96, False),
            nn.Linear(96, 96),
        )

    def forward(self, x):
        x = x.clone()
        return self.a(x).view(-1), self.b(x), self.c(x.mul_(2)), self.twice(self.twice(x))


@needs_kernels
@pytest.mark.parametrize(
    "kernel", [matmul_kernels.onednn_blocked, matmul_kernels.per_thread_slices, matmul_kernels.fbgemm_float16]
)
@pytest.mark.parametrize("rows", [(1, 1), (2, 3)])
@torch.inference_mode()
def test_packed_layers_compute_the_same_and_still_show_their_weights(monkeypatch, kernel, rows):
    monkeypatch.setattr(packed_weights, "_fastest", lambda *_: kernel)
    torch.manual_seed(0)
    saved_as = torch.bfloat16 if kernel is matmul_kernels.fbgemm_float16 else torch.float32
    plain, inputs = Block().to(saved_as).float(), torch.randn(*rows, 96)
    packed = copy.deepcopy(plain)
    packed_weights.pack_weights(packed, lambda: packed(inputs))
    assert [len(layer._fused.sizes) for layer in packed.children()] == [2, 2, 1, 1]
    torch.testing.assert_close(packed(inputs), plain(inputs))
    for other in (inputs, inputs + 1, inputs + 1):  # one layer of a fused group, called by itself
        torch.testing.assert_close(packed.b(other), plain.b(other))
    torch.testing.assert_close([packed.a.weight, packed.b.weight], [plain.a.weight, plain.b.weight], rtol=0, atol=3e-8)


@needs_kernels
def test_float16_is_only_for_weights_that_lose_nothing_by_it():
    torch.manual_seed(0)
    weight = torch.randn(256, 256) * 0.02
    saved = weight.bfloat16().float()
    assert [matmul_kernels.fits_in_float16(it) for it in (saved, weight, saved * 1e8, saved * 2**-12)] == [
        True,
        False,
        False,
        False,
    ]
    product = matmul_kernels.fbgemm_float16(saved, None).apply(torch.eye(256)).T
    assert (product - saved).abs().max() <= 2**-25


def test_a_loaded_model_holds_no_plain_copy_of_what_it_packed(instruct, hello):
    packed = [layer for layer in instruct.backend.network.modules() if isinstance(layer, packed_weights.PackedLinear)]
    if not packed:
        pytest.skip("packing does not help on this processor")
    assert all(layer._plain is None for layer in packed)


def test_packing_steps_aside_without_its_operators(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(torch.ops, "quantized", object())
    monkeypatch.setattr(matmul_kernels, "_onednn_product", lambda: torch.ops.mkldnn._linear_pointwise)
    model = nn.Sequential(nn.Linear(96, 96).bfloat16().float())
    packed_weights.pack_weights(model, lambda: model(torch.ones(96)))
    assert type(model[0]) is nn.Linear


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@torch.inference_mode()
def test_only_a_norm_that_computes_the_same_is_replaced(dtype):
    torch.manual_seed(0)
    plain = nn.ModuleList(kind(64) for kind in (LlamaRMSNorm, T5LayerNorm, Olmo2RMSNorm, CohereLayerNorm))
    for norm in plain.to(dtype):
        norm.weight.normal_()
    model, inputs = copy.deepcopy(plain), torch.randn(50, 64) + 1
    model.dtype = dtype
    fuse_layers(model)
    assert ["forward" in vars(norm) for norm in model] == [True, True, dtype is torch.float32, False]
    for given in (inputs, inputs.to(dtype)):
        torch.testing.assert_close([it(given) for it in model], [it(given) for it in plain], rtol=1e-6, atol=0)
