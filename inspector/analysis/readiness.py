"""Where a model would have wanted to stop in an answer that it was given."""

from dataclasses import dataclass

from inspector.common.wording import percent, quote, tail, whole
from inspector.trace.trace import Trace


@dataclass(frozen=True)
class Readiness:
    end_rank: int | None
    end_probability: float | None
    """EOS's at the answer's true end."""
    earlier: tuple[int, ...]
    """The steps before that at which EOS was the top choice."""
    sentence: str


def readiness(scored: Trace) -> Readiness:
    """Read a trace from `Model.score`, whose last step is the stop token after the answer."""
    *answer, end = scored.steps
    earlier = tuple(index for index, step in enumerate(answer) if step.eos_rank == 1)
    at_end = f"{percent(end.eos_probability)} there, rank {whole(end.eos_rank)}."
    if earlier:
        before = "".join(step.text for step in answer[: earlier[0]])
        place = f"after {quote(tail(before, 30))}" if before else "at once"
        sentence = f"It would have stopped {place}, and never reached the true end. EOS has {at_end}"
    else:
        sentence = f"It {'would' if end.eos_rank == 1 else 'would not'} stop at the true end: EOS has {at_end}"
    return Readiness(end.eos_rank, end.eos_probability, earlier, sentence)
