"""A shell command that makes a result again, and what it has to leave out."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from inspector.calls.key_removal import REMOVED, without_keys
from inspector.common.wording import inert

LONGEST_ARGUMENT = 2_000

Options = dict[str, Any]
"""By flag. True is a bare flag, a list repeats it, and None or False leaves it out."""


@dataclass
class Script:
    lines: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    def add(self, command: str, arguments: Sequence[str], options: Mapping[str, Any]) -> None:
        given = [self._word(argument, "TEXT") for argument in arguments]
        flags = []
        for flag, value in options.items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if item is True:
                    flags.append(flag)
                elif item is not None and item is not False:
                    flags += [flag, self._word(str(item), flag.lstrip("-").upper())]
        words = [*flags, "--", *given] if any(it.startswith("-") for it in arguments) else [*given, *flags]
        self.lines.append(" ".join(["stop-inspector", command, *words]))

    def say(self, caveat: str) -> None:
        if caveat not in self.caveats:
            self.caveats.append(caveat)

    def _word(self, text: str, placeholder: str) -> str:
        if len(text) > LONGEST_ARGUMENT or re.search("[\0\ud800-\udfff]", text):
            self.say(f"{placeholder} stands for text that does not fit a command line. The result's JSON holds it.")
            return placeholder
        if (shown := without_keys(text)) != text:
            self.say(f"{REMOVED} stands for what looked like a key.")
        return shell_word(shown)


def shell_word(text: str) -> str:
    """Newlines and control characters would not survive a paste, so they are spelled out as bash and zsh read them."""
    if inert(text) == text and not {"\n", "\t"} & set(text):
        return shlex.quote(text)
    named = {"\n": r"\n", "\t": r"\t", "\\": r"\\", "'": r"\'", "!": r"\x21"}
    spelled = (
        named.get(it) or (it if inert(it) == it else "".join(rf"\x{byte:02x}" for byte in it.encode())) for it in text
    )
    return f"$'{''.join(spelled)}'"


def field_options(request: Any, skip: Sequence[str] = (), flags: Mapping[str, str] | None = None) -> Options:
    """An option for each field of a dataclass that is not at its default. `flags` renames some."""
    options: Options = {}
    for it in fields(request):
        value = getattr(request, it.name)
        if it.name in skip or value == (it.default if it.default_factory is MISSING else it.default_factory()):
            continue
        flag = (flags or {}).get(it.name, it.name.replace("_", "-"))
        if value is False:
            options[f"--no-{flag}"] = True
        else:
            options[f"--{flag}"] = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
    return options
