"""The calls in a log file, row by row, whichever wrapper each row has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, NoReturn

from msgspec import Raw

from inspector.calls.call import Call, Json
from inspector.calls.wrappers import anthropic_batch, bare, flat, litellm, openai_batch, opentelemetry, pair
from inspector.calls.wrappers.paths import look_up, steps_of
from inspector.calls.wrappers.row import MISSING, NULL, Columns, Reader, Row, as_text, as_time, is_object, plain_name
from inspector.common.errors import InspectorError, gist
from inspector.common.progress import Progress, silent
from inspector.common.wording import listed, quote
from inspector.storage.csv_rows import column_name
from inspector.storage.raw_json import NOT_JSON, is_list, split_object, strict_json
from inspector.storage.tables import TableReader

FIELD_ROLES = ("request", "response", "status", "time", "model", *flat.SPELLINGS)

_WRAPPERS = (litellm, openai_batch, anthropic_batch, opentelemetry, bare, flat, pair)
_TIMES = (
    *("timestamp", "startTimeUnixNano", "start_time", "started_at", "created_at", "request_time", "ts", "datetime"),
    *("time", "date", "created"),
)
_TELLING_COLUMNS = (
    *pair.RESPONSE,
    *flat.SPELLINGS["finish_reason"],
    *("choices", "candidates", "attributes", "span_attributes", "call_type"),
    *("gen_ai.request.model", "attributes.gen_ai.request.model"),
)
_NAME_THE_FIELD = "Name the field that holds the provider's response, with --field response=PATH."
_FIELDS_SHOWN = 12


class LogRow(NamedTuple):
    line: int
    """From 1: the line in JSONL and CSV, the item in JSON, the row in Parquet. An export's spans share theirs."""
    calls: list[Call]
    """Empty for a bad row."""
    groups: tuple[str | None, ...]
    """The value of each `by` path, None where it is absent."""
    problem: str | None
    """Why the row could not be read, as a sentence."""
    response: Json | None
    """The provider's own response, where the log has one."""


@dataclass(frozen=True, kw_only=True)
class LogFile:
    name: str
    """A path, "-" for stdin, or an upload's name."""
    content: bytes | None = field(default=None, repr=False)
    """Given for an upload."""
    fields: Mapping[str, str] = field(default_factory=dict)
    """The dotted path for some of `FIELD_ROLES`, in a wrapper that is not known."""
    by: Sequence[str] = ()
    """Dotted paths to group by."""
    encoding: str | None = None

    def __post_init__(self) -> None:
        _check_paths(self.fields, self.by)

    def rows(self, progress: Progress = silent, only: Callable[[int], bool] | None = None) -> Iterator[LogRow]:
        """Rows that record no model call, such as an embedding or an HTTP span, are passed over.

        So are those whose line `only` turns down.
        """
        reader = _RowReader(self.fields, self.by)
        for line, row, problem in self._table().raw_rows(reader.is_row, progress):
            if only and not only(line):
                continue
            if problem:
                yield reader.bad_row(line, problem)
            else:
                yield from reader.read(line, row)

    def _table(self) -> TableReader:
        def refuse(text: str) -> NoReturn:
            first = text.lstrip().partition("\n")[0].strip()
            raise InspectorError(
                f"{self.name} has no column called {listed(named or ['response', 'finish_reason'], 'or')}. "
                f"It starts {quote(first, 200)}. {_NAME_THE_FIELD}"
            )

        named = [column_name(it) for path in self.fields.values() for it in dict.fromkeys([path, steps_of(path)[0]])]
        usual = [it for name in _TELLING_COLUMNS for it in (name, plain_name(name), name.replace("_", " "))]
        return TableReader(
            name=self.name,
            content=self.content,
            formats=("JSONL", "JSON", "CSV", "Parquet"),
            known_columns=dict.fromkeys([*named, *usual]),
            without_header=refuse,
            given_encoding=self.encoding,
        )


def read_row(row: Json, fields: Mapping[str, str] | None = None, by: Sequence[str] = ()) -> LogRow:
    """One row on its own, such as a pasted one. A bad row comes back with its problem."""
    _check_paths(fields or {}, by)
    reader = _RowReader(fields or {}, by)
    rows = reader.read(1, row)
    if len(rows) == 1:
        return rows[0]
    return reader.bad_row(1, f"It holds {len(rows):,} calls. Read it as a log." if rows else "It holds no model call.")


def _check_paths(fields: Mapping[str, str], by: Sequence[str]) -> None:
    for role in fields:
        if role not in FIELD_ROLES:
            raise InspectorError(f"There is no field role {quote(str(role))}. Use {listed(FIELD_ROLES, 'or')}.")
    if isinstance(by, str):
        raise InspectorError(f"Give the fields to group by as a list, such as [{by!r}].")
    for path in (*fields.values(), *by):
        if not isinstance(path, str) or not path.strip():
            raise InspectorError(f"A field's path is text such as metadata.team, not {path!r}.")


class _Wrapper(NamedTuple):
    read: Reader | None
    time_key: str
    holds_spans: bool


@lru_cache(maxsize=256)
def _wrapper(keys: tuple[str, ...], named_roles: frozenset[str]) -> _Wrapper:
    columns = Columns(keys)
    if "response" in named_roles:
        read = pair.reader(columns)
    elif named_roles & flat.SPELLINGS.keys():
        read = flat.reader(columns, is_named=True)
    else:
        read = next(filter(None, (wrapper.reader(columns) for wrapper in _WRAPPERS)), None)
    return _Wrapper(
        read, "time" if "time" in named_roles else columns.find(*_TIMES), opentelemetry.holds_spans(columns)
    )


class _RowReader:
    def __init__(self, fields: Mapping[str, str], by: Sequence[str]) -> None:
        self._fields = {role: steps_of(path) for role, path in fields.items()}
        self._roles = frozenset(fields)
        self._by = [steps_of(path) for path in by]
        self._main_role = next((role for role in ("response", *flat.SPELLINGS) if role in fields), None)

    def bad_row(self, line: int, problem: str) -> LogRow:
        return LogRow(line, [], (None,) * len(self._by), problem, None)

    def is_row(self, value: Raw) -> bool:
        if not is_object(value):
            return bare.is_stream(value)
        row = split_object(value)
        if self._main_role:
            return look_up(row, self._fields[self._main_role]) is not None
        wrapper = _wrapper(tuple(row), self._roles)
        return wrapper.holds_spans or (wrapper.read is not None and not _lists_rows(row))

    def read(self, line: int, content: Json) -> list[LogRow]:
        try:
            try:
                row = split_object(content)
            except NOT_JSON:
                content = strict_json(bytes(content).strip(), "It")
                row = split_object(content) if is_object(content) else {"response": Raw(content)}
            wrapper = _wrapper(tuple(row), self._roles)
            if not wrapper.holds_spans:
                return self._read_row(line, row, wrapper)
            spans = [(span, _wrapper(tuple(span), self._roles)) for span in opentelemetry.spans_in(row)]
            return [it for span, own in spans if own.read for it in self._read_span(line, span, own)]
        except NOT_JSON as error:
            return [self.bad_row(line, _problem(error))]

    def _read_span(self, line: int, span: Row, wrapper: _Wrapper) -> list[LogRow]:
        try:
            return self._read_row(line, span, wrapper)
        except NOT_JSON as error:
            return [self.bad_row(line, _problem(error))]

    def _read_row(self, line: int, row: Row, wrapper: _Wrapper) -> list[LogRow]:
        row.pop(MISSING, None)  # pandas leaves its index column unnamed
        named = self._with_named_fields(row) if self._fields else row
        read, time_key, _ = _wrapper(tuple(named), self._roles) if self._fields else wrapper
        if read is None:
            raise InspectorError(f"Its shape is not known: {_its_fields(row)}. {_NAME_THE_FIELD}")
        calls, response = read(named)
        if not calls:
            return []
        if time_key and (created := as_time(named[time_key])) is not None:
            for call in calls:
                call.created = created
        if "model" in self._roles:
            for call in calls:
                call.model = as_text(named["model"]) or call.model
        groups = tuple([_group(row, steps, calls[0].request, response) for steps in self._by]) if self._by else ()
        return [LogRow(line, calls, groups, None, response)]

    def _with_named_fields(self, row: Row) -> Row:
        found = {role: look_up(row, steps) for role, steps in self._fields.items()}
        if self._main_role and found[self._main_role] is None and not Columns(row).find(*pair.ERROR):
            path = ".".join(self._fields[self._main_role])
            raise InspectorError(f"It has no {self._main_role} at {quote(path)}: {_its_fields(row)}.")
        # A role's name is the spelling that is looked for first, but for the status.
        return row | {pair.STATUS[0] if role == "status" else role: it or NULL for role, it in found.items()}


def _group(row: Row, steps: list[str], request: Json | None, response: Json | None) -> str | None:
    value = look_up(row, steps)
    if value is None:  # "request." and "response." work under any wrapper, whatever it calls them
        whole = request if steps[0] == "request" else response if steps[0] == "response" else None
        value = None if whole is None else look_up({steps[0]: Raw(whole)}, steps)
    return as_text(value) or None


def _lists_rows(row: Row) -> bool:
    """Such as {"result": [...]}, whose list has a name that a response may have too."""
    columns = Columns(row)
    held = row.get(columns.find(*pair.RESPONSE))
    is_rows = held is not None and is_list(held) and not bare.is_stream(held)
    return is_rows and not columns.find(*pair.REQUEST) and bare.reader(columns) is None


def _its_fields(row: Row) -> str:
    shown = [quote(key) for key in list(row)[:_FIELDS_SHOWN]]
    more = [f"{len(row) - len(shown):,} more"] if len(row) > len(shown) else []
    return f"its fields are {listed(shown + more)}"


def _problem(error: Exception) -> str:
    if isinstance(error, InspectorError):
        return str(error).replace(": line 1 column ", ": column ")  # the row has a line number of its own
    return "It is nested too deeply." if isinstance(error, RecursionError) else f"It cannot be read: {gist(error)}."
