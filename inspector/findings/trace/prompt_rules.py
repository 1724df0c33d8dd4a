"""A prompt that was built wrongly."""

from collections.abc import Iterator

from inspector.common.wording import count, quote
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.invented_turns import has_speakers
from inspector.trace.lookalikes import STOP_LOOKALIKE, spelled_as_text
from inspector.trace.patterns import STOPPED, end_token_ids, has_content
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_FAIR_CHANCE = 16


def findings(trace: Trace) -> Iterator[Finding]:
    model, prompt, raw = trace.model, trace.prompt, trace.prompt.raw
    ends = end_token_ids(trace)
    if model.has_template:  # a role's marker may be a stop token too, and is the normal cue for a reply
        ends &= set(model.stop_ids("template", "tokenizer", "well_known"))
    if prompt.ids[:2] == [model.bos_id] * 2:
        bos = prompt.tokens[0]
        yield Finding.of(
            rules.BOS_TWICE,
            f"The prompt starts with {bos.label} twice.",
            "The text holds one and the tokenizer or template adds another, which the model never saw in training.",
            "Leave it out of the text, or encode with add_special_tokens=False.",
            fix=_rewritten("Remove it from the prompt", raw, raw and raw.removeprefix(bos.spelling)),
        )
    visible = [token for token in prompt.tokens if token.bytes.strip()]
    # An encoder's input is meant to end with EOS, and EOS alone is how GPT-2 starts a document.
    if not model.encoder_decoder and len(visible) > 1 and visible[-1].token_id in ends:
        last = visible[-1]
        yield Finding.of(
            rules.PROMPT_ENDS_WITH_EOS,
            f"The prompt ends with {last.label}, which tells the model that the text is over.",
            "What follows it is a new document or turn, not an answer.",
            "Remove it. Check add_eos_token in the tokenizer, and add_generation_prompt for a chat.",
            fix=_rewritten("Remove it from the prompt", raw, raw and raw.rstrip().removesuffix(last.spelling)),
        )
    if raw is not None and model.has_template and not any(token.special for token in prompt.tokens[1:]):
        yield Finding.of(
            rules.TEMPLATE_NOT_USED,
            "This model has a chat template, and the prompt did not go through it.",
            "Outside its template a chat model continues the text instead of answering, and may never end its turn.",
            "Send the prompt as a chat, unless this is a base model that only ships with a template.",
            fix=Fix("Run as a chat", {"chat": True}),
        )
    if raw and not model.encoder_decoder and raw.endswith(" ") and raw.rsplit("\n", 1)[-1].strip():
        yield Finding.of(
            rules.TRAILING_SPACE,
            "The prompt ends with a space.",
            "Most words are tokens that begin with their own space, so the likely next words are ruled out.",
            "Remove the space and let the model write it.",
            fix=_rewritten("Remove the space", raw, raw.rstrip(" ")),
        )
    if found := spelled_as_text(prompt.tokens):
        yield Finding.of(
            rules.FOREIGN_STOP_IN_PROMPT,
            f"The prompt holds {quote(found.text)} as plain text, not as a special token.",
            f"This tokenizer splits it into {count(found.pieces, 'piece')}, so it marks no turn's end.",
            "If it is meant as markup, it is another model's: use this model's own chat template.",
        )
    if prompt.tools_dropped:
        yield Finding.of(
            rules.TOOLS_DROPPED,
            "The chat template dropped the tools, so the model never saw them.",
            "It writes the same prompt with them as without.",
            rules.TOOLS_DROPPED.remedy,
        )
    yield from _given_to_base_model(trace)


def _given_to_base_model(trace: Trace) -> Iterator[Finding]:
    model, reason, raw = trace.model, trace.ending.reason, (trace.prompt.raw or "").strip()
    if model.has_template or model.encoder_decoder or reason is Reason.UNRECORDED:
        return
    # A few tokens do not show that a model will not stop.
    if has_content(trace) if reason in STOPPED else len(trace.steps) < _FAIR_CHANCE:
        return
    marker = STOP_LOOKALIKE.search(raw)
    is_chat = has_speakers(raw) or bool(marker and "assistant" in raw[marker.end() :].lower())
    if not is_chat and not raw.endswith(("?", "？")):
        return
    fix = None
    if not is_chat and "\n" not in raw and not raw.startswith("Q:"):
        settings = {"prompt": f"Q: {raw}\nA:", "stop": list(dict.fromkeys([*trace.brakes.stop, "\n"]))}
        fix = Fix("Run as Q: and A:, for a one-line answer", settings)
    yield Finding.of(
        rules.BASE_MODEL_PROMPT,
        f"This looks like a base model, and it was given {'a chat' if is_chat else 'a question'}.",
        f"It has no chat template, and it {'stopped without an answer' if reason in STOPPED else 'did not stop'}.",
        rules.BASE_MODEL_PROMPT.remedy,
        fix=fix,
    )


def _rewritten(label: str, raw: str | None, better: str | None) -> Fix | None:
    return Fix(label, {"prompt": better}) if better and better != raw else None
