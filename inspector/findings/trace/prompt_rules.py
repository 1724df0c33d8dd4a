"""A prompt that was built wrongly."""

from collections.abc import Iterator

from inspector.common.wording import count, quote
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.lookalikes import spelled_as_text
from inspector.trace.patterns import end_token_ids
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    model, prompt, raw = trace.model, trace.prompt, trace.prompt.raw
    ends = end_token_ids(trace)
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


def _rewritten(label: str, raw: str | None, better: str | None) -> Fix | None:
    return Fix(label, {"prompt": better}) if better and better != raw else None
