"""From a vocabulary's worth of scores to the few numbers that a step keeps."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from inspector.backends.local.sampler import Choice
from inspector.common.errors import InspectorError
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.recording import Recording
from inspector.trace.steps import Alternative, Step, StopScore


def record_steps(scores: Tensor, choice: Choice, rows: Sequence[Recording], vocabulary: Vocabulary) -> None:
    """Add one step to each row. `scores` is raw, [rows, vocabulary]."""
    trace = rows[0].start
    watched = [token.token_id for token in trace.candidates]
    logprobs = scores.log_softmax(dim=-1)
    # The floor keeps 0 * -inf out of the sum.
    entropies = (-torch.linalg.vecdot(logprobs.exp(), logprobs.clamp(min=-1e4))).tolist()
    if any(map(math.isnan, entropies)):
        raise InspectorError(
            f"{trace.model.name} produced scores that are not numbers at step {len(rows[0].steps)}. "
            f"Its weights are damaged, or they overflow {trace.model.dtype}."
        )
    top = scores.topk(min(trace.alternatives, scores.shape[-1]))
    top_ids, top_scores = top.indices.tolist(), top.values.tolist()
    top_logprobs = logprobs.gather(1, top.indices).tolist()
    watched_logprobs = logprobs[:, watched].tolist()
    higher = [torch.count_nonzero(scores > scores[:, [token_id]], dim=-1).tolist() for token_id in watched]
    chosen_logprobs = logprobs[range(len(rows)), choice.tokens].tolist()

    for n, row in enumerate(rows):
        opens_text = trace.model.encoder_decoder and not row.steps
        token = (vocabulary.opening_token if opens_text else vocabulary.token)(choice.tokens[n])
        alternatives = zip(top_ids[n], top_scores[n], top_logprobs[n], strict=True)
        step = Step(
            token_id=token.token_id,
            bytes=token.bytes,
            special=token.special,
            fallback=token.fallback,
            logprob=chosen_logprobs[n],
            entropy=abs(entropies[n]),
            top=tuple(Alternative(i, vocabulary.token(i).spelling, score, lp) for i, score, lp in alternatives),
            stops={
                token_id: StopScore(
                    1 + higher[k][n], watched_logprobs[n][k], choice.chances[n][k], choice.held_by[n][k]
                )
                for k, token_id in enumerate(watched)
            },
            forced=choice.forced[n],
            eos_banned=row.ban_eos,
        )
        row.add(step)
