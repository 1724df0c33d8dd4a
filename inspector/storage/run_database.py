"""The SQLite file that holds saved results. Its journal makes a crash in mid-write harmless."""

import os
import secrets
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import platformdirs

from inspector.common.errors import InspectorError, check_text, gist
from inspector.common.wording import quote
from inspector.storage.migrations import DATABASE_STEPS, upgrade_database

DATA_VARIABLE = "STOP_INSPECTOR_DATA"
LONGEST_NAME = 200
MOST_RUNS_OF_A_VISITOR = 200
_VISIBLE = "(:visitor IS NULL OR visitor IS NOT NULL)"


class SavedRun(NamedTuple):
    id: str
    name: str
    saved_at: str
    model: str
    verdict: str
    deletable: bool
    kind: str


def check_run_name(name: str) -> None:
    check_text("A run's name", name, LONGEST_NAME)
    if not name.strip():
        raise InspectorError("Give the run a name.")


class RunDatabase:
    """A `visitor` of a shared dashboard sees only runs that were saved there, and deletes only their own."""

    def __init__(self, folder: str | PathLike[str] | None = None, visitor: str | None = None) -> None:
        chosen = folder or os.environ.get(DATA_VARIABLE) or platformdirs.user_data_dir("stop-inspector", False)
        self.path = Path(chosen).expanduser() / "runs.sqlite"
        self._visitor = {"visitor": visitor}

    def insert(self, name: str, kind: str, model: str, summary: str, content: bytes) -> str:
        check_run_name(name)
        run_id, now = secrets.token_hex(6), datetime.now(UTC).isoformat(timespec="seconds")
        row = (run_id, name.strip(), now, model, summary, self._visitor["visitor"], zlib.compress(content, 1), kind)
        with self._database() as database:
            (own,) = database.execute("SELECT count(*) FROM runs WHERE visitor = :visitor", self._visitor).fetchone()
            if own >= MOST_RUNS_OF_A_VISITOR:
                raise InspectorError(f"A visitor can keep {MOST_RUNS_OF_A_VISITOR} runs. Delete one first.")
            database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        return run_id

    def list(self) -> tuple[SavedRun, ...]:
        """Newest first."""
        columns = "id, name, saved_at, model, verdict, :visitor IS NULL OR visitor = :visitor, kind"
        with self._database() as database:
            rows = database.execute(f"SELECT {columns} FROM runs WHERE {_VISIBLE} ORDER BY rowid DESC", self._visitor)
            return tuple(SavedRun._make((*row[:5], bool(row[5]), row[6])) for row in rows)

    def has(self, run_id: str) -> bool:
        query = f"SELECT 1 FROM runs WHERE id = :id AND {_VISIBLE}"
        with self._database() as database:
            return bool(database.execute(query, self._visitor | {"id": run_id}).fetchone())

    def read(self, run_id: str) -> tuple[str, bytes]:
        """The run's name and JSON."""
        query = f"SELECT name, trace FROM runs WHERE id = :id AND {_VISIBLE}"
        with self._database() as database:
            if not (row := database.execute(query, self._visitor | {"id": run_id}).fetchone()):
                raise InspectorError(f"There is no saved run {quote(run_id)}. It may have been deleted.")
            return row[0], zlib.decompress(row[1])

    def delete(self, run_id: str) -> None:
        query = "DELETE FROM runs WHERE id = :id AND (:visitor IS NULL OR visitor = :visitor)"
        with self._database() as database:
            if not database.execute(query, self._visitor | {"id": run_id}).rowcount:
                raise InspectorError(f"You have no saved run {quote(run_id)}.")

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)  # prompts are private
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > len(DATABASE_STEPS):
                    raise InspectorError(f"{self.path} was written by a newer Stop Inspector. Upgrade to open it.")
                if version < len(DATABASE_STEPS):
                    upgrade_database(database)
                yield database
        except (OSError, sqlite3.Error, zlib.error, UnicodeError) as error:
            raise InspectorError(f"The saved runs in {self.path} cannot be used: {gist(error)}.") from None
