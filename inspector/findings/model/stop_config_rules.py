"""The rules that a model's stop set-up is held to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inspector.common.errors import gist
from inspector.common.wording import listed, quote
from inspector.findings.finding import Finding, Severity
from inspector.findings.model.stop_config import Setup
from inspector.tokenizing.stop_sources import config_value
from inspector.trace.engines import ENGINES, default_stop_ids
from inspector.trace.lookalikes import STOP_LOOKALIKE
from inspector.trace.model_info import Source
from inspector.trace.tokens import Token

FILES: dict[Source, str] = {
    "config": "config.json",
    "generation_config": "generation_config.json",
    "tokenizer": "the tokenizer",
}
_SAMPLE_CHAT = [{"role": "user", "content": "Question"}, {"role": "assistant", "content": "Answer"}]
_SHORT_LIMIT, _STRONG_PENALTY, _HOT = 256, 1.2, 1.5


def faults(setup: Setup) -> Iterator[Finding]:
    for rule in (_turn_end, _ids, _agreement, _template, _added_tokens, _defaults):
        yield from rule(setup)


def engine_stop_ids(setup: Setup, engine: str) -> tuple[int, ...]:
    rule, ids = ENGINES[engine], setup.info.stop_ids()
    if setup.is_gguf:
        rule = replace(rule, stop_sources=("default", *rule.stop_sources))
    return default_stop_ids(
        rule, setup.info, [Token(token_id=n, bytes=setup.spellings.get(n, "").encode()) for n in ids]
    )


def _turn_end(setup: Setup) -> Iterator[Finding]:
    if not setup.knows_default:
        return
    stops = engine_stop_ids(setup, "llama.cpp" if setup.is_gguf else "transformers")
    place = "the file's eos or eot token id" if setup.is_gguf else "eos_token_id in generation_config.json"
    evidence = f"The stop tokens are: {listed(map(setup.label, stops))}."
    for token_id in setup.info.stop_ids("template"):
        if token_id not in stops:
            title = f"The template ends a turn with {setup.label(token_id)}, which is not a stop token."
            remedy = f"Add {token_id} to {place}. Until then the model runs on past its answer."
            yield Finding("turn_end_not_stop", "error", title, evidence, remedy)
        if setup.spellings[token_id] not in setup.specials:
            title = f"The turn end {setup.label(token_id)} is not marked as a special token."
            remedy = "Mark it as special; in GGUF, give it the type CONTROL."
            yield Finding("turn_end_not_special", "warning", title, "Decoders will print it in answers.", remedy)
    if not stops:
        yield Finding(
            "no_stop_token", "error", "The model has no stop token.", "Only a limit ends its output.", f"Set {place}."
        )


def _ids(setup: Setup) -> Iterator[Finding]:
    info = setup.info
    for token_id in info.stop_ids(*FILES, "template"):
        where = listed(name for source, name in FILES.items() if token_id in info.stop_ids(source))
        if not 0 <= token_id < info.id_limit:
            title = f"The stop token {setup.label(token_id)} is outside the model's vocabulary."
            evidence = f"The model can never produce it. It is named by {'the template' if where == 'none' else where}."
            yield Finding(
                "id_out_of_range", "error", title, evidence, "Use a real token's id, or resize the embeddings."
            )
        elif is_ordinary(setup, token_id):
            severity: Severity = "error" if info.stop_ids("default") == (token_id,) else "warning"
            title = f"The stop id {token_id} names the ordinary token {quote(setup.spellings[token_id])}."
            evidence = f"It is in {where}, and was probably copied from a model with another tokenizer."
            yield Finding("id_names_other_token", severity, title, evidence, "Use the id of this tokenizer's own EOS.")
    for token_id, spelling in setup.declared.items():
        if setup.ids.get(spelling) != token_id and spelling in (*setup.turn_ends, setup.roles.get("eos")):
            title = f"tokenizer_config.json gives {spelling} the id {token_id}, but the tokenizer does not."
            evidence = f"The tokenizer has it as {setup.ids.get(spelling)}, and has {setup.label(token_id)}."
            yield Finding("id_names_other_token", "error", title, evidence, "Save the tokenizer again as a whole.")
    for source, settings in (("config", setup.config), ("generation_config", setup.generation)):
        value = config_value(settings, "eos_token_id")
        if any(type(it) is not int and it is not None for it in (value if isinstance(value, list) else [value])):
            title = f"eos_token_id in {source}.json is not a whole number or a list of them."
            yield Finding("id_not_a_number", "error", title, f"It is {value!r}.", "Write token ids without quotes.")


def is_ordinary(setup: Setup, token_id: int) -> bool:
    """Known to be plain text, and no way of ending that this model's tokenizer or template names."""
    spelling = setup.spellings.get(token_id)
    is_meant = token_id in setup.info.stop_ids("tokenizer", "template", "well_known")
    return spelling is not None and spelling not in setup.specials and not is_meant


def _agreement(setup: Setup) -> Iterator[Finding]:
    info = setup.info
    named = {name: info.stop_ids(source) for source, name in FILES.items() if info.stop_ids(source)}
    if setup.knows_default and not setup.is_gguf and set(info.stop_ids(*FILES)) - set(info.stop_ids("default")):
        evidence = "; ".join(f"{name} has {listed(map(setup.label, ids))}" for name, ids in named.items()) + "."
        remedy = "Engines read different files. List every stop token in generation_config.json."
        yield Finding(
            "sources_disagree", "warning", "The model's files disagree about its stop tokens.", evidence, remedy
        )


def _template(setup: Setup) -> Iterator[Finding]:
    if not setup.template:
        return
    try:
        chat = setup.render(_SAMPLE_CHAT)
    except Exception as error:  # a template can raise anything
        title = "The chat template cannot render a question and an answer."
        yield Finding("template_fails", "error", title, gist(error), "Repair the template.")
        return
    strays = [found for found in STOP_LOOKALIKE.findall(chat) if found not in setup.ids] if setup.ids else []
    for spelling in dict.fromkeys(strays):
        twin = next((it for it in setup.specials if _plain(it) == _plain(spelling)), None)
        evidence = f"It only looks like {twin}." if twin else "It is split into ordinary pieces, and ends nothing."
        title = f"The template writes {quote(spelling)}, which is not a token of this tokenizer."
        code = "stop_spelling_lookalike" if twin else "stop_spelling_splits"
        yield Finding(
            code, "error", title, evidence, "Use the tokenizer's exact spelling, or the template made for it."
        )
    if not setup.turn_ends and not strays and setup.ids:
        title = "The template puts no special token after a reply."
        remedy = "End each assistant turn with eos_token, or rely on a stop sequence."
        yield Finding("no_turn_end", "warning", title, "A model trained through it never learns to stop.", remedy)
    if (bos := setup.roles.get("bos")) and chat.startswith(bos) and (setup.adds_bos or chat.startswith(bos * 2)):
        title = f"Rendering a chat and then encoding the text gives {bos} twice."
        remedy = "Encode rendered text with add_special_tokens=False, as apply_chat_template does."
        yield Finding("bos_twice", "warning", title, "The template writes one, and another is added.", remedy)


def _added_tokens(setup: Setup) -> Iterator[Finding]:
    eos = setup.roles.get("eos")
    if setup.adds_eos and not config_value(setup.config, "is_encoder_decoder"):
        evidence = "A raw prompt then reads as a finished text, and the model starts another."
        severity: Severity = "error" if setup.config else "warning"
        yield Finding(
            "eos_appended", severity, f"The tokenizer appends {eos} to prompts.", evidence, "Turn add_eos_token off."
        )
    if eos and setup.roles.get("pad") == eos:
        evidence = "That is harmless, unless a collator masks padding by id: then EOS never reaches the loss."
        remedy = "When fine-tuning, mask by position or give padding a token of its own."
        yield Finding("pad_equals_eos", "note", f"Padding and EOS are the same token, {eos}.", evidence, remedy)


def _defaults(setup: Setup) -> Iterator[Finding]:
    settings, stops = setup.generation or {}, setup.info.stop_ids("default", "template")

    def number(name: str, otherwise: float) -> float:
        return settings[name] if isinstance(settings.get(name), int | float) else otherwise

    risks = {
        "min_length": number("min_length", 0) > 0 and "EOS is masked until then, so short answers are padded out.",
        "min_new_tokens": number("min_new_tokens", 0) > 0
        and "EOS is masked until then, so short answers are padded out.",
        "max_length": number("max_length", _SHORT_LIMIT) < _SHORT_LIMIT
        and "It counts the prompt too, and cuts answers.",
        "max_new_tokens": number("max_new_tokens", _SHORT_LIMIT) < _SHORT_LIMIT and "It cuts longer answers.",
        "repetition_penalty": number("repetition_penalty", 1) > _STRONG_PENALTY and "It lowers any EOS in the prompt.",
        "temperature": number("temperature", 1) > _HOT and "EOS often loses the draw even when it leads.",
    }
    for name, risk in risks.items():
        if risk:
            yield Finding(
                "risky_default", "warning", f"{name} defaults to {settings[name]}.", risk, "Set it per request instead."
            )
    if without_stops(settings.get("suppress_tokens"), stops) != settings.get("suppress_tokens"):
        title, evidence = "suppress_tokens bans a stop token.", "The model can never produce it."
        yield Finding("stop_token_banned", "error", title, evidence, "Remove it from that list.")


def without_stops(banned: Any, stops: tuple[int, ...]) -> Any:
    return [it for it in banned if it not in stops] if isinstance(banned, list) else banned


def _plain(spelling: str) -> str:
    return spelling.translate(str.maketrans("｜▁ ", "|__"))
