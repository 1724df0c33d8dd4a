"""What an Ollama model is set up with, read from a Modelfile or from the server's /api/show."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.storage.files import decode_text, read_bounded

_LARGEST = 2**20
_COMMANDS = {"from", "license", "template", "system", "adapter", "draft", "renderer", "parser", "message", "requires"}
_SKIPPED = re.compile(r"(?:\s+|#[^\n]*)*")
_HEAD = re.compile(r"(?:parameter[ \t]+(\w+)|(message)[ \t]+\w+|([a-z]+))[ \t]+", re.IGNORECASE | re.ASCII)
# A quoted value runs to the first line that ends with its quotes. Backslashes escape nothing.
_VALUE = re.compile(r'"""(.*?)"""[ \t]*$|"(?!"")(.*?)"[ \t]*$|(?!")([^\n]*)', re.DOTALL | re.MULTILINE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")


@dataclass
class Modelfile:
    source: str = ""
    """What FROM names."""
    template: str | None = None
    renderer: str | None = None
    """A prompt format built into Ollama, which takes the template's place."""
    stop: list[str] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)
    """The other parameters, as far as they are numbers."""

    def set_parameter(self, name: str, value: str) -> None:
        if name == "stop":
            self.stop.append(value)
        elif _NUMBER.fullmatch(value):
            number = float(value)
            self.numbers[name] = int(number) if number.is_integer() else number


def is_modelfile(name: str) -> bool:
    path = Path(name)
    is_named_so = "modelfile" in path.name.lower() and path.suffix.lower() != ".gguf"
    return (is_named_so or path.suffix.lower() in ("", ".txt")) and bool(file_named(name))


def file_named(name: str, folder: Path = Path()) -> Path | None:
    with suppress(OSError, RuntimeError):  # a name that is too long, or ~ with an unknown user
        if (path := folder / Path(name).expanduser()).is_file():
            return path
    return None


def read_modelfile(path: Path) -> Modelfile:
    """Follows Ollama's parser/parser.go."""
    text = decode_text(read_bounded(path, _LARGEST), str(path)).replace("\r\n", "\n").replace("\r", "\n")
    found, position = Modelfile(), 0

    def fault(what: str) -> InspectorError:
        line = text.count("\n", 0, position) + 1
        return InspectorError(f"{path} is not a valid Modelfile: line {line} {what}.")

    while (gap := _SKIPPED.match(text, position)) and (position := gap.end()) < len(text):
        head = _HEAD.match(text, position)
        command = (head[2] or head[3] or "").lower() if head else ""
        if not head or not (head[1] or command in _COMMANDS):
            line = text[position : position + 40].partition("\n")[0]
            raise fault(f"has {quote(line)}, which is not an instruction with its value")
        if not (given := _VALUE.match(text, head.end())):
            raise fault("opens a quote that no line ends with")
        value = given[3].strip() if given[3] is not None else given[1] or given[2] or ""
        if head[1] and head[1] != head[1].lower():
            raise fault(f"names the parameter {head[1]}, which Ollama takes only in lower case")
        if head[1] in ("num_predict", "num_ctx") and not re.fullmatch(r"[-+]?\d{1,18}", value):
            raise fault(f"gives {head[1]} as {quote(value[:40])}, which is not a whole number")
        if head[1]:
            found.set_parameter(head[1], value)
        elif command == "from":
            found.source = found.source or value  # a second one names a projector
        elif command in ("template", "renderer"):
            setattr(found, command, value)
        position = given.end()
    if not found.source:
        raise InspectorError(f"{path} is not a valid Modelfile: it has no FROM line.")
    return found


def shown_modelfile(shown: dict[str, Any]) -> Modelfile:
    """From an answer of /api/show, whose `parameters` has a name and a Go literal on each line."""
    renderer = re.search(r"^RENDERER (\S+)$", shown.get("modelfile") or "", re.MULTILINE)
    found = Modelfile(template=shown.get("template") or "", renderer=renderer[1] if renderer else None)
    for line in (shown.get("parameters") or "").split("\n"):
        name, _, value = line.partition(" ")
        found.set_parameter(name, _unquoted(value.strip()))
    return found


def _unquoted(literal: str) -> str:
    """Go's escapes are a subset of Python's."""
    try:
        return str(ast.literal_eval(literal)) if re.fullmatch(r'"(?:[^"\\]|\\.)*"', literal) else literal
    except SyntaxError as error:
        raise ValueError(error) from None
