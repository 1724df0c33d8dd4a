"""Lines of code that turn a `datasets.Dataset` into the rows that the audit read, in a form that TRL takes."""

from typing import Any

from inspector.analysis.audit.row_formats import PAIRS, SHAREGPT_ROLES, Shape, as_messages

JOIN_PARTS = (
    "dataset = dataset.map(lambda r: {{c: [m | {{'content': ''.join(p.get('text') or '' for p in m['content'])}} "
    "if isinstance(m.get('content'), list) else m for m in r[c]] for c in {columns!r}}}, "
    "remove_columns={columns!r})"
)


def conversion(shape: Shape, record: dict[str, Any]) -> str:
    """One line, so that it survives being shown as a paragraph. Only the columns that TRL should read are kept."""
    columns = shape.columns
    if "text" in columns:
        fields = {"text": f"r[{columns['text']!r}]"}
    elif "messages" in columns:
        fields = {"messages": _chat(columns["messages"], record)}
    elif shape.name == PAIRS:
        fields = _pair(columns.get("prompt"), record)
    else:
        fields = {part: _part(column, record) for part, column in columns.items()}
    fields |= {name: f"r[{name!r}]" for name in ("tools", "chat_template_kwargs") if name in record}
    row = ", ".join(f"{name!r}: {code}" for name, code in fields.items())
    imports = "import json; " if "json.loads" in row else ""
    return f"{imports}dataset = dataset.map(lambda r: {{{row}}}, remove_columns=dataset.column_names)"


def _pair(prompt: str | None, record: dict[str, Any]) -> dict[str, str]:
    fields = {name: _part(name, record) for name in ("chosen", "rejected")}
    if prompt is None:
        return fields
    if isinstance(record[prompt], list):
        replies = {
            name: f"[{{'role': 'assistant', 'content': {code}}}]" if isinstance(record[name], str) else code
            for name, code in fields.items()
        }
        return {"prompt": _chat(prompt, record), **replies}
    if isinstance(record["chosen"], str):
        return {"prompt": _part(prompt, record), **fields}
    return {"prompt": f"[{{'role': 'user', 'content': r[{prompt!r}]}}]", **fields}


def _part(column: str, record: dict[str, Any]) -> str:
    if column == "instruction":
        return _alpaca_prompt(record)
    return _chat(column, record) if isinstance(record[column], list | dict) else f"r[{column!r}]"


def _chat(column: str, record: dict[str, Any]) -> str:
    value, code = record[column], f"r[{column!r}]"
    if isinstance(value, str):
        code = f"json.loads({code})"
    elif isinstance(value, dict):
        code = f"[{code}]"
    if any("from" in message for message in as_messages(value)[:1]):
        code = f"[{{'role': {SHAREGPT_ROLES!r}.get(m['from'], m['from']), 'content': m['value']}} for m in {code}]"
    if column == "conversations" and "system" in record:
        code = f"([{{'role': 'system', 'content': r['system']}}] if r['system'] else []) + {code}"
    return code


def _alpaca_prompt(record: dict[str, Any]) -> str:
    pieces = (
        ("system", r"(r['system'] + '\n\n' if r['system'] else '')"),
        ("history", r"''.join(f'### Instruction:\n{q}\n\n### Response:\n{a}\n\n' for q, a in r['history'] or [])"),
        ("instruction", r"'### Instruction:\n' + r['instruction'] + '\n\n'"),
        ("input", r"('### Input:\n' + r['input'] + '\n\n' if r['input'] else '')"),
        ("instruction", r"'### Response:\n'"),
    )
    return " + ".join(code for column, code in pieces if column in record)
