"""The little that can be learned of a server's vocabulary: its stop tokens, and tokens asked for one by one."""

import json
from contextlib import suppress
from functools import cache

from inspector.backends.server.dialects.dialect import Dialect, looks_special
from inspector.backends.server.endpoint import RefusedError
from inspector.common.errors import InspectorError, check_text, check_whole, not_a_token
from inspector.tokenizing.llama_cpp_stops import spelled_stop_ids
from inspector.tokenizing.turn_end import Markers, find_turn_ends
from inspector.tokenizing.turn_probes import render_probes
from inspector.trace.engines import ENGINES, default_stop_ids
from inspector.trace.model_info import ModelInfo, Source
from inspector.trace.settings import LONGEST_STOP
from inspector.trace.tokens import REPLACEMENT, UNNAMED_EOS_ID, Token

UNNAMED_EOS = Token(token_id=UNNAMED_EOS_ID, bytes=b"", special=True)


class ServerVocabulary:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._tokens = {UNNAMED_EOS_ID: UNNAMED_EOS}
        self._stand_ins: dict[int, bytes] = {}
        self.stop_sources: dict[Source, tuple[int, ...]] = {}
        self.has_template = not dialect.has_tokenizer or self._renders()
        if dialect.has_tokenizer:
            self._find_stop_tokens()
        # The default stop tokens are assumed until a stream shows which ones the server stops on.
        named = (*self.stop_sources.get("tokenizer", ()), *self.stop_sources.get("template", ()))
        default = named or self.stop_sources.get("well_known", ())[:1] or (UNNAMED_EOS_ID,)
        self.stop_sources["default"] = tuple(dict.fromkeys(default))
        self.stop_sources.setdefault("tokenizer", self.stop_sources["default"][:1])

    def find(self, token: int | str) -> Token:
        if token == UNNAMED_EOS.spelling or token == UNNAMED_EOS_ID:
            return UNNAMED_EOS
        if not self.dialect.has_tokenizer:
            raise InspectorError("This server does not tell its tokens apart by id. Use a stop sequence instead.")
        if isinstance(token, int) and token < UNNAMED_EOS_ID:
            return self._behind_stand_in(token)
        if not isinstance(token, str):
            check_whole("A stop token's id", token, 0, (self.dialect.vocab_size or 2**31) - 1)
            return self.by_id(int(token))
        check_text("A stop token", token, LONGEST_STOP)
        ids = self.dialect.ids_of(token)
        if len(ids) != 1:
            raise not_a_token(token, self.dialect.model, len(ids))
        return self.by_id(ids[0])

    def encode(self, text: str) -> list[int]:
        return self.dialect.ids_of(text)

    def by_id(self, token_id: int) -> Token:
        if token_id not in self._tokens:
            data = self.dialect.text_of([token_id]).encode(errors="replace")
            self._tokens[token_id] = Token(token_id=token_id, bytes=data, special=looks_special(data))
        return self._tokens[token_id]

    def remember(self, alternatives: dict[int, bytes]) -> None:
        """vLLM and SGLang list alternatives by their text alone. One of them may be forced later."""
        if self.dialect.has_tokenizer:
            self._stand_ins.update({token_id: data for token_id, data in alternatives.items() if token_id < 0})

    def _behind_stand_in(self, stand_in: int) -> Token:
        dialect, data = self.dialect, self._stand_ins.get(stand_in, b"")
        text = data.decode(errors="replace")
        if text and REPLACEMENT not in text and len(ids := dialect.ids_of(text)) == 1:
            # SentencePiece may have put a space before it, which shows only after another token.
            before = dialect.ids_of("a")
            if dialect.text_of(before + ids) == dialect.text_of(before) + text:
                return Token(token_id=ids[0], bytes=data, special=looks_special(data))
        raise InspectorError("The server gave no id for that token, and its text does not settle which it is.")

    def _renders(self) -> bool:
        with suppress(RefusedError):
            return bool(self.dialect.render([{"role": "user", "content": "Question"}]))
        return False

    def _find_stop_tokens(self) -> None:
        dialect = self.dialect
        ids: dict[str, int] = {}

        def id_of(spelling: str) -> int | None:
            if spelling not in ids and len(pieces := dialect.ids_of(spelling)) == 1:
                ids[spelling] = pieces[0]
            return ids.get(spelling)

        eos = id_of(dialect.eos) if dialect.eos else None
        listed = tuple(dict.fromkeys(n for n in (eos, *spelled_stop_ids(id_of)) if n is not None))
        self._tokens |= {n: Token(token_id=n, bytes=it.encode(), special=True) for it, n in ids.items() if n in listed}
        found = ModelInfo(name=dialect.model, vocab_size=None, stop_sources={"well_known": listed})
        ending = default_stop_ids(ENGINES["llama.cpp"], found, self._tokens.values())
        ends = {spelling: token_id for spelling, token_id in ids.items() if token_id in ending}
        turn_ends = self._turn_ends(Markers(ends, ids.__contains__, dialect.eos))
        self.stop_sources = {"well_known": ending, "template": tuple(ends[it] for it in turn_ends if it in ends)}
        if eos is not None:
            self.stop_sources["tokenizer"] = (eos,)

    def _turn_ends(self, markers: Markers) -> list[str]:
        if not self.has_template:
            return []
        # A server takes no template options, so some probes are the same chat. It converts content parts itself.
        render = cache(lambda chat: self.dialect.render(json.loads(chat)))
        try:
            probes = render_probes(
                lambda chats, _: [render(json.dumps(chat)) for chat in chats], RefusedError, takes_parts=False
            )
        except RefusedError:
            return []
        return find_turn_ends(probes, markers).spellings
