"""The vocabulary and stop configuration in a GGUF file's metadata. Its tensors are never read."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import gguf

from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.tokenizing.gguf_header import read_metadata, unreadable
from inspector.tokenizing.gguf_pre_tokenizers import PRE_TOKENIZERS
from inspector.tokenizing.llama_cpp_stops import METADATA_TYPES, gguf_stop_ids, spelled_control_tokens
from inspector.tokenizing.stop_config import StopConfig

_KEYS = gguf.Keys.Tokenizer
TOOL_TEMPLATE = _KEYS.CHAT_TEMPLATE_N.format(name="tool_use")
_ROLES = {"bos": _KEYS.BOS_ID, "eos": _KEYS.EOS_ID, "pad": _KEYS.PAD_ID, "unk": _KEYS.UNK_ID}
_DEFAULT_ROLES = {"llama": {"bos": 1, "eos": 2, "unk": 0}, "gpt2": {"bos": 11, "eos": 11}}
_TYPES: dict[str, Any] = {
    _KEYS.LIST: list[str],
    _KEYS.TOKEN_TYPE: list[int],
    **dict.fromkeys((_KEYS.CHAT_TEMPLATE, TOOL_TEMPLATE), str),
    **dict.fromkeys(_ROLES.values(), int),
    **METADATA_TYPES,
    **dict.fromkeys((_KEYS.ADD_BOS, _KEYS.ADD_EOS), bool),
}
_ENCODING_TYPES: dict[str, Any] = {
    _KEYS.MERGES: list[str],
    _KEYS.SCORES: list[float | int],
    _KEYS.ADD_PREFIX: bool,
    gguf.Keys.General.NAME: str,
}


@dataclass(frozen=True)
class GgufVocabulary:
    """The tokenizer's metadata, with llama.cpp's defaults for what the file leaves out."""

    metadata: dict[str, Any]

    @classmethod
    def read(cls, path: Path, for_encoding: bool = False) -> "GgufVocabulary":
        types = _TYPES | (_ENCODING_TYPES if for_encoding else {})
        metadata = read_metadata(path, types)
        for key, found in metadata.items():
            if not _has_type(found, types[key]):
                raise unreadable(path, f"{quote(key)} holds a value of the wrong type")
        if not metadata.get(_KEYS.LIST):
            raise InspectorError(f"{path} holds no tokenizer. If the model is split, check its first file.")
        return cls(metadata)

    @cached_property
    def tokens(self) -> list[str]:
        return [spelling or f"[EMPTY_{token_id}]" for token_id, spelling in enumerate(self.metadata[_KEYS.LIST])]

    @cached_property
    def token_ids(self) -> dict[str, int]:
        return {spelling: token_id for token_id, spelling in enumerate(self.tokens)}

    @cached_property
    def named_roles(self) -> dict[str, str]:
        """The spelling of each of bos, eos, pad and unk that the file names."""
        return self._spelled({role: self.metadata[key] for role, key in _ROLES.items() if key in self.metadata})

    @cached_property
    def roles(self) -> dict[str, str]:
        return self._spelled(_DEFAULT_ROLES.get(self.metadata.get(_KEYS.MODEL, ""), {})) | self.named_roles

    @property
    def pre_tokenizer(self) -> str:
        return self.metadata.get(_KEYS.PRE) or "default"

    @property
    def template(self) -> str | None:
        return self.metadata.get(_KEYS.CHAT_TEMPLATE) or self.metadata.get(TOOL_TEMPLATE)

    @property
    def adds_bos(self) -> bool:
        kind, family = self.metadata.get(_KEYS.MODEL), PRE_TOKENIZERS.get(self.pre_tokenizer)
        default = kind == "llama" or bool(family and family.adds_bos)
        return "bos" in self.roles and (kind == "gemma4" or self.metadata.get(_KEYS.ADD_BOS, default))

    @property
    def adds_eos(self) -> bool:
        return "eos" in self.roles and self.metadata.get(_KEYS.ADD_EOS, False)

    @cached_property
    def stop_ids(self) -> tuple[int, ...]:
        return gguf_stop_ids(self.metadata, self.tokens, self.token_ids.get)

    @property
    def named_stop_ids(self) -> list[int | None]:
        return [self.metadata.get(key) for key in (_KEYS.EOS_ID, _KEYS.EOT_ID, _KEYS.EOM_ID)]

    @cached_property
    def special_tokens(self) -> set[str]:
        """llama.cpp overrides the type of the tokens that it knows by their spelling."""
        promoted, demoted = spelled_control_tokens(self.metadata, self.tokens, self.token_ids.get)
        return (self.of_type(gguf.TokenType.CONTROL) | self.of_type(gguf.TokenType.UNKNOWN) | promoted) - demoted

    def of_type(self, wanted: gguf.TokenType) -> set[str]:
        types = zip(self.tokens, self.metadata.get(_KEYS.TOKEN_TYPE, ()), strict=False)
        return {spelling for spelling, kind in types if kind == wanted}

    def _spelled(self, role_ids: dict[str, int]) -> dict[str, str]:
        return {role: self.tokens[n] for role, n in role_ids.items() if 0 <= n < len(self.tokens)}


def read_gguf(path: Path, name: str | None = None) -> StopConfig:
    return stop_config_of(GgufVocabulary.read(path), name or str(path))


def stop_config_of(file: GgufVocabulary, name: str) -> StopConfig:
    """Its eos, eot and eom ids take the place of the generation config's."""
    return StopConfig(
        name,
        model_config={"vocab_size": len(file.tokens)},
        generation_config={"eos_token_id": file.named_stop_ids},
        template=file.template,
        token_ids=file.token_ids,
        special_tokens=file.of_type(gguf.TokenType.CONTROL),
        other_added_tokens=file.of_type(gguf.TokenType.USER_DEFINED),
        special_tokens_map=file.named_roles,
        adds_bos=file.adds_bos,
        adds_eos=file.adds_eos,
        gguf_stop_ids=file.stop_ids,
    )


def _has_type(value: Any, wanted: Any) -> bool:
    if item_types := get_args(wanted):
        return type(value) is list and set(map(type, value)) <= set(get_args(item_types[0]) or item_types)
    return type(value) is wanted
