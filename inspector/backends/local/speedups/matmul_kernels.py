"""Matrix products with weights that are laid out once, which is what makes decoding on a CPU fast.

These operators are private to torch. Nothing else in the project names them.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

_ROWS = 8  # a batch size hint: oneDNN's layout for 8 rows beats its layout for 1, even on one row
_FLOAT32_ROUNDING = 2**-24


class Product(NamedTuple):
    apply: Callable[[Tensor], Tensor]
    weight: Callable[[], Tensor]
    """Unpacks the plain [outputs, inputs] matrix."""
    state: tuple[object, ...]
    """What `apply` reads besides its input."""


Kernel = Callable[[Tensor, Tensor | None], Product]


@cache
def _onednn_product() -> Callable[[Tensor, Tensor, Tensor | None], Tensor]:
    """In TorchScript, because the tracer cannot record this operator's empty list of scalars."""
    source = """
def product(inputs: Tensor, weight: Tensor, bias: Optional[Tensor]):
    scalars = torch.jit.annotate(List[Optional[number]], [])
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", scalars, "")
"""
    product: Callable[[Tensor, Tensor, Tensor | None], Tensor] = torch.jit.CompilationUnit(source).product
    return product


def onednn_blocked(weight: Tensor, bias: Tensor | None) -> Product:
    """oneDNN's layout, in the weight's own type."""
    packed, multiply = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _ROWS), _onednn_product()
    return Product(lambda inputs: multiply(inputs, packed, bias), packed.to_dense, (packed, bias))


def per_thread_slices(weight: Tensor, bias: Tensor | None) -> Product:
    """The plain layout, a slice to each thread. For one row, MKL by itself may leave all threads but one idle."""
    (outputs, width), threads = weight.shape, torch.get_num_threads()
    spare = -outputs % threads
    padded = torch.cat([weight, weight.new_zeros(spare, width)])
    slices, plain = padded.view(threads, -1, width), padded[:outputs]
    multiply = _onednn_product()

    def apply(inputs: Tensor) -> Tensor:
        if inputs.numel() > width:
            return multiply(inputs, plain, bias)
        column = inputs.contiguous().as_strided((threads, width, 1), (0, 1, width))
        product = torch.bmm(slices, column).view(*inputs.shape[:-1], -1)
        product = product[..., :outputs] if spare else product
        return product if bias is None else product.add_(bias)

    return Product(apply, lambda: plain, (slices, plain, bias))


def fbgemm_float16(weight: Tensor, bias: Tensor | None) -> Product:
    """Float16 weights, so half the bytes to read, and float32 arithmetic. Only if `fits_in_float16`."""
    packed = torch.ops.quantized.linear_prepack_fp16(weight.contiguous(), bias)
    multiply = torch.ops.quantized.linear_dynamic_fp16.default
    unpack = torch.ops.quantized.linear_unpack_fp16
    return Product(lambda inputs: multiply(inputs, packed), lambda: unpack(packed)[0], (packed,))


def fits_in_float16(weight: Tensor) -> bool:
    """True of a checkpoint that was saved in 16 bits: float16 then loses less than rounding to float32 does."""
    return weight.dtype is torch.float32 and all(
        bool(torch.dist(part.half().float(), part) <= _FLOAT32_ROUNDING * part.norm()) for part in weight.split(1024)
    )
