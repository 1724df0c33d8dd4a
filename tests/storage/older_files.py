"""Comparing what an earlier release stored with what this one writes."""


def with_keys_of(stored, written):
    """`written` without the fields that were added since, at any depth."""
    if isinstance(stored, dict):
        return {key: with_keys_of(value, written[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [with_keys_of(*pair) for pair in zip(stored, written, strict=True)]
    return written
