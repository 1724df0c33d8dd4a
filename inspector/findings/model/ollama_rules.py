"""Faults in an Ollama model's template, stops and limits."""

import re
from collections.abc import Iterator

from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.tokenizing import go_template
from inspector.tokenizing.ollama_setup import OllamaSetup
from inspector.trace.lookalikes import STOP_LOOKALIKE, lookalike_of

# Layout and punctuation that ordinary answers hold.
_ORDINARY = "Yes, it is.\n\n### Steps:\n\n1. **One**; two!\n- Why?\n\n---\n\n```\n\tf({})\n```\n"
_CHECK_CREATED = "Run `ollama create`, then check NAME@http://localhost:11434."


def findings(setup: OllamaSetup) -> Iterator[Finding]:
    for check in (_template, _turn_end, _stops, _limits):
        yield from check(setup)


def stops_inside_turn(setup: OllamaSetup) -> list[str]:
    inside = setup.gguf.template_ends.inside if setup.gguf else ()
    return [stop for stop in setup.modelfile.stop if stop == "</think>" or stop in inside]


def _template(setup: OllamaSetup) -> Iterator[Finding]:
    modelfile, gguf = setup.modelfile, setup.gguf
    remedy = "Add a TEMPLATE with the model's chat format, in Go's syntax. A base model needs none."
    if setup.has_no_template:
        evidence = "Ollama sends a chat's text with no turn markers, so the model continues it and may never stop."
        yield Finding.of(rules.TEMPLATE_MISSING, "The model has no chat template in Ollama.", evidence, remedy)
    elif gguf and modelfile.template is None and not modelfile.renderer:
        evidence = "The GGUF file has none either, so Ollama sends a chat's text with no turn markers."
        if gguf.template:
            evidence = (
                "Ollama 0.24 does not run the GGUF file's Jinja template. It takes one of its own if that looks "
                "much the same, and otherwise sends a chat's text with no turn markers."
            )
            remedy = f"Add a TEMPLATE, or see what Ollama chose. {_CHECK_CREATED}"
        yield Finding.of(rules.TEMPLATE_MISSING, "The Modelfile has no TEMPLATE.", evidence, remedy)
    if "{%" in setup.template and not re.search(r"\{\{[^{}]*\.(Prompt|Messages)", setup.template):
        remedy = "Write it with {{ .Prompt }} or {{ range .Messages }}."
        yield Finding.of(rules.TEMPLATE_FAILS, "The TEMPLATE is Jinja.", "Ollama takes only Go templates.", remedy)
    for marker in go_template.markers(setup.template):
        if gguf and STOP_LOOKALIKE.fullmatch(marker) and marker not in gguf.token_ids:
            lookalike = lookalike_of(marker, gguf.special_tokens)
            rule = rules.STOP_SPELLING_LOOKALIKE if lookalike else rules.STOP_SPELLING_SPLITS
            title = f"The template writes {quote(marker)}, which is not a token of this model."
            evidence = f"It only looks like {lookalike}." if lookalike else "It may be another model's template."
            yield Finding.of(rule, title, evidence, "Use the template that was made for this model.")


def _turn_end(setup: OllamaSetup) -> Iterator[Finding]:
    if not setup.gguf:
        title = "Not checked: the model's stop tokens, and what it inherits."
        yield Finding.of(rules.NOT_CHECKED, title, setup.why_unread, _CHECK_CREATED)
    elif setup.stops_at_turn_end is False:
        title = f"The template ends a turn with {setup.turn_end}, which is neither a stop token nor a stop."
        evidence = f"The stop tokens are: {listed(setup.stop_tokens)}. The stops are: {_listed_stops(setup)}."
        remedy = f'Add PARAMETER stop "{setup.turn_end}". Until then the model runs on past its answer.'
        yield Finding.of(rules.TURN_END_NOT_STOP, title, evidence, remedy)
    elif setup.stops_at_turn_end is None and not setup.has_no_template:
        why = "The template, which is read here and not run, does not settle it."
        if setup.modelfile.template is None:
            why = "It depends on the template that `ollama create` gives the model."
        if setup.modelfile.renderer:
            why = f"The prompt is written by {quote(setup.modelfile.renderer)}, a renderer built into Ollama."
        yield Finding.of(rules.NOT_CHECKED, "Not checked: where a turn ends.", why, "Trace a reply to see how it ends.")


def _stops(setup: OllamaSetup) -> Iterator[Finding]:
    inside, special = stops_inside_turn(setup), setup.gguf.special_tokens if setup.gguf else set()
    for stop in dict.fromkeys(setup.modelfile.stop):
        if stop in inside:
            title = f"The stop {quote(stop)} can come before the answer is over."
            evidence = "The model writes it inside its turn, so stopping there loses the answer or the tool call."
            yield Finding.of(rules.STOP_INSIDE_TURN, title, evidence, "Remove that PARAMETER stop.")
        elif not stop:
            title, evidence = "A stop is empty.", "It matches at the first token, so every answer is empty."
            yield Finding.of(rules.STOP_CUTS_ANSWERS, title, evidence, "Remove it.", severity="error")
        elif stop in _ORDINARY or not stop.strip():
            title = f"The stop {quote(stop)} occurs in ordinary answers."
            evidence = "Ollama cuts the answer there, and reports the same done_reason as for a finished one."
            yield Finding.of(rules.STOP_CUTS_ANSWERS, title, evidence, "Remove it, unless answers should end there.")
        elif miswritten := _miswritten(stop, special):
            yield Finding.of(rules.STOP_MISWRITTEN, f"The stop {quote(stop)} will not match as meant.", *miswritten)


def _miswritten(stop: str, special_tokens: set[str]) -> tuple[str, str] | None:
    """The evidence and the remedy."""
    if re.search(r"\\[nrt](?![a-z])", stop):
        return "A Modelfile has no escapes, so this is a backslash and a letter.", "Type the character itself."
    if re.fullmatch(r"'.+'|“.+”", stop):
        return "Only straight double quotes are removed, so these are part of it.", "Use straight double quotes."
    if re.fullmatch(r'\[\s*["\'].*["\']\s*\]', stop) or re.search(r'[>\]]",?\s+"[<\[]', stop):
        return "The whole list is taken as one stop.", "Write one PARAMETER stop line for each."
    if re.search(r"[>\]]\s+# ", stop):
        return "A comment after a value is part of the value.", "Put the comment on a line of its own."
    if stop not in special_tokens and (token := lookalike_of(stop, special_tokens)):
        return f"It only looks like the token {token}.", f"Write {token} exactly."
    return None


def _limits(setup: OllamaSetup) -> Iterator[Finding]:
    numbers = setup.modelfile.numbers
    risks = {
        "num_predict": (0 < numbers.get("num_predict", -1) < rules.SHORT_LIMIT, "It cuts longer answers."),
        "num_ctx": (0 < numbers.get("num_ctx", -1) < rules.SHORT_LIMIT, "Ollama drops what does not fit, silently."),
        "repeat_penalty": (numbers.get("repeat_penalty", 1) > rules.STRONG_PENALTY, "It lowers any recent EOS."),
        "temperature": (numbers.get("temperature", 1) > rules.HIGH_TEMPERATURE, "EOS often loses the draw."),
    }
    for name, (is_risky, risk) in risks.items():
        if is_risky:
            title = f"{name} defaults to {numbers[name]}."
            yield Finding.of(rules.RISKY_DEFAULT, title, risk, "Set it per request instead.")


def _listed_stops(setup: OllamaSetup) -> str:
    return listed(map(quote, setup.modelfile.stop))
