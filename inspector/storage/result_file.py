"""Traces as versioned JSON and as CSV. The format is described in docs/trace-format.md."""

import json
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from inspector.common.errors import InspectorError, gist
from inspector.storage.files import parse_json, read_bounded, to_csv, write_whole
from inspector.trace.model_choice import server_address
from inspector.trace.trace import Trace
from inspector.trace.verdict import verdict

FORMAT = "stop-inspector-trace"
VERSION = 1
LARGEST_FILE = 512 * 2**20

_CSV_FIELDS = (
    *("token_id", "text", "offset", "special", "forced", "probability", "entropy"),
    *("eos_rank", "eos_below", "eos_probability", "eos_sampled", "inferred"),
)


@dataclass
class _File:
    """Gives pydantic a place for settings that then hold for everything inside the trace."""

    __pydantic_config__ = ConfigDict(ser_json_bytes="hex", val_json_bytes="hex", ser_json_inf_nan="strings")
    trace: Trace


_SCHEMA = TypeAdapter(_File)


def trace_document(trace: Trace) -> dict[str, Any]:
    """The trace as JSON values. `verdict` and `ending` are for other programs; reading derives them anew."""
    header = {"format": FORMAT, "version": VERSION, "verdict": verdict(trace), "ending": asdict(trace.ending)}
    return {**header, **json.loads(_SCHEMA.dump_json(_File(trace)))["trace"]}


def trace_json(trace: Trace) -> bytes:
    return json.dumps(trace_document(trace), separators=(",", ":")).encode()


def trace_csv(trace: Trace) -> bytes:
    top_columns = [f"top{n}_{part}" for n in range(1, trace.alternatives + 1) for part in ("text", "probability")]
    rows = []
    for index, step in enumerate(trace.steps):
        row = {"step": index, "past_ending": index >= trace.ending.tokens, "bytes": "0x" + step.bytes.hex()}
        row |= {name: getattr(step, name) for name in _CSV_FIELDS}
        row |= {"token_id": None if step.token_id < 0 else step.token_id, "eos_below": step.eos_below or None}
        top = (part for entry in step.top for part in (entry.text, entry.probability))
        rows.append(row | dict(zip(top_columns, top, strict=False)))
    return to_csv(["step", *_CSV_FIELDS, "past_ending", "bytes", *top_columns], rows)


def save_trace(trace: Trace, path: str | PathLike[str]) -> None:
    write_whole(path, trace_csv(trace) if Path(path).suffix.lower() == ".csv" else trace_json(trace))


def open_trace(path: str | PathLike[str]) -> Trace:
    """Open a saved trace. No model is needed."""
    return parse_trace(read_bounded(path, LARGEST_FILE), str(path))


def parse_trace(content: bytes, name: str) -> Trace:
    document = parse_json(content, f"{name} is damaged or is not a trace. It")
    _check_version(document, name)
    try:
        trace = _SCHEMA.validate_json(json.dumps({"trace": document})).trace
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:])) or "the trace"
        raise InspectorError(f"{name} is damaged at {place}: {first['msg'].rstrip('.')}.") from None
    except (OverflowError, RecursionError) as error:
        raise InspectorError(f"{name} is damaged: {gist(error)}.") from None
    if fault := _inconsistency(trace, document):
        raise InspectorError(f"{name} is damaged: {fault}.")
    return trace


def _check_version(document: Any, name: str) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InspectorError(f"{name} is not a Stop Inspector trace: its “format” is not “{FORMAT}”.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InspectorError(f"{name} is damaged: its “version” is missing or invalid.")
    if version > VERSION:
        raise InspectorError(
            f"{name} was saved by a newer Stop Inspector, in format version {version}. "
            f"This one reads up to version {VERSION}: upgrade to open it."
        )


def _inconsistency(trace: Trace, document: dict[str, Any]) -> str | None:
    """What is wrong with a trace whose types are all right."""
    for name in Trace.__dataclass_fields__:
        if name not in document:
            return f"it has no “{name}”"
    if trace.room is not None and trace.room < max(1, len(trace.steps)):
        return "its prompt and steps do not fit its context size"
    if trace.model.server and (fault := _address_fault(trace.model.server)):
        return fault
    limit = trace.model.id_limit
    for index, step in enumerate(trace.steps):
        logprobs = [step.logprob, *(it.logprob for it in step.top), *(it.logprob for it in step.stops.values())]
        ranks = [score.below + 1 if score.rank is None else score.rank for score in step.stops.values()]
        if step.token_id >= limit or (step.token_id < 0 and not trace.model.server):
            return f"the token of step {index} is outside the vocabulary"
        if not all((value or 0) <= 0 for value in logprobs) or not all(0 < rank <= limit for rank in ranks):
            return f"step {index} has an impossible probability or rank"
    return None


def _address_fault(server: str) -> str | None:
    try:
        return None if server_address(server) == server else "its server's address is incomplete"
    except InspectorError:
        return "its server's address is invalid"
