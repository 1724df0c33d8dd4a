"""Rendering, encoding and masking rows as a trainer does."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from functools import cache
from itertools import chain
from typing import Any

from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.row_formats import Row, Shape
from inspector.analysis.audit.trainer_presets import Recipe
from inspector.analysis.audit.trainers.preset import Preset
from inspector.common.errors import InspectorError, check_text
from inspector.tokenizing.chat_template import ChatTemplate, Options, TemplateLimitError
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.lookalikes import STOP_LOOKALIKE
from inspector.trace.request import Message
from inspector.trace.settings import LONGEST_PROMPT
from inspector.trace.stream import shared_length

_Encoded = list[list[int]]
_Content = str | list[Message]


class Labeller(Preset):
    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, shape: Shape) -> None:
        super().__init__(vocabulary, recipe, shape)
        self._vocabulary, self._recipe = vocabulary, recipe
        self._tokenizer = tokenizer = vocabulary.tokenizer
        self._eos, self._bos = tokenizer.eos_token, tokenizer.bos_token
        self._text_stops = {tokenizer.eos_token_id}
        self._chat_stops = set(turn_end_ids(vocabulary)) or self._text_stops
        pad_id = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self._pad_id = pad_id if recipe.mask_pad_id else None
        plain, full = vocabulary.encode("a"), vocabulary.encode("a", add_special_tokens=True)
        # How many special tokens the tokenizer appends. Its own truncation keeps them.
        self._suffix_length = len(full) - full.index(plain[0]) - len(plain) if recipe.bare_tokenizer and plain else 0
        self._id_of = cache(vocabulary.id_of)
        self._has_generation_tags = bool(re.search(r"\{%-?\s*generation\s*-?%\}", str(tokenizer.chat_template)))

    def start(self, records: list[dict[str, Any]], encoder: Executor) -> Iterator[Example | InspectorError]:
        rows = list(map(self._row, records))
        examples = self._start([row for row in rows if isinstance(row, Row)], encoder)
        return (next(examples) if isinstance(row, Row) else row for row in rows)

    def _row(self, record: dict[str, Any]) -> Row | InspectorError:
        try:
            return self.shape.read(record)
        except InspectorError as error:
            return error

    def _start(self, rows: list[Row], encoder: Executor) -> Iterator[Example | InspectorError]:
        """Render the rows now, and have them encoded in the background until their examples are asked for."""
        try:
            texts = self._render(rows)
            prompted = [row for row in rows if row.prompt and self._recipe.mask_prompt]
            prompts = self._texts([(row.prompt, row.template_args) for row in prompted], add_generation_prompt=True)
        except TemplateLimitError:  # bisecting would wait out the bound again for every row
            raise
        except InspectorError as error:
            if len(rows) == 1:
                return iter([error])
            # Bisect, to find the rows at fault and keep the rest.
            return chain(self._start(rows[: len(rows) // 2], encoder), self._start(rows[len(rows) // 2 :], encoder))
        encoding = encoder.submit(lambda: (self._encode(rows, texts), self._encode(prompted, prompts)))
        return self._examples(rows, texts, encoding)

    def _examples(
        self, rows: list[Row], texts: list[str], encoding: Future[tuple[_Encoded, _Encoded]]
    ) -> Iterator[Example | InspectorError]:
        encoded, prompts = map(iter, encoding.result())
        for row, text, ids in zip(rows, texts, encoded, strict=True):
            learned_from = shared_length(next(prompts), ids) if row.prompt and self._recipe.mask_prompt else 0
            try:
                yield self._example(row, text, ids, learned_from)
            except TemplateLimitError:
                raise
            except InspectorError as error:
                yield error

    def _render(self, rows: list[Row]) -> list[str]:
        texts = self._texts([(self._with_eos(row.whole), row.template_args) for row in rows])
        for text in texts:
            check_text("It", text, LONGEST_PROMPT)
        return texts

    def _with_eos(self, whole: _Content) -> _Content:
        if isinstance(whole, str) and self._recipe.append_eos and self._eos and not whole.endswith(self._eos):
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
        return ChatTemplate.of(self._tokenizer, options)

    def _encode(self, rows: list[Row], texts: list[str]) -> _Encoded:
        """A chat has its special tokens already, and TRL adds none to text that starts with BOS."""
        skips_bos = self._bos and not self._recipe.bare_tokenizer
        adds_specials = [
            type(row.whole) is str and not (skips_bos and text.startswith(self._bos))
            for row, text in zip(rows, texts, strict=True)
        ]
        batches = {
            flag: iter(
                self._vocabulary.encode_many(
                    [it for it, own in zip(texts, adds_specials, strict=True) if own == flag], flag
                )
            )
            for flag in set(adds_specials)
        }
        return [next(batches[flag]) for flag in adds_specials]

    def _example(self, row: Row, text: str, ids: list[int], learned_from: int) -> Example:
        limit, reply_end = self._recipe.max_length, len(ids)
        chat = row.whole if isinstance(row.whole, list) else None
        if chat and chat[-1]["role"] != "assistant":
            last = max(n for n, message in enumerate(chat) if message["role"] == "assistant")
            reply_end = self._length_of(chat[: last + 1], row, ids)
        stops = self._closing_stops(ids, reply_end, self._chat_stops if chat else self._text_stops)
        suffix_length = 0 if chat or len(ids) <= limit else self._suffix_length
        example = Example(
            ids=ids,
            status="ok",
            needed_length=(stops[0] if stops else reply_end) + 1,
            doubled=len(stops) > 1 and ids[stops[0]] == ids[stops[1]],
            foreign=self._foreign(text),
            learned_from=learned_from,
            assistant_mask=self._assistant_mask(chat, row, ids) if chat and self._recipe.assistant_only else None,
            pad_id=self._pad_id,
            kept_start=min(len(ids), limit) - suffix_length,
            kept_end=suffix_length,
        )
        if not stops:  # no maximum length would cure it
            example.status = "missing"
        elif example.needed_length > limit:
            example.status = "truncated"
        elif not example.is_learned(stops[0]):
            example.status = "masked"
        return example

    def _closing_stops(self, ids: list[int], end: int, stop_ids: set[int]) -> list[int]:
        """The positions of the stop tokens that follow the last of the reply's text."""
        positions = []
        for position in range(end - 1, 0, -1):
            token = self._vocabulary.token(ids[position])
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

    def _assistant_mask(self, chat: list[Message], row: Row, ids: list[int]) -> Sequence[int]:
        if self._has_generation_tags:
            return self._template(row.template_args).assistant_mask(chat, self._tokenizer)
        # Without {% generation %} tags, a reply runs from the end of its generation prompt to the end of its turn.
        mask = [0] * len(ids)
        for number in (n for n, message in enumerate(chat) if n and message["role"] == "assistant"):
            start = self._length_of(chat[:number], row, ids, add_generation_prompt=True)
            end = self._length_of(chat[: number + 1], row, ids)
            mask[start:end] = [1] * len(mask[start:end])
        return mask

    def _length_of(self, turns: list[Message], row: Row, ids: list[int], **options: bool) -> int:
        text = self._template(row.template_args | options).render(turns)
        return shared_length(self._vocabulary.encode(text), ids)
