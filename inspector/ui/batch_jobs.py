"""Running several models one after another in the background, for Compare and Forecast."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

from inspector.analysis.missing_rows import problems
from inspector.api.batches import run_batches
from inspector.api.model import Model
from inspector.common.errors import InspectorError
from inspector.common.network import NeedsNetworkError, network_allowed
from inspector.common.progress import Progress
from inspector.trace.batch import BatchRecording, BatchRequest, BatchResult
from inspector.trace.model_choice import ModelChoice
from inspector.ui.jobs import Job
from inspector.ui.links import with_way_ahead
from inspector.ui.resources import shared_model
from inspector.ui.result_links import Linkable
from inspector.ui.text_elements import alert, note

_R = TypeVar("_R", bound=BatchResult)


class BatchRun(Generic[_R]):
    """A comparison or forecast that is being made, has been made, or was opened."""

    def __init__(
        self, kind: type[_R], recordings: Sequence[BatchRecording], opened: Linkable[_R] | None = None
    ) -> None:
        self._kind, self._recordings, self._final = kind, recordings, opened
        self.may_use_network = not opened and network_allowed()
        self.job = None if opened else Job(lambda job: run_batches(recordings, _open_model, job.report))

    @classmethod
    def opened(cls, linkable: Linkable[_R]) -> "BatchRun[_R]":
        return cls(type(linkable.result), (), linkable)

    @property
    def is_running(self) -> bool:
        return bool(self.job and not self.job.finished)

    def current(self) -> Linkable[_R]:
        """The result, as far as it has got."""
        if self._final:
            return self._final
        is_final = not self.is_running
        result = Linkable(self._kind.of([recording.batch() for recording in self._recordings]))
        self._final = result if is_final else None
        return result

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def show_problems(self) -> None:
        if self.job and self.job.problem:
            alert(self.job.problem)
        elif self.job and self.job.why_stopped:
            note(self.job.why_stopped)
        for problem in problems(self.current().result.batches):
            alert(problem)


def departures(asked: Sequence[BatchRequest], made: Sequence[BatchRequest]) -> list[str]:
    """The settings in which these requests depart from those that made a result."""
    pairs = list(zip(asked, made, strict=False))
    names = [name for own, other in pairs for name in own.differences(other)]
    if any(own.settings.brakes.eos_bias != other.settings.brakes.eos_bias for own, other in pairs):
        names.append("eos_bias")  # the pages replay no bias, so it applies only from the next Run
    return list(dict.fromkeys(names if len(asked) == len(made) else ["models", *names]))


@contextmanager
def _open_model(choice: ModelChoice, progress: Progress) -> Iterator[Model]:
    try:
        with shared_model(choice, progress) as model:
            yield model
    except NeedsNetworkError as error:
        raise InspectorError(with_way_ahead(str(error))) from None
