"""What can be read off one of Ollama's Go templates without running it."""

import re

_ACTION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_LONGEST = 100_000
_MARKER = re.compile(r"<[^<>\s]+>|\[/?[A-Z_]{3,}\]")


def is_bare(template: str) -> bool:
    """Whether it passes the text on with nothing round it, as Ollama's default `{{ .Prompt }}` does."""
    return not "".join(_parts(template)[::2]).strip()


def markers(template: str) -> list[str]:
    """What it writes that looks like a special token."""
    return list(dict.fromkeys(found for text in _parts(template)[::2] for found in _MARKER.findall(text)))


def marker_after_reply(template: str) -> str | None:
    """The marker that follows the assistant's text, unless a branch comes between them."""
    parts = _parts(template)
    actions = {index: parts[index].strip("- \t\n") for index in range(1, len(parts), 2)}
    replies = [index for index, action in actions.items() if action == ".Response"]
    contents = [index for index, action in actions.items() if action == ".Content"]
    if not replies and (roles := [index for index, action in actions.items() if '.Role "assistant"' in action]):
        replies = [index for index in contents if index > roles[0]][:1]
    elif not replies and len(contents) == 1 and not any('.Role "' in action for action in actions.values()):
        replies = contents
    if not replies or parts[replies[0] + 1].strip() == "":
        return None
    found = _MARKER.match(parts[replies[0] + 1].lstrip())
    return found[0] if found else None


def _parts(template: str) -> list[str]:
    """Text and actions in turn, starting and ending with text."""
    closed, brace, rest = template[:_LONGEST].rpartition("}}")  # a search among unclosed braces would be quadratic
    *parts, last = _ACTION.split(closed + brace)
    return [*parts, last + rest]
