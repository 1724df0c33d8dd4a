"""Stop sequences that fired too early, nearly fired, or would behave otherwise elsewhere."""

import re
from collections.abc import Iterator

from inspector.common.wording import quote, unescape
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.matcher import Hit
from inspector.trace.patterns import delivered, open_reasoning
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    hit = trace.matcher().first_hit(trace.stream)
    if hit and trace.ending.reason is Reason.STOP_SEQUENCE:
        yield from _fired(trace, hit)
    for sequence in dict.fromkeys(trace.brakes.stop):
        yield from _spells_special(trace, sequence)
        if sequence != trace.ending.matched:
            yield from _nearly_matched(trace, sequence)
    if trace.ending.finish_reason == "length":
        yield from _cut_in_half(trace)


def _fired(trace: Trace, hit: Hit) -> Iterator[Finding]:
    sequence, step = hit.matched or "", trace.steps[hit.step]
    evidence = f"It matched at step {hit.step}, in the token {step.label}."
    remove = Fix("Remove this stop sequence", {"stop": [other for other in trace.brakes.stop if other != sequence]})
    if not trace.ending.text.strip():
        title = f"The stop sequence {quote(sequence)} fired before any text, so the answer is empty."
        remedy = "Use a longer stop sequence, or end the prompt with what the model starts with."
        yield Finding.of(rules.STOP_EMPTIED_ANSWER, title, evidence, remedy, hit.step, remove)
    elif tag := open_reasoning(trace):
        title = f"The stop sequence {quote(sequence)} fired inside an open {tag} block, before the answer."
        remedy = "Apply it to the answer yourself once the reasoning has closed, or turn thinking off."
        yield Finding.of(rules.STOP_INSIDE_REASONING, title, evidence, remedy, hit.step, remove)
    if hit.end < trace.stream.full.edges[hit.step + 1] and not step.special:
        title = f"The stop sequence {quote(sequence)} ends in the middle of a token."
        remedy = "Match on decoded text. Comparing token ids, or asking whether the text ends with it, misses this."
        yield Finding.of(rules.STOP_INSIDE_TOKEN, title, evidence, remedy, hit.step)


def _spells_special(trace: Trace, sequence: str) -> Iterator[Finding]:
    if token := next((token for token in trace.specials_in(sequence) if token.token_id not in trace.stop_ids), None):
        others = [other for other in trace.brakes.stop if other != sequence]
        yield Finding.of(
            rules.STOP_SPELLS_SPECIAL,
            f"The stop sequence {quote(sequence)} spells a special token, so some engines will never see it.",
            f"{token.label} is id {token.token_id}. vLLM and llama.cpp remove special tokens before they match.",
            "Make it a stop token instead.",
            fix=Fix("Make it a stop token", {"stop": others, "stop_tokens": [*trace.stop_ids, token.token_id]}),
        )


def _nearly_matched(trace: Trace, sequence: str) -> Iterator[Finding]:
    text = trace.text_with_special_tokens
    for difference, pattern in _variants(sequence):
        if (match := re.search(pattern, text)) and match[0] != sequence:
            index = next(n for n, step in enumerate(delivered(trace)) if step.offset + len(step.text) > match.start())
            stop = [match[0] if other == sequence else other for other in trace.brakes.stop]
            yield Finding.of(
                rules.STOP_NEARLY_MATCHED,
                f"The stop sequence {quote(sequence)} nearly matched: {difference}.",
                f"The model wrote {quote(match[0])} at step {index}.",
                "Stop sequences match exactly. Use the text that the model writes.",
                index,
                Fix("Use what the model wrote", {"stop": stop}),
            )
            return


def _variants(sequence: str) -> Iterator[tuple[str, str]]:
    if (meant := unescape(sequence)) != sequence:
        yield "it holds a backslash and a letter where a real newline or tab was meant", re.escape(meant)
    # Whole words only, so that "END" is not found in "friend".
    start, end = _word_boundaries(sequence[0], sequence[-1])
    yield "only the letter case differs", f"(?i){start}{re.escape(sequence)}{end}"
    parts = re.findall(r"\w+|[^ ]", sequence)
    # ". " differs from "." on purpose, to spare numbers such as 3.14.
    if len("".join(parts)) > 1 or any(map(str.isalnum, parts)):
        start, end = _word_boundaries(parts[0], parts[-1])
        yield "only spaces differ", start + "[ \r]{0,4}".join(map(re.escape, parts)) + end


def _word_boundaries(first: str, last: str) -> tuple[str, str]:
    return r"(?<!\w)" if first.isalnum() else "", r"(?!\w)" if last.isalnum() else ""


def _cut_in_half(trace: Trace) -> Iterator[Finding]:
    text = trace.ending.text
    for sequence in trace.brakes.stop:
        begun = next((sequence[:n] for n in range(len(sequence) - 1, 0, -1) if text.endswith(sequence[:n])), "")
        if begun.strip():
            yield Finding.of(
                rules.STOP_CUT_IN_HALF,
                f"The limit fell inside what may be the stop sequence {quote(sequence)}.",
                f"The text ends with {quote(begun)}, which reaches the caller.",
                "Allow a few more tokens. When streaming, llama.cpp holds such text back and then loses it.",
                trace.ending.tokens - 1,
            )
            return
