"""From a vocabulary's worth of logits to the few numbers that a step keeps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from inspector.backends.local.sampler import SamplerOutput
from inspector.common.errors import InspectorError
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.recording import Recording
from inspector.trace.steps import Alternative, Step, StopScore


def record_steps(logits: Tensor, sampled: SamplerOutput, rows: Sequence[Recording], vocabulary: Vocabulary) -> None:
    """Add one step to each row. `logits` is raw, [rows, vocabulary]."""
    trace = rows[0].start
    stop_ids = [token.token_id for token in trace.candidates]
    logprobs = logits.log_softmax(dim=-1)
    # The floor keeps 0 * -inf out of the sum.
    with torch.autocast(logits.device.type, enabled=False):  # a caller's autocast would round it to 16 bits
        entropies = (-torch.linalg.vecdot(logprobs.exp(), logprobs.clamp(min=-1e4))).tolist()
    if any(map(math.isnan, entropies)):
        raise InspectorError(
            f"{trace.model.name} produced scores that are not numbers at step {len(rows[0].steps)}. "
            f"Its weights are damaged, or they overflow {trace.model.dtype}."
        )
    top = logits.topk(min(trace.alternatives, logits.shape[-1]))
    top_ids, top_logits = top.indices.tolist(), top.values.tolist()
    top_logprobs = logprobs.gather(1, top.indices).tolist()
    stop_logprobs = logprobs[:, stop_ids].tolist()
    higher = [torch.count_nonzero(logits > logits[:, [token_id]], dim=-1).tolist() for token_id in stop_ids]
    chosen_logprobs = logprobs[range(len(rows)), sampled.tokens].tolist()

    for n, row in enumerate(rows):
        opens_text = trace.model.encoder_decoder and not row.steps
        token = (vocabulary.opening_token if opens_text else vocabulary.token)(sampled.tokens[n])
        alternatives = zip(top_ids[n], top_logits[n], top_logprobs[n], strict=True)
        step = Step(
            token_id=token.token_id,
            bytes=token.bytes,
            special=token.special,
            fallback=token.fallback,
            logprob=chosen_logprobs[n],
            entropy=abs(entropies[n]),
            top=tuple(Alternative(i, vocabulary.token(i).spelling, logit, lp) for i, logit, lp in alternatives),
            stops={
                token_id: StopScore(
                    1 + higher[k][n], stop_logprobs[n][k], sampled.stop_probabilities[n][k], sampled.held_by[n][k]
                )
                for k, token_id in enumerate(stop_ids)
            },
            forced=sampled.forced[n],
            eos_banned=row.ban_eos,
        )
        row.add(step)
