"""Reading logs of many calls."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike, fspath

from inspector.analysis.logs.log_counter import LogCounter, OnCall
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.logs.log_request import LogRequest
from inspector.analysis.logs.merging import merged
from inspector.analysis.logs.stripes import count_stripe, other_stripes, stripe_count
from inspector.calls.log_files import LogFile, LogRow
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress, silent
from inspector.common.wording import count
from inspector.findings.registry import known_codes
from inspector.trace.result import Status
from inspector.trace.settings import several

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def read_logs(
    paths: Paths,
    *,
    by: str | Iterable[str] = (),
    fields: Mapping[str, str] | None = None,
    max_tokens: int | None = None,
    stop: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    encoding: str | None = None,
    on_call: OnCall | None = None,
    progress: Progress = silent,
) -> LogReport:
    """How the calls in one or more log files ended, and why. Only counts are kept; `on_call` gets each call."""
    request = LogRequest(
        files=file_names(paths),
        fields=dict(fields or {}),
        by=tuple(dict.fromkeys(several(by))),
        encoding=encoding,
        ignore=known_codes(ignore),
        max_tokens=max_tokens,
        stop=several(stop),
    )
    return run_logs(request, on_call=on_call, progress=progress)


def run_logs(
    request: LogRequest, uploads: Sequence[bytes] = (), on_call: OnCall | None = None, progress: Progress = silent
) -> LogReport:
    """`uploads` holds the content of each file, if they are not on disk. What was read before a failure is kept."""
    counter, parts, status, problem = LogCounter(request, on_call), [], Status.WHOLE, None
    try:
        for file in log_files(request, uploads):
            with other_stripes(request, file, 1 if on_call else stripe_count(file)) as others:
                count_stripe(counter, file, 0, len(others) + 1, progress)
                parts += [other() for other in others]
    except KeyboardInterrupt:
        status = Status.CANCELLED
    except InspectorError as error:
        status, problem = Status.FAILED, str(error)
    report = replace(merged([counter.report(), *parts]), status=status, problem=problem)
    if not report.calls and status is not Status.CANCELLED:
        raise InspectorError(problem or _why_empty(report))
    return report


def find_row(request: LogRequest, uploads: Sequence[bytes], name: str, line: int, place: int = 0) -> LogRow:
    """One row again, since a report keeps none. `place` chooses among the spans that share a line."""
    file = log_files(request, uploads)[request.files.index(name)]
    if row := next(islice(file.rows(only=line.__eq__), place, None), None):
        return row
    raise InspectorError(f"{name} has no call in line {line}.")


def file_names(paths: Paths) -> tuple[str, ...]:
    return tuple(dict.fromkeys(fspath(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)))


def log_files(request: LogRequest, uploads: Sequence[bytes]) -> list[LogFile]:
    contents: Sequence[bytes | None] = uploads or [None] * len(request.files)
    return [
        LogFile(name=name, content=content, fields=request.fields, by=request.by, encoding=request.encoding)
        for name, content in zip(request.files, contents, strict=True)
    ]


def _why_empty(report: LogReport) -> str:
    if not report.bad_rows:
        return f"There is no call in {', '.join(report.request.files)}."
    first = report.bad_rows[0]
    return f"No call could be read from {count(report.bad_row_count, 'row')}. {first.place}: {first.problem}"
