"""A GGUF file's vocabulary as a transformers tokenizer that gives llama.cpp's ids.

transformers' own conversion goes by the architecture, where llama.cpp goes by the file's pre-tokenizer and token types.
"""

from collections.abc import Mapping
from typing import Any

from gguf import Keys, TokenType
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.tokenizing.gguf_metadata import GgufVocabulary
from inspector.tokenizing.gguf_pre_tokenizers import PRE_TOKENIZERS
from inspector.tokenizing.gguf_template import llama_cpp_templates

_KEYS = Keys.Tokenizer
_SPACE = "▁"
_NEVER_STRIPPING = ("<unk>", "<s>", "<|endoftext|>")


def gguf_tokenizer(file: GgufVocabulary, name: str) -> Any:
    if len(file.token_ids) != len(file.tokens):
        raise InspectorError(f"{name} spells two of its tokens alike, so llama.cpp would not load it either.")
    tokenizer = _splitting(file, name)
    tokenizer.add_tokens(_added_tokens(file))
    roles = {f"{role}_token": spelling for role, spelling in file.roles.items()}
    tokenizer.post_processor = _adding_bos_and_eos(file)
    # Given as arguments, these would be split out of any text, which llama.cpp does only by a token's type.
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, clean_up_tokenization_spaces=False)
    for role, spelling in roles.items():
        setattr(wrapped, role, spelling)
    wrapped.chat_template = llama_cpp_templates(file, roles)
    return wrapped


def _splitting(file: GgufVocabulary, name: str) -> Tokenizer:
    kind, pre = file.metadata.get(_KEYS.MODEL, ""), file.pre_tokenizer
    if kind == "llama":
        return _sentencepiece(file, _merges_by_score(file), file.metadata.get(_KEYS.ADD_PREFIX, True))
    if kind == "gemma4":
        tokenizer = _sentencepiece(file, _listed_merges(file, name), adds_space=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\n+"), "isolated")
        return tokenizer
    if kind != "gpt2" or pre not in PRE_TOKENIZERS:
        unknown = f"pre-tokenizer {quote(pre)}" if kind == "gpt2" else f"kind of tokenizer {quote(kind)}"
        raise InspectorError(
            f"{name} has the {unknown}, which Stop Inspector cannot reproduce, so its tokens might not be "
            "llama.cpp's. Serve the file with llama-server, and give the server's address as the model."
        )
    family = PRE_TOKENIZERS[pre]
    tokenizer = Tokenizer(models.BPE(file.token_ids, _listed_merges(file, name), ignore_merges=family.ignore_merges))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in family.patterns]
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence([*splits, as_bytes]), decoders.ByteLevel()
    return tokenizer


def _sentencepiece(file: GgufVocabulary, merges: list[tuple[str, str]], adds_space: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(file.token_ids, merges, unk_token=file.roles.get("unk"), byte_fallback=True))
    # A normalizer runs on each stretch between special tokens, and llama.cpp puts a space before each.
    prefix = [normalizers.Prepend(_SPACE)] if adds_space else []
    tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", _SPACE)])
    strip = [decoders.Strip(" ", 1, 0)] if adds_space else []
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse(), *strip]
    )
    return tokenizer


def _listed_merges(file: GgufVocabulary, name: str) -> list[tuple[str, str]]:
    if _KEYS.MERGES not in file.metadata:
        raise InspectorError(f"{name} has no BPE merges, so llama.cpp would not load it either.")
    ids = file.token_ids
    cuts = ((merge, merge.find(" ", 1)) for merge in file.metadata[_KEYS.MERGES])
    pairs = ((merge[:cut], merge[cut + 1 :]) for merge, cut in cuts if cut > 0)
    return [(left, right) for left, right in pairs if left in ids and right in ids and left + right in ids]


def _merges_by_score(file: GgufVocabulary) -> list[tuple[str, str]]:
    """SentencePiece joins the pair that makes the best-scored token, and the leftmost of equals.

    Scores tie in runs of spaces, where the leftmost pair is the one with the longest left part.
    """
    ids = file.token_ids
    scores: Mapping[str, float] = dict(zip(file.tokens, file.metadata.get(_KEYS.SCORES, ()), strict=False))
    cuts = ((token[:cut], token[cut:]) for token in file.tokens for cut in range(1, min(len(token), 256)))
    pairs = [(left, right) for left, right in cuts if left in ids and right in ids]
    return sorted(pairs, key=lambda pair: (-scores.get(pair[0] + pair[1], 0), -len(pair[0])))


def _added_tokens(file: GgufVocabulary) -> list[AddedToken]:
    special = file.special_tokens
    # llama.cpp knows only from a model's name that Phi-3's special tokens swallow the space after them.
    is_phi3 = any(mark in file.metadata.get(Keys.General.NAME, "").lower() for mark in ("phi-3", "phi3"))
    return [
        AddedToken(it, special=it in special, normalized=False, rstrip=is_phi3 and it not in _NEVER_STRIPPING)
        for it in sorted(special | file.of_type(TokenType.USER_DEFINED), key=file.token_ids.__getitem__)
    ]


def _adding_bos_and_eos(file: GgufVocabulary) -> Any:
    # By role, because a template's syntax cannot hold every spelling.
    added = [role for role, adds in (("bos", file.adds_bos), ("eos", file.adds_eos)) if adds]
    tokens = [{"id": it, "ids": [file.token_ids[file.roles[it]]], "tokens": [file.roles[it]]} for it in added]
    single = [part for part in ("bos", "$A", "eos") if part in (*added, "$A")]
    return processors.TemplateProcessing(single=single, special_tokens=tokens)
