"""The stop configuration in a GGUF file's metadata. Its tensors are never read."""

from pathlib import Path
from typing import Any, get_args

import gguf

from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.tokenizing.gguf_header import read_metadata, unreadable
from inspector.tokenizing.llama_cpp_stops import METADATA_TYPES, gguf_stop_ids
from inspector.tokenizing.stop_config import StopConfig

_KEYS = gguf.Keys.Tokenizer
_TYPES: dict[str, Any] = {
    _KEYS.LIST: list[str],
    _KEYS.TOKEN_TYPE: list[int],
    _KEYS.CHAT_TEMPLATE: str,
    **dict.fromkeys((_KEYS.BOS_ID, _KEYS.PAD_ID), int),
    **METADATA_TYPES,
    **dict.fromkeys((_KEYS.ADD_BOS, _KEYS.ADD_EOS), bool),
}


def read_gguf(path: Path) -> StopConfig:
    """Its eos, eot and eom ids take the place of the generation config's."""
    metadata = read_metadata(path, _TYPES)
    for key, found in metadata.items():
        if not _has_type(found, _TYPES[key]):
            raise unreadable(path, f"{quote(key)} holds a value of the wrong type")
    value = metadata.get
    if not (tokens := value(_KEYS.LIST)):
        raise InspectorError(f"{path} holds no tokenizer. If the model is split, check its first file.")
    role_ids = {"bos": value(_KEYS.BOS_ID), "eos": value(_KEYS.EOS_ID), "pad": value(_KEYS.PAD_ID)}
    types = dict(zip(tokens, value(_KEYS.TOKEN_TYPE) or (), strict=False))
    token_ids = {spelling: token_id for token_id, spelling in enumerate(tokens)}
    return StopConfig(
        str(path),
        model_config={"vocab_size": len(tokens)},
        generation_config={"eos_token_id": [value(key) for key in (_KEYS.EOS_ID, _KEYS.EOT_ID, _KEYS.EOM_ID)]},
        template=value(_KEYS.CHAT_TEMPLATE),
        token_ids=token_ids,
        special_tokens={spelling for spelling, kind in types.items() if kind == gguf.TokenType.CONTROL},
        other_added_tokens={spelling for spelling, kind in types.items() if kind == gguf.TokenType.USER_DEFINED},
        special_tokens_map={role: tokens[n] for role, n in role_ids.items() if n is not None and 0 <= n < len(tokens)},
        adds_bos=bool(value(_KEYS.ADD_BOS)),
        adds_eos=bool(value(_KEYS.ADD_EOS)),
        gguf_stop_ids=gguf_stop_ids(metadata, tokens, token_ids.get),
    )


def _has_type(value: Any, wanted: Any) -> bool:
    if item_type := get_args(wanted):
        return type(value) is list and set(map(type, value)) <= set(item_type)
    return type(value) is wanted
