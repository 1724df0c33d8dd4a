"""Bringing what earlier releases stored up to date. tests/storage/released holds a sample of each form."""

import sqlite3
from typing import Any

DATABASE_STEPS = (
    """CREATE TABLE IF NOT EXISTS runs (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, saved_at TEXT NOT NULL, model TEXT NOT NULL, verdict TEXT NOT NULL,
        visitor TEXT, trace BLOB NOT NULL
    )""",
    "ALTER TABLE runs ADD COLUMN kind TEXT NOT NULL DEFAULT 'trace'",
)
"""Step `n` takes runs.sqlite from version `n` to the next."""

_API_SAMPLING = ["temperature", "top_p", "seed"]
_LLAMA_CPP_SAMPLING = [*_API_SAMPLING, "top_k", "min_p", "repetition_penalty"]
_SERVER_SAMPLING = {
    "llama.cpp": _LLAMA_CPP_SAMPLING,
    **{kind: [*_LLAMA_CPP_SAMPLING, "min_tokens"] for kind in ("vllm", "sglang")},
}
_LESSON_MODELS = ("distilgpt2 trained with EOS", "distilgpt2 trained without EOS")


def upgrade_database(database: sqlite3.Connection) -> None:
    """All or nothing. The version is read again under the lock, since another process may have got there first."""
    database.execute("BEGIN IMMEDIATE")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    for number, step in enumerate(DATABASE_STEPS[version:], version + 1):
        database.execute(step)
        database.execute(f"PRAGMA user_version = {number}")
    database.commit()


def upgraded(kind: str, document: dict[str, Any]) -> dict[str, Any]:
    """Fill in fields whose defaults would not be true of an older file. Damage is left for validation to name."""
    if kind != "trace" or not isinstance(model := document.get("model"), dict):
        return document
    ending = document.get("ending")
    has_no_ending = isinstance(ending, dict) and ending.get("reason") == "unrecorded" and not document.get("remark")
    known = {"status": "unknown" if has_no_ending else "whole"}
    return known | document | {"model": {"capabilities": _capabilities(model)} | model}


def _capabilities(model: dict[str, Any]) -> dict[str, Any]:
    generates_only = {"continues": False, "scores_answers": False}
    if model.get("server"):
        kind = str(model.get("server_kind"))
        scores = {"exact_ranks": False, "raw_scores": kind != "sglang"}
        sampling = _SERVER_SAMPLING.get(kind, _API_SAMPLING)
        return generates_only | scores | {"gives_own_verdict": True, "sampling": sampling}
    return generates_only | {"reloads": False} if model.get("name") in _LESSON_MODELS else {}
