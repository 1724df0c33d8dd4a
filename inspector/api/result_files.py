"""Saving, exporting and opening a result of any kind."""

import json
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import PurePath
from typing import Any, TypeVar

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.compare_models import Behaviour, Comparison
from inspector.analysis.explanation import Explanation
from inspector.api.result_kinds import KINDS, kind_of
from inspector.common.errors import InspectorError
from inspector.storage import result_file
from inspector.storage.files import read_bounded, write_whole
from inspector.storage.trace_checks import REQUIRED_FIELDS, inconsistency
from inspector.trace.batch import BatchResult
from inspector.trace.result import Result
from inspector.trace.trace import Trace

_Wanted = TypeVar("_Wanted", bound=Result)


def report(result: Any) -> dict[str, Any]:
    """What `--json` prints: the derived figures, the request and the status."""
    asked = result.request
    request = [_plain(it) for it in asked] if isinstance(asked, tuple) else _plain(asked)
    return kind_of(result).report(result) | {"request": request, "status": result.status, "problem": result.problem}


def result_json(result: Result) -> bytes:
    """The report, then the fields that it is derived from: beside it for a trace, and under `result` otherwise."""
    top, fields = result_file.header(kind_of(result).name) | report(result), result_file.dump(result)
    if isinstance(result, Trace):
        return result_file.joined({key: it for key, it in top.items() if key not in ("status", "problem")}, fields)
    return result_file.joined(top, b'{"result":%s}' % fields)


def save_result(result: Result, path: str | PathLike[str]) -> None:
    kind = kind_of(result)
    writers: dict[str, Callable[[Result], bytes]] = {
        ".csv": kind.csv,
        ".html": kind.html,
        ".htm": kind.html,
        ".md": lambda it: it.markdown().encode(),
    }
    write_whole(path, writers.get(PurePath(path).suffix.lower(), result_json)(result))


def export_html(result: Result | Sequence[Behaviour], path: str | PathLike[str]) -> None:
    """Write a result, or some of a comparison's models, as one page that opens offline."""
    whole = result if isinstance(result, Result) else Comparison.of([model.batch for model in result])
    write_whole(path, kind_of(whole).html(whole))


def open_result(path: str | PathLike[str]) -> Any:
    """Open a result of any kind that was saved as JSON. No model is needed."""
    return parse_result(read_bounded(path, result_file.LARGEST_FILE), str(path))


def open_trace(path: str | PathLike[str]) -> Trace:
    return expect(Trace, open_result(path), str(path))


def expect(wanted: type[_Wanted], result: Result, name: str) -> _Wanted:
    if isinstance(result, wanted):
        return result
    kind = next(kind.name for kind in KINDS.values() if kind.type is wanted)
    raise InspectorError(f"{name} is a saved {kind_of(result).name}, not a saved {kind}.")


def parse_result(content: bytes, name: str) -> Result:
    kind, document = result_file.parse_document(content, name, KINDS)
    is_trace = KINDS[kind].type is Trace
    for field in REQUIRED_FIELDS if is_trace else ("result",):
        if field not in document:
            raise InspectorError(f"{name} is damaged: it has no “{field}”.")
    result = result_file.restore(KINDS[kind].type, document if is_trace else document["result"], name)
    if fault := next(filter(None, _faults(result)), None):
        raise InspectorError(f"{name} is damaged: {fault}.")
    return result


def _faults(result: Result) -> Iterator[str | None]:
    if isinstance(result, Trace):
        yield inconsistency(result)
    elif isinstance(result, Audit):
        yield None if result.is_consistent else "its counts do not add up"
    elif isinstance(result, Explanation):
        yield None if result.choices else "it holds no call"
    elif isinstance(result, BatchResult):
        yield None if result.batches else "it holds no model"
        if len({request.is_scored for request in result.request}) > 1:
            yield "only some of its models were given answers"
        for batch in result.batches:
            yield from map(inconsistency, batch.traces.values())


def _plain(value: object) -> Any:
    return json.loads(result_file.dump(value))
