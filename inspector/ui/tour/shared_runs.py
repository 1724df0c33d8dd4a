"""Making the tour's runs, once for all visitors."""

from typing import Any

from inspector.common.progress import Progress
from inspector.tutorial.tour_runs import ALL, Need, Run, Tokenizer
from inspector.ui.resources import shared_model, vocabulary
from inspector.ui.training.lesson import run_lesson

made: dict[Need, Any] = {}


def prepare(needs: tuple[Need, ...], progress: Progress) -> None:
    for need in needs:
        if need not in made:
            made[need] = _make(need, progress)


def warm_up(progress: Progress) -> None:
    prepare(ALL, progress)


def _make(need: Need, progress: Progress) -> Any:
    if isinstance(need, Run):
        with shared_model(need.request.model, progress) as model:
            model.caps = None  # these short runs are made once for everyone, so a visitor's caps do not apply
            return model.finish(model.start_request(need.request), progress)
    if isinstance(need, Tokenizer):
        progress(f"Loading the tokenizer of {need.model}", None)
        return vocabulary(need.model)
    return run_lesson(progress)
