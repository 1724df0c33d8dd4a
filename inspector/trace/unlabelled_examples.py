"""Where the answer to a few-shot prompt ends, if no new label marks the place, as after "hot -> cold"."""

import re

_OPEN_EXAMPLE = re.compile(r"\S(?:(?P<arrow> ?(?:->|=>|→))|(?P<other>\t| [=|-])) ?\Z")
_CUE = re.compile(r"\n(?P<label>[^\W\d_][\w ]{0,30}[:：]) ?\Z")
_FEWEST_EXAMPLES = 2
_MAY_RECUR = ("thought:", "action:")


def invented_example(answer: str, prompt: str) -> int | None:
    """`prompt` is raw text. None if the answer stays within the last example."""
    return _after_one_line(answer, prompt) or _at_repeated_cue(answer, prompt)


def _after_one_line(answer: str, prompt: str) -> int | None:
    lines = [line for line in prompt.rsplit("\n", 4 * _FEWEST_EXAMPLES) if line.strip()]
    if len(lines) <= _FEWEST_EXAMPLES or prompt.endswith("\n") or not (cue := _OPEN_EXAMPLE.search(lines[-1])):
        return None
    separator = cue["arrow"] or cue["other"]
    if not all(separator in line.strip() for line in lines[-1 - _FEWEST_EXAMPLES : -1]):
        return None
    own, _, rest = answer.partition("\n")
    # Code and lists have "=" and "-" too, and go on in other ways, so those need one more example as proof.
    goes_on = rest.strip() if cue["arrow"] else separator in rest.lstrip().partition("\n")[0]
    return len(own) if own.strip() and goes_on else None


def _at_repeated_cue(answer: str, prompt: str) -> int | None:
    """The model skipped the next question, and began its answer."""
    cue = _CUE.search(prompt[-40:])
    if not cue or cue["label"].lower() in _MAY_RECUR or prompt.count(line := "\n" + cue["label"]) < 2:
        return None
    own, found, _ = answer.partition(line)
    return len(own) if found and own.strip() else None
