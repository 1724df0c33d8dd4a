"""What a back end can do. Pages, fixes and analyses ask this, and never which back end it is."""

from dataclasses import dataclass
from typing import Literal

from inspector.trace.settings import SAMPLING_RANGES

Ability = Literal["continues", "scores_answers", "gives_own_verdict", "reloads"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """The defaults describe a checkpoint loaded in this process."""

    exact_ranks: bool = True
    """Whether the whole vocabulary is scored, so that EOS's rank is known at every step."""
    raw_scores: bool = True
    """Whether probabilities are taken before temperature."""
    continues: bool = True
    """Whether it can go on from given tokens: extend, branch, and record past the ending."""
    scores_answers: bool = True
    gives_own_verdict: bool = False
    """Whether it has a stopping loop of its own, which can be sent the brakes."""
    takes_extra_body: bool = False
    reloads: bool = True
    """Whether its name is enough to load it again."""
    sampling: tuple[str, ...] = tuple(SAMPLING_RANGES)
    """The sampling settings that it applies."""
