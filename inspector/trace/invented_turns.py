"""Lines in an answer that were someone else's to write: the next speaker's, the next example's or a tool's."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from inspector.trace.structures import code_fences

_LABELLED = r" *(?P<whole>(?:#{1,4} |\*\*)?(?P<name>[^\W\d_]\w{0,19}+(?: \w{1,12}+){0,2}+)[:：])"
_LABEL = re.compile("^" + _LABELLED, re.MULTILINE)
_LATER_LABEL = re.compile("\n" + _LABELLED)  # a pattern that starts with a literal is searched far faster
_ASKERS = {"user", "human"}
_ANSWERERS = {"assistant", "ai", "bot", "response"}
_QUESTIONS = {"q", "question", "instruction", "input"}
_ACTIONS = {"action", "action input"}
_AGENT_LINES = {"thought", "final answer", *_ACTIONS}
_SUSPECT_ANYWHERE = {"observation", "instruction", "b", *_ASKERS}
_ASKS_FOR_SCRIPT = re.compile(
    r"dialog|conversation|transcript|screenplay|role.?play|interview|\b(?:script|chat log|(?:sample|example) chat)\b",
    re.IGNORECASE,
)


class InventedTurn(NamedTuple):
    kind: Literal["speaker", "example", "observation"]
    start: int
    """Where `stop` matches in the answer."""
    label: str
    stop: str
    """The stop sequence that ends the answer before it."""


def invented_turn(answer: str, prompt: str, is_chat: bool) -> InventedTurn | None:
    """`prompt` is the raw prompt, or in a chat the last message."""
    if not _LATER_LABEL.search(answer):
        return None
    given = list(_LABEL.finditer(prompt))
    cue = _name(given[-1]) if given and not prompt[given[-1].end() :].strip(" *\n") else None
    supplied = _supplied_labels([_name(it) for it in given], cue, is_chat)
    is_script = bool(_ASKS_FOR_SCRIPT.search(prompt)) and (is_chat or cue is None)
    fences = code_fences(answer)
    first_text = len(answer) - len(answer.lstrip())
    has_acted, previous = cue in _ACTIONS, None
    for line in _LABEL.finditer(answer):
        while fences and fences[0].end is not None and fences[0].end <= line.start():
            del fences[0]
        if fences and fences[0].start <= line.start():
            continue
        name, label = _name(line), line["whole"]
        if line.start() > first_text:
            start, stop = line.start() - 1, "\n" + line[0]
            if name == "observation" and has_acted:
                return InventedTurn("observation", start, label, stop)
            if name in supplied and not is_script:
                return InventedTurn("speaker" if name in _ASKERS else "example", start, label, stop)
            if (
                not is_script
                and _is_next_speaker(line, previous, answer)
                and not _is_list_entry(line, previous, answer)
            ):
                return InventedTurn("speaker", start, label, stop)
            # A base model can take the "A:" of a question for the first of several choices, and list the others.
            if cue == "a" and name == "b" and supplied and "b" not in map(_name, given) and not is_chat:
                end = answer.index("\n")
                is_one_line = end > first_text and not answer[end : line.start()].strip()
                return InventedTurn("example", *((end, label, "\n") if is_one_line else (start, label, stop)))
        is_script = is_script or name in _ASKERS  # this line was in order, so the answer is itself a script
        has_acted, previous = has_acted or name in _ACTIONS, line
    return None


def may_be_invented(answer: str, request: bytes | memoryview) -> bool:
    """A quick test that needs the request only as JSON text. It is true wherever `invented_turn` finds something."""
    if not (names := {name.lower() for _, name in _LATER_LABEL.findall(answer)}):
        return False
    written = bytes(request).lower()
    return any(name in _SUSPECT_ANYWHERE or not name.isascii() or _is_label_in(written, name) for name in names)


def _is_label_in(written: bytes, name: str) -> bool:
    return any(name.encode() + colon in written for colon in (b":", "：".encode(), b"\\uff1a"))


def has_speakers(prompt: str) -> bool:
    """Whether the text is a chat written out with labels."""
    names = set(map(_name, _LABEL.finditer(prompt)))
    return bool(names & _ASKERS and names & _ANSWERERS)


def _name(label: re.Match[str]) -> str:
    return label["name"].lower()


def _supplied_labels(names: list[str], cue: str | None, is_chat: bool) -> set[str]:
    """The labels whose lines the caller writes. In "Q, Reason, A, Q, Reason" that is Q: A is still to come."""
    counts = Counter(names)
    opener = next((name for name in names if counts[name] > 1), None)
    last_example = names[len(names) - 1 - names[::-1].index(opener) :] if opener else names
    if cue:
        return set(last_example) - {cue, "observation"} - _AGENT_LINES
    # With no cue to fill in, a chat may well have been asked for more of the same.
    return set() if is_chat else set(last_example) & (_ASKERS | _QUESTIONS)


def _is_next_speaker(line: re.Match[str], previous: re.Match[str] | None, answer: str) -> bool:
    if _name(line) not in _ASKERS and line["whole"] != "### Instruction:":
        return False
    before = answer[: line.start()].rstrip()
    follows_field = previous and _name(previous) not in _ANSWERERS and "\n" not in before[previous.start() :]
    return not follows_field and not before.endswith(":")  # as in "Host: db", "User: root"


def _is_list_entry(line: re.Match[str], previous: re.Match[str] | None, answer: str) -> bool:
    """As "User:" is among roles or settings: other labels stand beside it, and no answerer's follows."""
    following = _LABEL.search(answer, line.end())
    if following and _name(following) in _ANSWERERS:
        return False
    return any(it and _name(it) not in _ASKERS | _ANSWERERS | _QUESTIONS for it in (previous, following))
