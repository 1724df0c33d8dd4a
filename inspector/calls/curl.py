"""A curl command, read as a shell would split it. It is never run, and nothing in it is expanded or opened.

shlex is not enough: it lacks `$'..'` and line continuations, and its time grows with the square of a word's length.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from inspector.common.errors import InspectorError

# At the start of a line, after any prompt, `time` or variables.
COMMAND = re.compile(r"^[ \t]*(?:[^\n\"'{]{0,120}?[$%#>❯] ?)?(?:time |\w+=\S* )*(curl(?:\.exe)?)[ \t]", re.MULTILINE)

_PIECE = re.compile(
    r"""(?P<continuation>[\\`][ \t]*\n(?:>[ ])?)
    |(?P<space>[ \t]+)
    |(?P<end>\n|\Z)
    |'(?P<single>[^']*+)'
    |\$'(?P<ansi>(?:[^'\\]++|\\.)*+)'
    |"(?P<double>(?:[^"\\]++|\\.)*+)"
    |\\(?P<escaped>.)
    |<<-?[ ]*['"\\]?(?P<heredoc>\w+)['"]?
    |(?P<plain>[^ \t\n'"\\$<`]+|\$(?!')|[<`\\])""",
    re.VERBOSE | re.DOTALL,
)
_ANSI_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U000[0-9a-fA-F]{5}|[0-3]?[0-7]{1,2}|.)", re.DOTALL)
_ANSI_LETTERS = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
_DATA_OPTIONS = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_MODEL_IN_URL = re.compile(r"/models/([^/:?]+):|/model/([^?]+)/(?:converse|invoke)|/deployments/([^/?]+)/")


class CurlCommand(NamedTuple):
    body: str | None
    """None if it sends none, or sends a file."""
    model: str | None
    """From the URL, where Gemini, Bedrock and Azure have it."""
    output: str
    """The text that follows the command."""


def read_curl(text: str) -> CurlCommand:
    """`text` starts at the word `curl`."""
    if re.match(r'[^\n]*(?:\^\n| \^")', text):
        text = _without_carets(text)
    words, heredoc, end = split_command(text)
    stdin, output = _heredoc(text[end:], *heredoc) if heredoc else (None, text[end:])
    words = words[: words.index("|")] if "|" in words else words
    body = None
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word in _DATA_OPTIONS or re.fullmatch("-[sSiNvLkf]+d", word):
            body = following
        elif word.startswith(("-d{", "-d@")):
            body = word[2:]
    if body and body.startswith("@"):
        body = stdin if body == "@-" else None
    named = (_MODEL_IN_URL.search(word) for word in words if word != body and not word.startswith("{"))
    model = next((unquote(found[found.lastindex or 0]) for found in named if found), None)
    return CurlCommand(body, model, output)


def split_command(text: str) -> tuple[list[str], tuple[str, bool] | None, int]:
    """The first command's words, its here-document's delimiter and whether that is quoted, and where it ends."""
    words: list[str] = []
    pieces: list[str] = []
    heredoc, position = None, 0
    while found := _PIECE.match(text, position):
        kind, position = found.lastgroup or "", found.end()
        if kind in ("space", "end", "heredoc"):
            words += ["".join(pieces)] if pieces else []
            pieces = []
        if kind == "end":
            return words, heredoc, position
        if kind == "heredoc":
            heredoc = found[kind], any(mark in found[0] for mark in "'\"\\")
        elif kind == "double":
            pieces.append(_unescaped(found[kind], '$`"\\'))
        elif kind == "ansi":
            pieces.append(_ansi_c(found[kind]))
        elif kind in ("single", "escaped", "plain"):
            pieces.append(found[kind])
    raise InspectorError("The curl command has a quotation mark that is never closed.")


def _unescaped(text: str, escapable: str) -> str:
    return re.sub(rf"\\(?:\n|([{re.escape(escapable)}]))", r"\1", text)


def _ansi_c(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1]
        if code[0] in "uU" and code[1:]:
            return chr(int(code[1:], 16)).encode(errors="replace").decode("latin-1")
        if code[0] == "x" and code[1:]:
            return chr(int(code[1:], 16))
        return chr(int(code, 8)) if code[0] in "01234567" else _ANSI_LETTERS.get(code, found[0])

    # Latin-1 stands for bytes here, since several escapes may spell one UTF-8 character.
    data = _ANSI_ESCAPE.sub(character, text.encode(errors="replace").decode("latin-1"))
    return data.encode("latin-1").decode(errors="replace")


def _heredoc(text: str, delimiter: str, is_quoted: bool) -> tuple[str, str]:
    """Its content, and what follows it."""
    if not (end := re.search(rf"^(?:(?:heredoc)?> )?[ \t]*{delimiter}[ \t]*$", text, re.MULTILINE)):
        raise InspectorError("The curl command has a here-document that is never closed.")
    content = re.sub(r"(?m)^(?:heredoc)?> ", "", text[: end.start()])
    return content if is_quoted else _unescaped(content, "$`\\"), text[end.end() :]


def _without_carets(text: str) -> str:
    """In Windows' cmd, ^ escapes the next character, and at the end of a line continues it."""
    command = re.match(r"(?:[^^\n]++|\^\n\n?|\^.)*+", text)
    end = command.end() if command else 0
    return re.sub(r"\^(?:\n(\n?)|(.))", r"\1\2", text[:end]) + text[end:]
