"""Where a command's result goes besides the terminal, and the exit status that follows from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from typer import Exit

from inspector.cli.terminal import errors
from inspector.common.errors import InspectorError
from inspector.findings.finding import Finding
from inspector.storage.files import check_writable
from inspector.storage.run_database import check_run_name
from inspector.trace.batch import BatchResult
from inspector.trace.result import Result, Status
from inspector.trace.trace import Trace

FOUND_AN_ERROR, BAD_INPUT, INCONCLUSIVE, INTERRUPTED = 1, 2, 3, 130
_ENDINGS = ("", ".json", ".csv", ".html", ".htm", ".md")


@dataclass(frozen=True)
class Destination:
    """Made before any work starts, so that a bad path or name costs nothing."""

    path: Path | None
    name: str | None

    def __post_init__(self) -> None:
        if self.path:
            if self.path.suffix.lower() not in _ENDINGS:
                raise InspectorError(f"Cannot write {self.path}: its name must end in .json, .csv, .html or .md.")
            check_writable(self.path)
        if self.name is not None:
            check_run_name(self.name)

    @contextmanager
    def keeping(self, result: Result) -> Iterator[None]:
        """Save after the block has printed the result, whether or not printing worked."""
        try:
            yield
        finally:
            if not _is_empty(result):
                self._save(result)
            elif self.path or self.name is not None:
                errors.print("Nothing was produced, so nothing is saved.")

    def _save(self, result: Result) -> None:
        try:
            if self.path:
                result.save(self.path)
        finally:
            if self.name is not None:
                from inspector.api.saved_runs import SavedRuns  # imports every kind of result

                errors.print(f"Saved as run {SavedRuns().save(result, self.name)}.")


def exit_for(result: Result, findings: Sequence[Finding] = ()) -> None:
    """For a result that was made just now. Only a whole one without errors exits with 0."""
    if result.problem:
        raise InspectorError(result.problem)
    if result.status is Status.CANCELLED:
        raise Exit(INTERRUPTED)
    if any(finding.severity == "error" for finding in findings):
        raise Exit(FOUND_AN_ERROR)


def _is_empty(result: Result) -> bool:
    if isinstance(result, BatchResult):
        return not any(batch.traces for batch in result.batches)
    return isinstance(result, Trace) and not (result.steps or result.displaced)
