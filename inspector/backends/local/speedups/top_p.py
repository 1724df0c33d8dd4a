"""transformers' top-p filter without its sort of token ids, which takes longer than a small model's step."""

import numpy as np
import torch
from torch import Tensor


def top_p_on_cpu(top_p: float, logits: Tensor) -> Tensor:
    """numpy sorts bare values with vector instructions, about 20 times as fast as torch sorts them with their ids."""
    ascending = torch.from_numpy(np.sort(logits.numpy(), axis=-1))
    is_removed = ascending.softmax(dim=-1).cumsum(dim=-1)[:, :-1] <= 1 - top_p
    removed = is_removed.count_nonzero(dim=-1)[:, None]
    lowest_kept = ascending.gather(-1, removed)
    is_out = logits < lowest_kept
    if (ties := removed - is_out.count_nonzero(dim=-1)[:, None]).any():  # as many of equal scores as it would drop
        is_tied = logits == lowest_kept
        is_out |= is_tied & (is_tied.cumsum(dim=-1) <= ties)
    return logits.masked_fill(is_out, -torch.inf)
