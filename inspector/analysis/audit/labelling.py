"""Rendering, encoding and masking rows as a trainer does."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from copy import copy
from functools import cache
from itertools import chain
from typing import Any

from inspector.analysis.audit.chat_layout import LayoutReader
from inspector.analysis.audit.label_reader import LabelReader
from inspector.analysis.audit.labelled_example import IGNORE_INDEX, Example, judged
from inspector.analysis.audit.row_formats import SHAPES, Row, Shape, pair_shape
from inspector.analysis.audit.trainer_presets import PRESET_OPTIONS, Recipe
from inspector.analysis.audit.trainers.preset import Preset
from inspector.common.errors import InspectorError, check_text
from inspector.common.wording import quote
from inspector.tokenizing.chat_template import ChatTemplate, Options, TemplateLimitError
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.lookalikes import STOP_LOOKALIKE
from inspector.trace.request import Message
from inspector.trace.settings import LONGEST_PROMPT
from inspector.trace.stream import shared_length

_Encoded = list[list[int]]
_Content = str | list[Message]
_GENERATION_TAG = re.compile(r"\{%-?\s*generation\s*-?%\}")
_TOKENISED = Row("", "", {})


class Labeller(Preset):
    """The steps that TRL and a plain collator share: the tokenizer's template, then the recipe's switches."""

    options: Collection[str] = PRESET_OPTIONS["collator"]
    keeps_nulls = False

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, shape: Shape) -> None:
        super().__init__(vocabulary, recipe, shape)
        self._tokenizer = tokenizer = vocabulary.tokenizer
        self._eos, self._bos = recipe.eos_token or tokenizer.eos_token, tokenizer.bos_token
        self._eos_id = vocabulary.id_of(recipe.eos_token) if recipe.eos_token else tokenizer.eos_token_id
        if recipe.eos_token and self._eos_id is None:
            raise InspectorError(f"{quote(recipe.eos_token)} is not in the vocabulary of {vocabulary.name}.")
        turn_ends, eos_ids = set(turn_end_ids(vocabulary)), set() if self._eos_id is None else {self._eos_id}
        self._text_stops = turn_ends | eos_ids  # text may be a chat that is already rendered
        self._chat_stops = self._text_stops if recipe.eos_token else turn_ends or eos_ids
        pad_id = self._eos_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self._pad_id = pad_id if recipe.mask_pad_id else None
        plain, full = vocabulary.encode("a"), vocabulary.encode("a", add_special_tokens=True)
        # How many special tokens the tokenizer appends. Its own truncation keeps them.
        self._suffix_length = len(full) - full.index(plain[0]) - len(plain) if recipe.bare_tokenizer and plain else 0
        self._id_of = cache(vocabulary.id_of)
        self._template_options: dict[str, Any] = {"eos_token": recipe.eos_token} if recipe.eos_token else {}
        self._has_generation_tags = bool(_GENERATION_TAG.search(str(tokenizer.chat_template)))
        self._layouts = LayoutReader(self._render_chat, vocabulary, self._chat_stops)
        self._label_reader = LabelReader(vocabulary, self._eos_id) if "input_ids" in shape.columns else None

    @classmethod
    def recognise(cls, record: Any) -> Shape | None:
        if isinstance(record, dict) and "input_ids" in record:
            return Shape("pre-tokenised rows", {"input_ids": "input_ids"})
        return pair_shape(record) or super().recognise(record)

    @property
    def used_columns(self) -> Collection[str]:
        """Tokens stand for the text that they were made from."""
        if self._label_reader:
            return {"input_ids", *(column for parts in SHAPES.values() for column in parts.values())}
        return super().used_columns

    def start(self, records: list[dict[str, Any]], encoder: Executor) -> Iterator[Example | InspectorError]:
        if self._label_reader:
            return super().start(records, encoder)
        rows = list(map(self._row, records))
        examples = self._start([row for row in rows if isinstance(row, Row)], encoder)
        return (next(examples) if isinstance(row, Row) else row for row in rows)

    def label(self, record: dict[str, Any]) -> Example:
        """A pre-tokenised row. Others are labelled in batches."""
        assert self._label_reader
        ids = _numbers(record, "input_ids", 0, self.vocabulary.size)
        labels = ids
        if record.get("labels") is not None and not self.recipe.bare_tokenizer:  # the plain collator makes its own
            labels = _numbers(record, "labels", IGNORE_INDEX, self.vocabulary.size, len(ids))
        elif not self.recipe.bare_tokenizer:
            for name in ("assistant_masks", "completion_mask"):
                if name in record and (name == "assistant_masks" or self._masks_completion(record)):
                    mask = _numbers(record, name, 0, 2, len(ids))
                    labels = [label if bit else IGNORE_INDEX for label, bit in zip(labels, mask, strict=True)]
        ends = self._label_reader.turn_ends(ids, labels)
        example = judged(ids, labels, ends, len(ids))
        example.pad_id = self._pad_id
        self._cut(example, 0)
        example.judge(ends)
        self._finish(example, _TOKENISED)
        return example

    def _row(self, record: dict[str, Any]) -> Row | InspectorError:
        try:
            return _TOKENISED if self._label_reader else self.shape.read(record, self.keeps_nulls)
        except InspectorError as error:
            return error

    def _masks_completion(self, record: dict[str, Any]) -> bool:
        return self.recipe.mask_prompt

    def _refused(self, error: InspectorError, row: Row) -> InspectorError:
        """What it means to this trainer that a row cannot be rendered."""
        return error

    def _finish(self, example: Example, row: Row) -> None:
        """A trainer's own last steps."""

    def _use_template(self, source: str) -> None:
        self._template_options["chat_template"] = source
        self._has_generation_tags = bool(_GENERATION_TAG.search(source))
        # It may end turns with another token, as TRL's for OLMo 3 does. The shared tokenizer is left as it is.
        view = copy(self.vocabulary)
        view.tokenizer = copy(self._tokenizer)
        view.tokenizer.chat_template = source
        self._chat_stops = self._chat_stops | set(turn_end_ids(view))
        self._layouts = LayoutReader(self._render_chat, self.vocabulary, self._chat_stops)

    def _start(self, rows: list[Row], encoder: Executor) -> Iterator[Example | InspectorError]:
        """Render the rows now, and have them encoded in the background until their examples are asked for."""
        try:
            texts = self._render(rows)
            prompted = [row for row in rows if row.prompt and self.recipe.mask_prompt]
            prompts = self._texts([(row.prompt, row.template_args) for row in prompted], add_generation_prompt=True)
        except TemplateLimitError:  # bisecting would wait out the bound again for every row
            raise
        except InspectorError as error:
            if len(rows) == 1:
                return iter([self._refused(error, rows[0])])
            # Bisect, to find the rows at fault and keep the rest.
            return chain(self._start(rows[: len(rows) // 2], encoder), self._start(rows[len(rows) // 2 :], encoder))
        encoding = encoder.submit(lambda: (self._encode(rows, texts), self._encode(prompted, prompts)))
        return self._examples(rows, texts, encoding)

    def _examples(
        self, rows: list[Row], texts: list[str], encoding: Future[tuple[_Encoded, _Encoded]]
    ) -> Iterator[Example | InspectorError]:
        encoded, prompts = map(iter, encoding.result())
        for row, text, ids in zip(rows, texts, encoded, strict=True):
            learned_from = shared_length(next(prompts), ids) if row.prompt and self.recipe.mask_prompt else 0
            try:
                yield self._example(row, text, ids, learned_from)
            except TemplateLimitError:
                raise
            except InspectorError as error:
                yield error

    def _render(self, rows: list[Row]) -> list[str]:
        texts = self._texts([(self._with_eos(row), row.template_args) for row in rows])
        for text in texts:
            check_text("It", text, LONGEST_PROMPT)
        return texts

    def _with_eos(self, row: Row) -> _Content:
        whole, appends = row.whole, self.recipe.append_eos and row.takes_eos
        if isinstance(whole, str) and appends and self._eos and not whole.endswith(self._eos):
            return f"{whole}{self._eos}"
        return whole

    def _texts(self, contents: list[tuple[_Content, Options]], **options: bool) -> list[str]:
        """Text as it is, and chats rendered: in one batch, but for those with template arguments of their own."""
        plain = [content for content, own in contents if isinstance(content, list) and not own]
        rendered = iter(self._template(options).render_many(plain) if plain else ())

        def text(content: _Content, own: Options) -> str:
            if isinstance(content, str):
                return content
            return self._template({**own, **options}).render(content) if own else next(rendered)

        return [text(content, own) for content, own in contents]

    def _template(self, options: Options) -> ChatTemplate:
        return ChatTemplate.of(self._tokenizer, {**self._template_options, **options})

    def _render_chat(self, chat: list[Message], options: Options) -> str:
        return self._template(options).render(chat)

    def _encode(self, rows: list[Row], texts: list[str]) -> _Encoded:
        """A chat has its special tokens already, and TRL adds none to text that starts with BOS."""
        skips_bos = self._bos and not self.recipe.bare_tokenizer
        adds_specials = [
            type(row.whole) is str and not (skips_bos and text.startswith(self._bos))
            for row, text in zip(rows, texts, strict=True)
        ]
        batches = {
            flag: iter(
                self.vocabulary.encode_many(
                    [it for it, own in zip(texts, adds_specials, strict=True) if own == flag], flag
                )
            )
            for flag in set(adds_specials)
        }
        return [next(batches[flag]) for flag in adds_specials]

    def _example(self, row: Row, text: str, ids: list[int], learned_from: int) -> Example:
        example = Example(ids, "ok", 0, False, self._foreign(text), learned_from, None, self._pad_id, len(ids), 0)
        earlier: list[int | None]
        if isinstance(row.whole, str):
            self._cut(example, self._suffix_length)
            reply_end, earlier, stop_ids = len(ids), [], self._text_stops
        else:
            self._cut(example, 0)
            (reply_end, earlier), stop_ids = self._read_chat(example, row.whole, row), self._chat_stops
        stops = self._closing_stops(ids, reply_end, stop_ids)
        example.needed_length = (stops[0] if stops else reply_end) + 1
        example.doubled = len(stops) > 1 and ids[stops[0]] == ids[stops[1]]
        example.judge([*earlier, stops[0] if stops else None])
        self._finish(example, row)
        return example

    def _cut(self, example: Example, suffix_length: int) -> None:
        recipe = self.recipe
        if len(example.ids) <= recipe.max_length:
            return
        if recipe.splits_rows:
            example.split_every = recipe.max_length if recipe.packing == "bfd_split" else None
        elif recipe.truncation == "keep_end" and not recipe.packing:
            example.kept_start, example.kept_end = 0, recipe.max_length
        else:
            example.kept_start, example.kept_end = recipe.max_length - suffix_length, suffix_length

    def _read_chat(self, example: Example, chat: list[Message], row: Row) -> tuple[int, list[int | None]]:
        """Fill in what only a chat has. Gives where its last reply's turn is over, and the earlier replies' ends."""
        ids, layout = example.ids, self._layouts.layout(chat, row.template_args)
        example.lost_text = layout.lost
        replies = [n for n, message in enumerate(chat) if message["role"] == "assistant"]
        # Some templates cue another reply unasked, so that the row's last tokens are not the reply's end.
        is_closed = (
            not self._chat_stops.isdisjoint(ids[-2:])
            or bool(self._closing_stops(ids, len(ids), self._chat_stops))
            or layout.ends.get(replies[-1]) is None
        )
        is_simple = is_closed and replies == [len(chat) - 1]
        ends = {} if is_simple else self._layouts.reply_ends(layout, chat, ids)
        if self.recipe.assistant_only:
            example.assistant_mask = self._assistant_mask(chat, row, ids, ends)
        first = len(row.prompt) if self.recipe.mask_prompt else 0
        example.unweighted = any(chat[n].get("weight") == 0 for n in replies if n >= first)
        if is_simple:
            return len(ids), []
        reply_end, last = len(ids), replies[-1]
        if last < len(chat) - 1 or not is_closed:
            end = ends.get(last)
            reply_end = self._length_of(chat[: last + 1], row, ids) if end is None else end + 1
        return reply_end, [end for n, end in ends.items() if first <= n < last]

    def _closing_stops(self, ids: list[int], end: int, stop_ids: set[int]) -> list[int]:
        """The positions of the stop tokens that follow the last of the reply's text."""
        positions = []
        for position in range(end - 1, 0, -1):
            token = self.vocabulary.token(ids[position])
            if token.token_id in stop_ids:
                positions.append(position)
            elif positions if token.special else token.bytes.strip():  # reached the turn's header or its text
                break
        return positions[::-1]

    def _foreign(self, text: str) -> str | None:
        for spelling in set(STOP_LOOKALIKE.findall(text)):
            if self._id_of(spelling) is None and not (spelling == "</s>" and "<s>" in text[1:]):
                return str(spelling)
        return None

    def _assistant_mask(
        self, chat: list[Message], row: Row, ids: list[int], ends: Mapping[int, int | None]
    ) -> Sequence[int]:
        if self._has_generation_tags:
            return self._template(row.template_args).assistant_mask(chat, self._tokenizer)
        # Without {% generation %} tags, a reply runs from the end of its generation prompt to the end of its turn.
        mask = [0] * len(ids)
        for number in (n for n, message in enumerate(chat) if n and message["role"] == "assistant"):
            start = self._length_of(chat[:number], row, ids, add_generation_prompt=True)
            # A template may write the last turn otherwise than an earlier one, which hides where that ends.
            end = max(self._length_of(chat[: number + 1], row, ids), (ends.get(number) or -1) + 1)
            mask[start:end] = [1] * len(mask[start:end])
        return mask

    def _length_of(self, turns: list[Message], row: Row, ids: list[int], **options: bool) -> int:
        text = self._template(row.template_args | options).render(turns)
        return shared_length(self.vocabulary.encode(text), ids)


def _numbers(record: dict[str, Any], column: str, low: int, high: int, length: int | None = None) -> list[int]:
    values = record.get(column)
    if not values or not isinstance(values, list) or not all(isinstance(it, int) for it in values):
        raise InspectorError(f"Its “{column}” is not a list of whole numbers.")
    if min(values) < low or max(values) >= high:
        raise InspectorError(f"Its “{column}” has a number outside {low} to {high - 1:,}.")
    if length not in (None, len(values)):
        raise InspectorError(f"Its “{column}” is not as long as its “input_ids”.")
    return values
