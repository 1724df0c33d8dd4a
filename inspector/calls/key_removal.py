"""Removing API keys from pasted text. It needs no parse, so it works on a command that is broken too."""

import re

REMOVED = "KEY_REMOVED"
_SHORTEST_TO_SEARCH = 8  # placeholders such as EMPTY and ollama are words that an answer may hold

_SECRET_NAME = r"(?:[\w-]{0,40}[-_])?(?:authorization|auth|api[-_]?key|key|token|secret|password|cookie|signature)"
_SECRET_FIELD = re.compile(
    r"(?:[\w-]*[-_])?(?:api[-_]?key|authorization(?:_token)?|(?:access|auth|session|security)[-_]token|"
    r"(?:access|secret|subscription)[-_]key|client_secret|cookie)",
    re.IGNORECASE,
)
_JSON_FIELD = re.compile(r'"([\w-]{1,60})"[ \t]*:\s{0,40}"((?:[^"\\\n]++|\\.)*+)"')
# Between two fields: numbers, brackets and the strings of a list, which hold no command.
_ONLY_JSON = re.compile(r'"?(?:[\s\d{}\[\],:.eE+-]++|"(?:[^"\\\n]++|\\.)*+"|null|true|false|data:)*+')
_VALUE = r"""[^\s"'\\^&]+"""
_QUOTE = r"""(?:\$?'|\^?")?"""


def _patterns(*sources: str) -> list[re.Pattern[str]]:
    return [re.compile(source, re.IGNORECASE | re.MULTILINE) for source in sources]


# In each pattern, the group that matches is the secret.
_IN_URL = _patterns(rf"[?&](?:{_SECRET_NAME}|sig|code|x-amz-credential)=({_VALUE})", r"""://([^\s/"'\\]{1,500})@""")
_IN_ERROR = _patterns(
    r"""(?:api[ _-]?key|token)(?: provided)?(?: ?[:=] ?| (?=['`]))['`]?"""
    r"""(?=[\w.+/=-]{0,200}[\d*])([\w*.+/=-]{7,}[\w*=])""",
    r"Bearer ([\w.+/=-]{16,})",
)
_IN_COMMAND = _patterns(
    # A header: after -H, or on a line of its own as -i and -v print it. Its value may be in several quoted pieces.
    rf"""(?:(?:-H|--header)[ =]{{0,9}}{_QUOTE}|^[<>] |^|\[){_SECRET_NAME}: ?(?:(?:Bearer|Basic) +)?"""
    r"""((?:[^\n"'\\^\] ]|["']{1,2}(?=[\w$])|[ ]+(?![-\s\\^]|https?:))++)""",
    r"""(?<!\S)(?-i:-[sSiNvLkf]*[uUb]|--user|--proxy-user|--cookie|--oauth2-bearer)[ =]{0,9}"""
    r"""(?:\$?'([^'\n]+)|\^?"([^"^\n]+)|([^\s"'\\]+))""",
    rf"(?<![\w?&-]){_SECRET_NAME}={_QUOTE}({_VALUE})",  # export OPENAI_API_KEY=...
    r"""(?:\\"|')(?:api[-_]?key|authorization)\\?["']\s?:\s?\\?["']([^"'\\\n]+)""",  # a body in double quotes
    r"Server auth using \w+ with user '([^'\n]+)",
)
_KEY_SHAPE = re.compile(
    r"(?:(?<![\w-])|(?<=\\n))(?:(?:sk-|gsk_|xai-|nvapi-|pplx-|ya29\.)(?=[\w-]{0,200}[\d*])[\w*-]{16,}"
    r"|AIza[\w-]{35}|hf_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|(?<=Bearer )(?=[\w.-]{0,200}\d)[\w.+/=-]{16,})"
)


def without_keys(text: str, beside: str = "") -> str:
    """A key that is found in `text` or in `beside` is also removed wherever else `text` repeats it."""
    found: set[str] = set()
    _removed_in_place(beside, found)
    text = _removed_in_place(text, found)
    keys = {key for value in found for key in re.split(r"""[\s:;='"]""", value)}
    for key in sorted(filter(_is_worth_a_search, keys), key=len, reverse=True)[:100]:
        text = text.replace(key, REMOVED)
    return _KEY_SHAPE.sub(REMOVED, text)


def error_without_keys(message: str, beside: str = "") -> str:
    return without_keys(_removed([*_IN_ERROR, *_IN_URL], message, set()), beside)


def _is_worth_a_search(key: str) -> bool:
    is_word = re.fullmatch(r"[A-Za-z][a-z.-]{,14}|\$.*|[A-Z_]+|\d{,15}", key)
    return len(key) >= _SHORTEST_TO_SEARCH and not is_word


def _removed_in_place(text: str, found: set[str]) -> str:
    """Prompts and answers are passed over, since they may well talk about curl and headers."""
    pieces, position = [], 0
    for field in _JSON_FIELD.finditer(text):
        name, value = field.groups()
        if _SECRET_FIELD.fullmatch(name) and value:
            found.add(value)
            value = REMOVED
        elif name in ("message", "error", "detail"):
            value = _removed([*_IN_ERROR, *_IN_URL], value, found)
        elif name.endswith(("url", "api_base", "endpoint")):
            value = _removed(_IN_URL, value, found)
        pieces += [_outside_json(text[position : field.start()], found), text[field.start() : field.start(2)], value]
        position = field.end(2)
    return "".join([*pieces, _outside_json(text[position:], found)])


def _outside_json(text: str, found: set[str]) -> str:
    return text if _ONLY_JSON.fullmatch(text) else _removed([*_IN_URL, *_IN_COMMAND, *_IN_ERROR], text, found)


def _removed(patterns: list[re.Pattern[str]], text: str, found: set[str]) -> str:
    def removed(match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        found.add(match.string[start:end])
        quotes = re.sub("[^'\"]", "", match.string[start:end])  # kept, so that the command still parses
        return match.string[match.start() : start] + REMOVED + quotes + match.string[end : match.end()]

    for pattern in patterns:
        text = pattern.sub(removed, text)
    return text
