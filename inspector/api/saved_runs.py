"""Results of any kind, kept by name in the user's data folder."""

from os import PathLike
from typing import Any

from inspector.api.result_files import parse_result, result_json
from inspector.api.result_kinds import kind_of
from inspector.common.wording import quote
from inspector.storage.run_database import RunDatabase, SavedRun
from inspector.trace.result import Result


class SavedRuns:
    """A `visitor` of a shared dashboard sees only runs that were saved there, and deletes only their own."""

    def __init__(self, folder: str | PathLike[str] | None = None, visitor: str | None = None) -> None:
        self._database = RunDatabase(folder, visitor)
        self.path = self._database.path

    def save(self, result: Result, name: str) -> str:
        """Returns the run's id. A name may be used twice: nothing is ever overwritten."""
        kind = kind_of(result)
        models = ", ".join(dict.fromkeys(kind.models(result)))
        return self._database.insert(name, kind.name, models, kind.summary(result), result_json(result))

    def list(self) -> tuple[SavedRun, ...]:
        """Newest first."""
        return self._database.list()

    def has(self, run_id: str) -> bool:
        return self._database.has(run_id)

    def open(self, run_id: str) -> Any:
        name, content = self._database.read(run_id)
        return parse_result(content, f"The saved run {quote(name)}")

    def delete(self, run_id: str) -> None:
        self._database.delete(run_id)
