"""Which tokens end the model's turn, and which come inside it, read from what its chat template writes."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.tokenizing.turn_probes import ANSWER, FIRST_PART, NEXT, QUESTION, THOUGHT, Probes, Turn, render_probes
from inspector.trace.model_info import WELL_KNOWN_STOPS

if TYPE_CHECKING:  # a server's template needs no transformers
    from inspector.tokenizing.vocabulary import Vocabulary

_TAG = re.compile(r"<[^<>\s]{2,60}>|\[/?[A-Z_]{2,30}\]")
_SAMPLE_THOUGHT = "That is simple."


class _Family(NamedTuple):
    sign: str
    """Text that its templates write."""
    inside: str
    reply_end: str | None = None


# What these families' models write, which their templates do not always show.
_FAMILIES = (
    _Family("<|channel|>", "<|end|>", "<|return|>"),  # gpt-oss
    _Family("<|content|>", "<|end|>", "<|flush|>"),  # Solar Open
    _Family("<|end_message|>", "<|end_message|>", "<|content_model_end_sampling|>"),  # Inkling
    _Family("<|turn>", "<channel|>"),  # Gemma 4
    _Family("<think>", "</think>"),
)


@dataclass(frozen=True)
class Markers:
    """Tells the tokens in a template's output from its plain text."""

    added: Collection[str]
    """The special and added tokens."""
    is_token: Callable[[str], bool]
    eos: str | None = None
    bos: str | None = None


@dataclass(frozen=True)
class TurnEnd:
    token: str
    alternatives: tuple[str, ...] = ()
    """Tokens beside it, once the answer is over, on which it is as good to stop."""


@dataclass(frozen=True)
class TurnEnds:
    reply: TurnEnd | None = None
    calls: tuple[TurnEnd, ...] = ()
    """Where a tool call ends otherwise than a reply."""
    inside: frozenset[str] = frozenset()
    """Tokens that can come before the answer is over."""
    doubtful: tuple[str, ...] = ()
    """Tokens after a reply that may end the turn, or may only close one part of it."""
    is_settled: bool = True
    """False if the template leaves open where a reply ends."""
    plain_text: str = ""
    """What separates a reply from the next question, if no token does."""
    before_answer: str = ""
    after_answer: str = ""
    """What the model writes between its prompt and its answer, and between its answer and the turn end."""

    @property
    def all(self) -> tuple[TurnEnd, ...]:
        return (self.reply, *self.calls) if self.reply else ()

    @property
    def spellings(self) -> list[str]:
        """The first ends a reply."""
        return [end.token for end in self.all]


def find_turn_ends(probes: Probes, markers: Markers) -> TurnEnds:
    return _Reader(probes, markers).turn_ends()


def turn_end_ids(vocabulary: "Vocabulary") -> tuple[int, ...]:
    """The token that ends a reply, then any others that end a tool call. Empty if the template establishes none."""
    tokenizer, title = vocabulary.tokenizer, f"The chat template of {vocabulary.name}"
    if not tokenizer.chat_template:
        return ()
    try:
        probes = render_probes(
            lambda chats, options: ChatTemplate.of(tokenizer, options, title).render_many(chats), TemplateRefusedError
        )
    except TemplateRefusedError:
        return ()
    added: dict[str, int] = tokenizer.get_added_vocab()

    def id_of(spelling: str) -> int | None:
        return added[spelling] if spelling in added else vocabulary.id_of(spelling)

    spellings = {*added, *filter(None, tokenizer.convert_ids_to_tokens(list(vocabulary.special_ids)))}
    markers = Markers(spellings, lambda it: id_of(it) is not None, tokenizer.eos_token, tokenizer.bos_token)
    return tuple(n for n in map(id_of, find_turn_ends(probes, markers).spellings) if n is not None)


class _Reader:
    def __init__(self, probes: Probes, markers: Markers) -> None:
        self._probes, self._markers = probes, markers
        turns = (probes.reply, *probes.calls)
        self._turn_texts = [text for turn in turns for text in (turn.last, *turn.in_parts) if ANSWER in text]
        written = "\n".join([probes.prompt, *self._turn_texts, *(turn.earlier for turn in turns)])
        self._known_ends = {*WELL_KNOWN_STOPS, *filter(None, [markers.eos])}
        self._pattern = _token_pattern(written, markers, self._known_ends)
        self._families = [
            family
            for family in _FAMILIES
            if family.sign in written and all(map(markers.is_token, filter(None, (family.inside, family.reply_end))))
        ]
        self._cue = _between(probes.prompt, QUESTION)
        self._openers = set(self._leading(probes.reply.last.partition(QUESTION)[0])) - self._known_ends
        self._after_reasoning = {
            it for text in self._turn_texts for it in self._tokens(_between(text, THOUGHT, ANSWER))
        }
        self._inside = self._after_reasoning | {family.inside for family in self._families}

    def turn_ends(self) -> TurnEnds:
        turn = self._probes.reply
        if ANSWER not in turn.last:
            return TurnEnds(is_settled=False)
        closers = self._closers(turn)
        reply, doubtful, is_settled = self._reply_end(closers)
        if reply is None:
            plain_text = "" if closers else _between(turn.earlier, ANSWER, NEXT) or _between(turn.last, ANSWER)
            inside = frozenset(self._inside - set(closers))
            return TurnEnds(inside=inside, doubtful=tuple(closers), is_settled=not closers, plain_text=plain_text)
        reply_ends = {reply.token, *reply.alternatives}
        inside = frozenset(self._inside | (self._before_last_part(closers) - {reply.token} - self._known_ends))
        calls = filter(None, (self._call_end(call, reply_ends - inside, inside) for call in self._probes.calls))
        return TurnEnds(
            TurnEnd(reply.token, tuple(it for it in reply.alternatives if it not in inside)),
            tuple({end.token: end for end in calls}.values()),
            inside,
            tuple(it for it in doubtful if it not in inside),
            is_settled or inside.issuperset(doubtful),
            before_answer=self._before_answer(),
            after_answer=self._after_answer(reply.token),
        )

    def _reply_end(self, closers: list[str]) -> tuple[TurnEnd | None, list[str], bool]:
        """The end, the tokens before it that are in doubt, and whether the template settles between them."""
        turn = self._probes.reply
        usable = [it for it in closers if it not in self._inside]
        last_only = self._last_only(turn, closers)
        if not usable:
            named = [family.reply_end for family in self._families if family.reply_end]
            following = [] if closers else self._next_role(turn, closers)
            found = last_only + named + following
            return TurnEnd(found[0]) if found else None, [], True
        # A token that does not close the reasoning is no mere end of a part. Without reasoning, only its name tells.
        shows_reasoning = any(THOUGHT in text for text in turn.in_parts[:1])
        unproven = [] if shows_reasoning else [it for it in usable if it not in self._known_ends]
        if last_only and usable[-1] in unproven:
            return TurnEnd(last_only[0], tuple(usable)), unproven, False
        *before, token = usable
        # A tag such as </answer> may close the reply, and the model stop on the next role's marker as GLM does.
        is_inner_tag = token.startswith("</") and token not in self._known_ends and f"<{token[2:]}" not in self._cue
        following = [it for it in self._next_role(turn, closers) if it not in self._cue] if is_inner_tag else []
        return TurnEnd(token, (*before, *following)), [it for it in before if it in unproven], True

    def _call_end(self, turn: Turn, reply_ends: set[str], inside: frozenset[str]) -> TurnEnd | None:
        if ANSWER not in turn.last + turn.earlier:
            return None
        closers = self._closers(turn)
        following = self._next_role(turn, closers)
        usable = [it for it in closers if it not in inside]
        if reply_ends.intersection(usable + self._last_only(turn, closers)):
            return None
        if reply_ends.intersection(following) and not self._known_ends.intersection(usable):
            return None
        found = usable or [it for it in self._last_only(turn, closers) + following if it not in inside][:1]
        return TurnEnd(found[-1], tuple(found[:-1])) if found else None

    def _closers(self, turn: Turn) -> list[str]:
        """The tokens that close the turn wherever it stands; if there are none, those that close it as the last."""
        last, earlier = self._tail(turn), self._tokens(_between(turn.earlier, ANSWER, NEXT))
        shared = [ours for ours, _ in takewhile(lambda pair: pair[0] == pair[1], zip(last, earlier, strict=False))]
        # Some templates cue another reply unasked, and a cue closes nothing.
        is_cue = _between(turn.last, ANSWER) == self._cue and self._cue in _between(turn.last, QUESTION, ANSWER)
        return shared or ([] if is_cue and earlier else last[:1])

    def _tail(self, turn: Turn) -> list[str]:
        """The tokens after it as the last turn, up to any that opens another."""
        tokens = self._tokens(_between(turn.last, ANSWER))
        if tokens and self._opens_any_turn(tokens[0]):
            return []
        return tokens[:1] + list(takewhile(lambda it: it not in self._openers, tokens[1:]))

    def _last_only(self, turn: Turn, closers: list[str]) -> list[str]:
        """What closes the whole chat after the turn, as Phi-3's EOS does."""
        rest = self._tail(turn)[len(closers) :]
        return [it for it in rest if it not in self._inside and (it in self._known_ends or it not in self._cue)]

    def _next_role(self, turn: Turn, closers: list[str]) -> list[str]:
        """The token straight after the closers when another turn follows, if there is one."""
        text = _between(turn.earlier, ANSWER, NEXT)
        for closer in closers:
            text = text.partition(closer)[2]
        if not closers and turn is not self._probes.reply:
            text = text.removeprefix(_between(turn.last, ANSWER).rstrip())  # the rest of the call's own text
        return [it for it in self._leading(text)[:1] if it not in self._inside and not self._opens_any_turn(it)]

    def _opens_any_turn(self, token: str) -> bool:
        """Like <|im_start|>, and unlike a marker of the user's turn alone."""
        if token == self._markers.bos:
            return token != self._markers.eos
        return token in self._openers and token in self._cue

    def _before_last_part(self, closers: list[str]) -> set[str]:
        """Tokens that the model writes ahead of its answer or its last call.

        This proves less than closing the reasoning does, since a template may write two parts as two turns.
        """
        found, in_prompt = set(), Counter(self._tokens(self._cue))
        for text in self._turn_texts:
            found.update(self._tokens(_between(text, FIRST_PART, ANSWER)))
            if self._probes.has_cue:
                found.update(Counter(self._tokens(_between(text, QUESTION, ANSWER))) - in_prompt)
        return found - (set(in_prompt) - set(closers))

    def _before_answer(self) -> str:
        turn = self._probes.reply
        for text in (turn.last, turn.in_parts[0]):
            if (written := _between(text, QUESTION, ANSWER)) and written.startswith(self._cue):
                return written.removeprefix(self._cue).replace(THOUGHT, _SAMPLE_THOUGHT)
        return f"{_SAMPLE_THOUGHT}\n</think>\n\n" if self._cue.rstrip().endswith("<think>") else ""

    def _after_answer(self, end: str) -> str:
        turn = self._probes.reply
        tails = (_between(turn.last, ANSWER), _between(turn.earlier, ANSWER, NEXT))
        return next((tail.partition(end)[0] for tail in tails if end in tail), "")

    def _tokens(self, text: str) -> list[str]:
        return self._pattern.findall(text)

    def _leading(self, text: str) -> list[str]:
        """The tokens before the first plain text."""
        between = self._pattern.split(text)
        return self._tokens(text)[: len(list(takewhile(lambda it: not it.strip(), between)))]


def _token_pattern(written: str, markers: Markers, known_ends: set[str]) -> re.Pattern[str]:
    # Added tokens may also be words or runs of spaces, which mark nothing.
    added = {it for it in markers.added if it in written and it.strip() and not it.strip().isalnum()}
    others = {*_TAG.findall(written), *(it for it in known_ends if it in written)}
    spellings = sorted(added | set(filter(markers.is_token, others)), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, spellings)) or "(?!)")


def _between(text: str, start: str, end: str | None = None) -> str:
    """From the last `start` to the next `end`, or to the end of the text. Empty if either is missing."""
    _, found, rest = text.rpartition(start)
    if not found or (end is not None and end not in rest):
        return ""
    return rest if end is None else rest.partition(end)[0]
