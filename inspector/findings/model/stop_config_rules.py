"""Faults in a model's stop configuration."""

from collections.abc import Iterator
from math import inf
from typing import Any

from inspector.common.errors import InspectorError, gist
from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.findings.model import turn_end_rules
from inspector.findings.rule import Severity
from inspector.tokenizing.stop_config import StopConfig
from inspector.tokenizing.stop_sources import FILE_NAMES, config_value
from inspector.trace.lookalikes import STOP_LOOKALIKE

_PADS_ANSWERS = "EOS is masked until then, so short answers are padded out."
# Each setting's lowest and highest safe value, and the risk outside that range.
_SAFE_DEFAULTS: dict[str, tuple[float, float, str]] = {
    "min_length": (-inf, 0, _PADS_ANSWERS),
    "min_new_tokens": (-inf, 0, _PADS_ANSWERS),
    "max_length": (rules.SHORT_LIMIT, inf, "It counts the prompt too, and cuts answers."),
    "max_new_tokens": (rules.SHORT_LIMIT, inf, "It cuts longer answers."),
    "repetition_penalty": (-inf, rules.STRONG_PENALTY, "It lowers any EOS in the prompt."),
    "temperature": (-inf, rules.HIGH_TEMPERATURE, "EOS often loses the draw even when it leads."),
}


def findings(config: StopConfig) -> Iterator[Finding]:
    yield from turn_end_rules.findings(config)
    for check in (_ids, _agreement, _template, _added_tokens, _defaults, _unread_files):
        yield from check(config)


def _ids(config: StopConfig) -> Iterator[Finding]:
    info = config.info
    for token_id in info.stop_ids(*FILE_NAMES, "template"):
        where = listed(name for source, name in FILE_NAMES.items() if token_id in info.stop_ids(source))
        if not 0 <= token_id < info.id_limit:
            title = f"The stop token {config.label(token_id)} is outside the model's vocabulary."
            evidence = f"The model can never produce it. It is named by {'the template' if where == 'none' else where}."
            yield Finding.of(rules.ID_OUT_OF_RANGE, title, evidence, "Use a real token's id, or resize the embeddings.")
        elif config.is_ordinary(token_id) and not config.is_inside_turn(token_id):
            severity: Severity = "error" if info.stop_ids("default") == (token_id,) else "warning"
            title = f"The stop id {token_id} names the ordinary token {quote(config.spellings[token_id])}."
            evidence = f"It is in {where}, and was probably copied from a model with another tokenizer."
            remedy = "Use the id of this tokenizer's own EOS."
            yield Finding.of(rules.ID_NAMES_OTHER_TOKEN, title, evidence, remedy, severity=severity)
    for token_id, spelling in config.added_tokens.items():
        if config.token_ids.get(spelling) != token_id and spelling in (
            *config.turn_ends,
            config.special_tokens_map.get("eos"),
        ):
            title = f"tokenizer_config.json gives {spelling} the id {token_id}, but the tokenizer does not."
            evidence = f"The tokenizer has it as {config.token_ids.get(spelling)}, and has {config.label(token_id)}."
            yield Finding.of(rules.ID_NAMES_OTHER_TOKEN, title, evidence, "Save the tokenizer again as a whole.")
    for source, settings in (("config", config.model_config), ("generation_config", config.generation_config)):
        value = config_value(settings, "eos_token_id")
        if any(type(it) is not int and it is not None for it in (value if isinstance(value, list) else [value])):
            title = f"eos_token_id in {source}.json is not a whole number or a list of them."
            yield Finding.of(rules.ID_NOT_A_NUMBER, title, f"It is {value!r}.", "Write token ids without quotes.")


def named_elsewhere(config: StopConfig) -> list[int]:
    """Stop tokens of other files that transformers lacks, apart from any that could end a turn too early."""
    info, ends = config.info, config.template_ends
    others = [n for n in info.stop_ids("tokenizer", "config") if n not in info.stop_ids("default")]
    return [n for n in others if config.spellings.get(n) not in (*ends.inside, *ends.doubtful)]


def _agreement(config: StopConfig) -> Iterator[Finding]:
    info = config.info
    named = {name: info.stop_ids(source) for source, name in FILE_NAMES.items() if info.stop_ids(source)}
    if config.knows_default_stops and not config.is_gguf and named_elsewhere(config):
        evidence = "; ".join(f"{name} has {listed(map(config.label, ids))}" for name, ids in named.items()) + "."
        missing = listed(map(config.label, named_elsewhere(config)))
        remedy = f"Engines read different files. List {missing} in generation_config.json, or remove it elsewhere."
        yield Finding.of(rules.SOURCES_DISAGREE, "The model's files disagree about its stop tokens.", evidence, remedy)


def _template(config: StopConfig) -> Iterator[Finding]:
    if config.probes is None:
        if config.is_gguf:
            evidence = "llama.cpp falls back on ChatML for a chat. If the model never saw that, its turn may not end."
            yield Finding.of(
                rules.TEMPLATE_MISSING, "The file has no chat template.", evidence, rules.TEMPLATE_MISSING.remedy
            )
        return
    if isinstance(config.probes, InspectorError):
        title = "The chat template cannot render a question and an answer."
        yield Finding.of(rules.TEMPLATE_FAILS, title, gist(config.probes), "Repair the template.")
        return
    chat = config.probes.reply.last
    non_tokens = (
        [found for found in STOP_LOOKALIKE.findall(chat) if found not in config.token_ids] if config.token_ids else []
    )
    for spelling in dict.fromkeys(non_tokens):
        lookalike = next((it for it in config.special_tokens if _ascii_spelling(it) == _ascii_spelling(spelling)), None)
        evidence = (
            f"It only looks like {lookalike}." if lookalike else "It is split into ordinary pieces, and ends nothing."
        )
        title = f"The template writes {quote(spelling)}, which is not a token of this tokenizer."
        rule = rules.STOP_SPELLING_LOOKALIKE if lookalike else rules.STOP_SPELLING_SPLITS
        yield Finding.of(rule, title, evidence, "Use the tokenizer's exact spelling, or the template made for it.")
    if not non_tokens and config.token_ids:
        yield from turn_end_rules.plain_text_end(config)
    if (
        (bos := config.special_tokens_map.get("bos"))
        and chat.startswith(bos)
        and (config.adds_bos or chat.startswith(bos * 2))
    ):
        title = f"Rendering a chat and then encoding the text gives {bos} twice."
        remedy = "Encode rendered text with add_special_tokens=False, as apply_chat_template does."
        yield Finding.of(rules.BOS_TWICE, title, "The template writes one, and another is added.", remedy)


def _added_tokens(config: StopConfig) -> Iterator[Finding]:
    eos = config.special_tokens_map.get("eos")
    if config.adds_eos and not config_value(config.model_config, "is_encoder_decoder"):
        evidence = "A raw prompt then reads as a finished text, and the model starts another."
        severity: Severity = "error" if config.model_config else "warning"
        title = f"The tokenizer appends {eos} to prompts."
        yield Finding.of(rules.EOS_APPENDED, title, evidence, "Turn add_eos_token off.", severity=severity)
    if eos and config.special_tokens_map.get("pad") == eos:
        evidence = "That is harmless, unless a collator masks padding by id: then EOS never reaches the loss."
        remedy = "When fine-tuning, mask by position or give padding a token of its own."
        yield Finding.of(rules.PAD_EQUALS_EOS, f"Padding and EOS are the same token, {eos}.", evidence, remedy)


def _defaults(config: StopConfig) -> Iterator[Finding]:
    settings, stops = config.generation_config or {}, config.info.stop_ids("default", "template")

    numbers = {name: value for name, value in settings.items() if isinstance(value, int | float)}
    for name, (low, high, risk) in _SAFE_DEFAULTS.items():
        if name in numbers and (numbers[name] < low or numbers[name] > high):
            title = f"{name} defaults to {numbers[name]}."
            yield Finding.of(rules.RISKY_DEFAULT, title, risk, "Set it per request instead.")
    if without_stops(settings.get("suppress_tokens"), stops) != settings.get("suppress_tokens"):
        title, evidence = "suppress_tokens bans a stop token.", "The model can never produce it."
        yield Finding.of(rules.STOP_TOKEN_BANNED, title, evidence, "Remove it from that list.")


def _unread_files(config: StopConfig) -> Iterator[Finding]:
    for name, problem in config.unreadable.items():
        remedy = "Repair the file. Libraries fail on it, or ignore it without a word."
        yield Finding.of(rules.INVALID_JSON, f"{name} cannot be read.", problem, remedy)
    if config.tokenizer_problem:
        yield _not_checked("how stop spellings encode", config.tokenizer_problem)
    if not config.knows_default_stops:
        why = "No config.json or generation_config.json could be read."
        yield _not_checked("whether the turn end is a stop token", why)


def _not_checked(what: str, why: str) -> Finding:
    return Finding.of(rules.NOT_CHECKED, f"Not checked: {what}.", why, "Check the complete model.")


def without_stops(banned: Any, stops: tuple[int, ...]) -> Any:
    return [it for it in banned if it not in stops] if isinstance(banned, list) else banned


def _ascii_spelling(spelling: str) -> str:
    return spelling.translate(str.maketrans("｜▁ ", "|__"))
