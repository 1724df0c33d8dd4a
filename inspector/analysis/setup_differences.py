"""What differs between related models before any weight is used: stop tokens, the rendered prompt and its tokens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any, Literal, NamedTuple

from inspector.common.wording import count, listed, quote, tail
from inspector.trace.batch import Batch
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace

Aspect = Literal["vocabulary", "stop tokens", "template", "prompt tokens"]

_SHOWN_TOKENS, _SHOWN_CHARACTERS, _LEAD_IN = 8, 80, 20


class Difference(NamedTuple):
    aspect: Aspect
    sentence: str
    original: str
    other: str
    """What each model has, as text to show."""


@dataclass(frozen=True)
class SetupDifferences:
    original: str
    other: str
    differences: tuple[Difference, ...]
    prompts: int
    """How many prompts both were given. With none, only their stop tokens could be compared."""

    @property
    def summary(self) -> str:
        if self.differences:
            aspects = listed(dict.fromkeys(it.aspect for it in self.differences))
            return f"{self.other} differs from {self.original} in its {aspects}."
        if not self.prompts:
            return f"{self.other} has the same stop tokens as {self.original}. They have no prompt in common."
        return f"{self.other} has the same stop tokens, rendered prompt and prompt tokens as {self.original}."

    def document(self) -> dict[str, Any]:
        names = {"original": self.original, "other": self.other, "summary": self.summary, "prompts": self.prompts}
        return names | {"differences": [it._asdict() for it in self.differences]}


class _Side:
    """One model, as far as its traces show it."""

    def __init__(self, batch: Batch, name: str) -> None:
        self.name, self.traces = name, list(batch.traces.values())
        self.model = self.traces[0].model
        self.is_gguf = self.model.name.lower().endswith(".gguf")
        self.prompts = {_written(trace): trace.prompt for trace in self.traces}
        parts = (part for trace in self.traces for part in (trace.candidates, trace.prompt.tokens[1:]))
        self.tokens = {token.token_id: token for part in parts for token in part}
        self.stops = [self.tokens[n] for n in self.model.stop_ids("default") if n in self.tokens]


def setup_differences(batches: Sequence[Batch]) -> list[SetupDifferences]:
    """Each model against the first that shares its vocabulary. A GGUF file with no such match takes any checkpoint."""
    named = zip(batches, _names(batches), strict=True)
    sides = sorted((_Side(batch, name) for batch, name in named if _shows_setup(batch)), key=lambda it: it.is_gguf)
    found = []
    for place, side in enumerate(sides):
        earlier = [it for it in sides[:place] if it.model.choice != side.model.choice]
        if original := next((it for it in earlier if _share_vocabulary(it, side)), None):
            found.append(_compared(original, side))
        elif side.is_gguf and earlier and not earlier[0].is_gguf and len(sides) == 2:
            found.append(_with_other_vocabulary(earlier[0], side))
    return found


def _names(batches: Sequence[Batch]) -> list[str]:
    """Without their folders, if that still tells them apart."""
    requests = [batch.request for batch in batches]
    short = [it.settings.model.label if it.label == it.settings.model.typed else it.label for it in requests]
    return short if len(set(short)) == len(short) else [it.label for it in requests]


def _shows_setup(batch: Batch) -> bool:
    """Many servers give neither the prompt's ids nor their stop tokens."""
    first = next(iter(batch.traces.values()), None)
    if first is None or not first.model.vocab_size:
        return False
    return min(first.prompt.ids, default=-1) >= 0 and min(first.model.stop_ids("default"), default=0) >= 0


def _share_vocabulary(one: _Side, other: _Side) -> bool:
    """A trace holds only the tokens that it met. Those that both met must agree, and the sizes must be close."""
    sizes = sorted(side.model.id_limit for side in (one, other))
    if sizes[0] < 0.99 * sizes[1]:  # added tokens and padding change a size a little
        return False
    ordinary = [
        {it.bytes: n for n, it in side.tokens.items() if not (it.special or it.fallback)} for side in (one, other)
    ]
    if common := ordinary[0].keys() & ordinary[1].keys():
        return all(ordinary[0][spelling] == ordinary[1][spelling] for spelling in common)
    return sizes[0] == sizes[1] and any(other.tokens.get(n) == token for n, token in one.tokens.items())


def _compared(original: _Side, other: _Side) -> SetupDifferences:
    pairs = [
        (prompt, other.prompts[written]) for written, prompt in original.prompts.items() if written in other.prompts
    ]
    found = [*_stop_differences(original, other)]
    for find in (_template_difference, _bos_difference, _split_difference):
        found += _first_of(find, original, other, pairs)
    return SetupDifferences(original.name, other.name, tuple(found), len(pairs))


def _with_other_vocabulary(original: _Side, other: _Side) -> SetupDifferences:
    sentence = f"Their ids stand for different tokens, so {other.name} was not converted from {original.name} as it is."
    sizes = (count(side.model.id_limit, "token") for side in (original, other))
    return SetupDifferences(original.name, other.name, (Difference("vocabulary", sentence, *sizes),), 0)


def _stop_differences(original: _Side, other: _Side) -> Iterator[Difference]:
    eos = [[side.tokens[n] for n in side.model.stop_ids("tokenizer") if n in side.tokens] for side in (original, other)]
    if original.model.stop_ids("tokenizer") != other.model.stop_ids("tokenizer") and all(eos):
        sentence = f"The EOS of {other.name} is {_named(eos[1])}, not {_named(eos[0])}."
        yield Difference("stop tokens", sentence, *map(_named, eos))
    for side, without in ((original, other), (other, original)):
        if only := [it for it in side.stops if it.token_id not in without.model.stop_ids("default")]:
            ended = sum(_ended_on(trace, only) for trace in side.traces)
            effect = f"That ended {count(ended, 'output')}." if ended else "No output here ended that way."
            sentence = f"Only {side.name} stops on {_named(only)}. {effect}"
            yield Difference("stop tokens", sentence, _named(original.stops), _named(other.stops))


def _ended_on(trace: Trace, tokens: list[Token]) -> bool:
    ending = trace.ending
    ids = {token.token_id for token in tokens}
    return ending.reason is Reason.STOP_TOKEN and trace.steps[ending.tokens - 1].token_id in ids


def _first_of(
    find: Callable[[_Side, _Side, Prompt, Prompt], Difference | None],
    original: _Side,
    other: _Side,
    pairs: list[tuple[Prompt, Prompt]],
) -> list[Difference]:
    found = [difference for pair in pairs if (difference := find(original, other, *pair))]
    extent = f" This shows in {len(found):,} of {len(pairs):,} prompts." if len(pairs) > 1 else ""
    return [it._replace(sentence=it.sentence + extent) for it in found[:1]]


def _template_difference(original: _Side, other: _Side, before: Prompt, after: Prompt) -> Difference | None:
    texts = [_text(before, original), _text(after, other)]
    if texts[0] == texts[1]:
        return None
    if original.model.has_template != other.model.has_template:
        side, prompt = (other, after) if original.model.has_template else (original, before)
        sentence = f"{side.name} has no chat template, so it got {_format(side, prompt)}."
    elif bool(before.messages) != bool(after.messages):
        sentence = "One was given a chat, and the other raw text."
    elif before.messages:
        sentence = "Their chat templates write the same chat differently."
    else:
        return None  # no template ran, so it is the tokenizers that differ
    start = max(0, len(commonprefix(texts)) - _LEAD_IN)  # noqa: RUF071 (texts, not paths)
    excerpts = (quote(tail(text, len(text) - start + 1) if start else text, _SHOWN_CHARACTERS) for text in texts)
    return Difference("template", sentence, *excerpts)


def _format(side: _Side, prompt: Prompt) -> str:
    if not prompt.messages:
        return "the prompt as raw text" + (
            "; as a chat it would get llama.cpp's fallback, ChatML" if side.is_gguf else ""
        )
    is_fallback = side.is_gguf and "chat_template" not in prompt.template_args
    return "llama.cpp's fallback, ChatML" if is_fallback else "another template"


def _bos_difference(original: _Side, other: _Side, before: Prompt, after: Prompt) -> Difference | None:
    counts = _added_bos(before, original), _added_bos(after, other)
    if counts[0] == counts[1]:
        return None
    side, prompt = (original, before) if counts[0] > counts[1] else (other, after)
    sentence = f"{side.name} starts the prompt with an extra BOS, {_named(prompt.tokens[:1])}."
    return Difference("prompt tokens", sentence, _pieces(before.tokens), _pieces(after.tokens))


def _split_difference(original: _Side, other: _Side, before: Prompt, after: Prompt) -> Difference | None:
    if (before.messages or after.messages) and _text(before, original) != _text(after, other):
        return None  # other text has other tokens
    tokens = [before.tokens[_added_bos(before, original) :], after.tokens[_added_bos(after, other) :]]
    ids = [[token.token_id for token in it] for it in tokens]
    if ids[0] == ids[1]:
        return None
    same = len(commonprefix(ids))  # noqa: RUF071 (ids, not paths)
    sentence = (
        f"The same text is {count(len(ids[1]), 'token')} for {other.name} and {len(ids[0]):,} for {original.name}. "
        f"They first differ at token {same + 1:,}."
    )
    return Difference("prompt tokens", sentence, *(_pieces(it[same:]) for it in tokens))


def _added_bos(prompt: Prompt, side: _Side) -> int:
    """Where BOS is also the marker that opens a turn, as `<|im_start|>` can be, the last one is that marker."""
    ids, bos = prompt.ids, side.model.bos_id
    leading = next((place for place, token_id in enumerate(ids) if token_id != bos), len(ids))
    following = Prompt(tokens=prompt.tokens[leading : leading + 4]).text
    opens_turn = bool(leading and prompt.messages) and following.startswith(("system\n", "user\n"))
    return leading - opens_turn


def _text(prompt: Prompt, side: _Side) -> str:
    """Without BOS, and without SentencePiece's space, which shows only after one."""
    return Prompt(tokens=prompt.tokens[_added_bos(prompt, side) :]).text.removeprefix(" ")


def _written(trace: Trace) -> str:
    """The same for a text and for a chat of only that text."""
    prompt = trace.prompt
    return repr((prompt.messages or ({"role": "user", "content": prompt.raw},), prompt.template_args))


def _named(tokens: Sequence[Token]) -> str:
    return listed(f"{token.label} (id {token.token_id})" for token in tokens)


def _pieces(tokens: Sequence[Token]) -> str:
    shown = " ".join(f"{token.label} ({token.token_id})" for token in tokens[:_SHOWN_TOKENS])
    return shown + " …" if len(tokens) > _SHOWN_TOKENS else shown or "nothing more"
