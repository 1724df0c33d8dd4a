"""Prompts that are given as token ids: a list, a tensor, or what a tokenizer returns."""

from collections.abc import Mapping
from typing import Any

from inspector.common.errors import InspectorError
from inspector.trace.settings import LONGEST_PROMPT

IDS_ROLE = "token_ids"
"""A request holds ids as one message with this role, so that files, links and forms carry them like any chat."""


def ids_prompt(ids: list[int]) -> tuple[dict[str, Any]]:
    return ({"role": IDS_ROLE, "content": list(ids)},)


def prompt_ids(prompt: object) -> list[int] | None:
    """The ids in a request's prompt. None if it is text or a chat."""
    messages = prompt if isinstance(prompt, tuple | list) else ()
    given = [it.get("content") for it in messages if isinstance(it, Mapping) and it.get("role") == IDS_ROLE]
    if not given:
        return None
    if len(messages) > 1:
        raise InspectorError("Token ids are a whole prompt. Remove them, or the text and messages beside them.")
    return _checked(given[0])


def id_rows(given: Any) -> list[list[int]] | None:
    """Each row of a batch, or the one row, with its padding. None if these are not token ids."""
    if isinstance(given, Mapping):
        return id_rows(given["input_ids"]) if "input_ids" in given else None
    if hasattr(given, "tolist"):
        given = given.tolist()
    if not isinstance(given, list | tuple) or not given:
        return None
    if isinstance(given[0], int | float) or getattr(given[0], "shape", None) == ():
        return [_checked([it.item() if hasattr(it, "item") else it for it in given])]
    if isinstance(given[0], list | tuple) and given[0] and isinstance(given[0][0], int | float):
        return [_checked(row) for row in given]
    return None


def unpadded_rows(given: Any) -> list[list[int]] | None:
    """As `id_rows`, without the positions that an attention mask hides from the model."""
    rows = id_rows(given)
    if rows is None or not isinstance(given, Mapping):
        return rows
    if others := given.keys() - {"input_ids", "attention_mask", "token_type_ids", "offset_mapping", "length"}:
        raise InspectorError(f"Only input_ids and attention_mask can be traced, not {min(others)}.")
    if (masks := id_rows(given.get("attention_mask"))) is None:
        return rows
    if list(map(len, masks)) != list(map(len, rows)):
        raise InspectorError("The attention_mask does not have the shape of the input_ids.")
    pairs = zip(rows, masks, strict=True)
    return [[token for token, seen in zip(row, mask, strict=True) if seen] for row, mask in pairs]


def _checked(ids: object) -> list[int]:
    if not isinstance(ids, list | tuple) or not ids:
        raise InspectorError("A prompt of token ids must be a list that holds at least one.")
    if len(ids) > LONGEST_PROMPT:
        raise InspectorError(f"The prompt has {len(ids):,} token ids; the limit is {LONGEST_PROMPT:,}.")
    for token in ids:
        if not isinstance(token, int) or token < 0:
            raise InspectorError(f"A token id is a whole number from 0 up, not {token!r:.40}.")
    return list(map(int, ids))
