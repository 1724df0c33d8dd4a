"""The result of checking a model: the matrix, each engine's outcome, the findings and the fix."""

import difflib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from inspector.common.progress import Progress, silent
from inspector.common.wording import count, listed
from inspector.findings.finding import Finding, by_severity
from inspector.findings.model.stop_config import Setup, read_setup
from inspector.findings.model.stop_config_rules import engine_stop_ids, faults, is_ordinary, without_stops
from inspector.storage.model_files import Name, base_of, locate
from inspector.tokenizing.stop_sources import config_value
from inspector.trace.engines import ENGINES
from inspector.trace.model_info import Source

_FOLDER_COLUMNS: dict[Source, str] = {
    "config": "config.json",
    "generation_config": "generation_config.json",
    "tokenizer": "tokenizer's EOS",
    "template": "template's turn end",
}
_GGUF_COLUMNS: dict[Source, str] = {"default": "eos, eot or eom id", "template": "template's turn end"}


@dataclass(frozen=True)
class Candidate:
    token_id: int
    spelling: str | None
    named_by: dict[str, bool | None]
    """None where that file is missing or unreadable."""


@dataclass(frozen=True)
class ModelCheck:
    name: str
    turn_end: list[str]
    candidates: list[Candidate]
    engines: dict[str, bool | None]
    """Whether each stops at the end of the model's turn; None where the files cannot tell."""
    findings: list[Finding]
    generation_config: str | None = None
    """The corrected file, if it needs correcting."""
    diff: str | None = None
    turn_end_probabilities: list[float] | None = None
    """After each of a few finished replies, if the weights were checked."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def summary(self) -> str:
        if errors := self.errors:
            return errors[
                0
            ].title + f" There {'is' if len(errors) == 2 else 'are'} {count(len(errors) - 1, 'more error')}." * (
                len(errors) > 1
            )
        ends = (
            f"It ends its turn with {listed(self.turn_end, 'or')}."
            if self.turn_end
            else "No chat template names a turn end."
        )
        is_partial = any(finding.code == "not_checked" for finding in self.findings)
        return f"No errors{' in what could be checked' * is_partial}. {ends}"

    def document(self) -> dict[str, Any]:
        return {"summary": self.summary} | asdict(self)


def check_files(name: Name, revision: str | None = None, progress: Progress = silent) -> ModelCheck:
    """Check a hub name, a folder or a GGUF file. Nothing is written, and no weights are fetched."""
    if str(name).lower().endswith(".gguf") and not Path(name).expanduser().is_dir():
        from inspector.findings.model.gguf_metadata import read_gguf

        progress(f"Reading {name}", None)
        setup = read_gguf(Path(name).expanduser())
    else:
        files = locate(name, revision, progress)
        setup = read_setup(files, base_of(files, progress))
    findings = by_severity([*faults(setup), *setup.findings])
    return ModelCheck(setup.name, setup.turn_ends, _candidates(setup), _engines(setup), findings, *_correction(setup))


def _candidates(setup: Setup) -> list[Candidate]:
    info, columns = setup.info, _GGUF_COLUMNS if setup.is_gguf else _FOLDER_COLUMNS
    present = {"config": setup.config, "generation_config": setup.generation, "tokenizer": setup.roles or None}
    present["template"] = {} if setup.template else None

    def named_by(token_id: int) -> dict[str, bool | None]:
        return {
            name: None if present.get(it, {}) is None else token_id in info.stop_ids(it) for it, name in columns.items()
        }

    return [Candidate(token_id, setup.spellings.get(token_id), named_by(token_id)) for token_id in info.stop_ids()]


def _engines(setup: Setup) -> dict[str, bool | None]:
    """Without a template, a text ends with the tokenizer's EOS."""
    ends = setup.info.stop_ids("template" if setup.template else "tokenizer")
    outcomes: dict[str, bool | None] = {}
    for engine in ["llama.cpp"] if setup.is_gguf else ENGINES:
        stops = set(ends) <= set(engine_stop_ids(setup, engine)) and max(ends, default=0) < setup.info.id_limit
        reads_configs = not set(ENGINES[engine].stop_sources) <= {"tokenizer", "well_known"}
        is_unknown = not ends or (not stops and reads_configs and not setup.knows_default)
        outcomes[engine] = None if is_unknown else stops
    return outcomes


def _correction(setup: Setup) -> tuple[str | None, str | None]:
    info, before = setup.info, setup.generation
    wanted = info.stop_ids("default", "template", "tokenizer", "config")
    is_sole = {
        n
        for n in wanted
        if is_ordinary(setup, n) and (info.stop_ids("default") == (n,) or n not in info.stop_ids("default"))
    }
    ids = [n for n in wanted if 0 <= n < info.id_limit and n not in is_sole]
    if setup.is_gguf or not setup.knows_default or not ids:
        return None, None
    inherited = ("bos_token_id", "pad_token_id", "decoder_start_token_id")
    start = (
        before if before is not None else {k: v for k in inherited if (v := config_value(setup.config, k)) is not None}
    )
    after = start | {"eos_token_id": ids if len(ids) > 1 else ids[0]}
    if "suppress_tokens" in after:
        after["suppress_tokens"] = without_stops(after["suppress_tokens"], tuple(ids))
    if tuple(ids) == info.stop_ids("default") and after.get("suppress_tokens") == start.get("suppress_tokens"):
        return None, None
    old, new = ("" if it is None else json.dumps(it, indent=2) + "\n" for it in (before, after))
    name = "generation_config.json"
    return new, "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}"))
