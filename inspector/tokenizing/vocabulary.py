"""A tokenizer, asked the questions that stopping needs: which bytes is this id, and which id is this?"""

import re
import threading
from dataclasses import replace
from functools import cached_property, lru_cache
from os.path import commonprefix
from typing import Any

from transformers import AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.integrations.mistral import convert_tekken_tokenizer

from inspector.common.errors import InspectorError, check_whole, gist, not_a_token
from inspector.storage.model_files import GgufFile, ModelFiles
from inspector.tokenizing.gguf_metadata import GgufVocabulary
from inspector.tokenizing.gguf_tokenizer import gguf_tokenizer
from inspector.tokenizing.template_process import start_ahead
from inspector.trace.lookalikes import lookalike_of
from inspector.trace.tokens import REPLACEMENT, Token

_BYTE_OF_CHARACTER = {character: byte for byte, character in bytes_to_unicode().items()}
_FALLBACK = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_WORD_END = "</w>"


class Vocabulary:
    """Safe to share between threads."""

    def __init__(self, tokenizer: Any, name: str) -> None:
        self.tokenizer = tokenizer
        self.name = name
        self.size: int = len(tokenizer)
        added = {token_id for token_id, token in tokenizer.added_tokens_decoder.items() if token.special}
        self.special_ids = frozenset(added | set(tokenizer.all_special_ids))
        self._lock = threading.Lock()
        self._tokens: dict[int, Token] = {}
        self._prefix_of = lru_cache(1)(self._reusable_prefix)
        # Decoders treat a text's first token differently, so each token is decoded after an anchor token.
        self._anchor = [self._name_of(token_id) or "" for token_id in self.encode("a")[-1:]]
        self._anchor_length = len(self._decode(self._anchor))

    @classmethod
    def load(cls, files: ModelFiles) -> "Vocabulary":
        if isinstance(files, GgufFile):
            return cls.of_gguf(GgufVocabulary.read(files.path, for_encoding=True), files.name)
        start_ahead()
        try:
            tokenizer = _load_tokenizer(files)
        except Exception as error:  # transformers and tokenizers raise many kinds, plain Exception included
            raise InspectorError(f"The tokenizer of {files.name} cannot be loaded: {gist(error)}") from error
        # Without its vocabulary file, a tokenizer loads all the same and holds next to nothing.
        vocabulary_files = ("tokenizer.json", "tekken.json", *tokenizer.vocab_files_names.values())
        if tokenizer.vocab_files_names and not any(map(files.has, vocabulary_files)):
            raise InspectorError(f"{files.name} has no tokenizer: tokenizer.json is missing.")
        tokenizer.chat_template = tokenizer.chat_template or processor_template(files)
        return cls(tokenizer, files.name)

    @classmethod
    def of_gguf(cls, file: GgufVocabulary, name: str) -> "Vocabulary":
        start_ahead()
        try:
            vocabulary = cls(gguf_tokenizer(file, name), name)
        except InspectorError:
            raise
        except Exception as error:  # tokenizers raises plain Exception
            raise InspectorError(f"The tokenizer of {name} cannot be loaded: {gist(error)}") from error
        # An ordinary token stays ordinary, even if the file names it as BOS or EOS.
        vocabulary.special_ids = frozenset(map(file.token_ids.__getitem__, file.special_tokens))
        return vocabulary

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        with self._lock:
            return list(self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False))

    def encode_many(self, texts: list[str], add_special_tokens: bool) -> list[list[int]]:
        """Encodes on every core, and without the offsets and masks that transformers would also build."""
        if not getattr(self.tokenizer, "is_fast", False):
            return [self.encode(text, add_special_tokens) for text in texts]
        shared = "" if add_special_tokens else commonprefix(texts)  # noqa: RUF071 (texts, not paths)
        cut, prefix = self._prefix_of(shared)
        rests = [text[cut:] for text in texts]
        with self._lock:
            encodings = self.tokenizer.backend_tokenizer.encode_batch_fast(rests, add_special_tokens=add_special_tokens)
        return [prefix + encoding.ids for encoding in encodings]

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """Without special tokens. Offsets count characters."""
        if not getattr(self.tokenizer, "is_fast", False):
            raise InspectorError(f"The tokenizer of {self.name} cannot say where in a text its tokens lie.")
        with self._lock:
            encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return encoded["input_ids"], encoded["offset_mapping"]

    @cached_property
    def all_tokens(self) -> tuple[Token, ...]:
        return tuple(map(self.token, range(self.size)))

    def token(self, token_id: int) -> Token:
        """The token as it reads after other text."""
        if token_id not in self._tokens:
            self._tokens[token_id] = self._read(token_id)
        return self._tokens[token_id]

    def opening_token(self, token_id: int) -> Token:
        """The token as it reads at the start of a text, where SentencePiece drops its leading space."""
        token = self.token(token_id)
        if token.bytes.startswith(b" "):
            alone = self._decode([self._name_of(token_id) or ""])
            if alone.encode() == token.bytes[1:]:
                return replace(token, bytes=token.bytes[1:])
        return token

    def tokens(self, ids: list[int]) -> tuple[Token, ...]:
        """The tokens of a whole text."""
        return (*map(self.opening_token, ids[:1]), *map(self.token, ids[1:]))

    def id_of(self, spelling: str) -> int | None:
        """The id of the entry spelled exactly so in the vocabulary."""
        token_id = self.tokenizer.convert_tokens_to_ids(spelling)
        return token_id if token_id is not None and self._name_of(token_id) == spelling else None

    def find_token(self, token: int | str, vocab_size: int) -> int:
        """The id of a token given by id, by its text or by its name in the vocabulary."""
        if not isinstance(token, str):
            check_whole("A stop token's id", token, 0, vocab_size - 1)
            return int(token)
        pieces = self.encode(token.encode(errors="replace").decode())
        for token_id in pieces:
            if self.token(token_id).bytes == token.encode(errors="replace") and token_id < vocab_size:
                return token_id
        if token.isprintable() and (named := self.id_of(token)) is not None and named < vocab_size:
            return named
        added = sorted(it for it in {*self.special_ids, *self.tokenizer.added_tokens_decoder} if it < vocab_size)
        raise not_a_token(token, self.name, len(pieces), lookalike_of(token, filter(None, map(self._name_of, added))))

    def _reusable_prefix(self, shared: str) -> tuple[int, list[int]]:
        """The length and ids of a shared prefix up to its last special token, which no BPE merge can cross."""
        whole = self.encode(shared)
        spellings = filter(None, map(self._name_of, self.special_ids.intersection(whole)))
        cut = max(map(shared.rfind, spellings), default=0)
        prefix = self.encode(shared[:cut])
        # A special token may swallow the space before it.
        return (cut, prefix) if cut > 0 and prefix + self.encode(shared[cut:]) == whole else (0, [])

    def _name_of(self, token_id: int) -> str | None:
        name: str | None = self.tokenizer.convert_ids_to_tokens(token_id) if token_id < self.size else None
        return name

    def _decode(self, names: list[str]) -> str:
        return str(self.tokenizer.convert_tokens_to_string(names))

    def _read(self, token_id: int) -> Token:
        name = self._name_of(token_id)
        if name is None:  # models often score more ids than their tokenizer has
            return Token(token_id=token_id, bytes=b"", special=True)
        special = token_id in self.special_ids
        if self._anchor and self._anchor[0].endswith(_WORD_END):  # here the space follows the word
            return Token(token_id=token_id, bytes=name.replace(_WORD_END, " ").encode(), special=special)
        text = self._decode([*self._anchor, name])[self._anchor_length :]
        if (byte := _FALLBACK.fullmatch(name)) and len(text) == 1:
            return Token(token_id=token_id, bytes=bytes.fromhex(byte[1]), special=special, fallback=True)
        if REPLACEMENT in text and all(character in _BYTE_OF_CHARACTER for character in name):
            data = bytes(_BYTE_OF_CHARACTER[character] for character in name)
        elif not text and len(name) == 1 and 0x80 <= ord(name) <= 0xFF:  # ByT5 drops what it cannot decode
            data = name.encode("latin-1")
        else:
            data = text.encode()
        return Token(token_id=token_id, bytes=data, special=special)


def processor_template(files: ModelFiles) -> str | None:
    """The template in chat_template.json, where multimodal models keep it. Only their processors read that file."""
    settings = files.read_json("chat_template.json")
    if settings is None:
        return None
    if not isinstance(template := settings.get("chat_template"), str):
        raise InspectorError(f"chat_template.json of {files.name} must hold the template as text, in chat_template.")
    return template


def _load_tokenizer(files: ModelFiles) -> Any:
    # Without tokenizer_config.json, AutoTokenizer would not know which of tekken's tokens are BOS and EOS.
    if files.has("tekken.json") and not (files.has("tokenizer.json") or files.has("tokenizer_config.json")):
        return convert_tekken_tokenizer(str(files.folder / "tekken.json"))
    return AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
