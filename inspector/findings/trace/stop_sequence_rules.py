"""Stop sequences that fired too early, nearly fired, or would behave otherwise elsewhere."""

import re
from collections.abc import Iterator
from dataclasses import replace

from inspector.common.wording import quote, unescape
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.chat_headers import user_header
from inspector.trace.lookalikes import lookalike_of
from inspector.trace.matcher import Hit
from inspector.trace.patterns import end_token_ids, has_content, step_at
from inspector.trace.stop_rule import Reason
from inspector.trace.tokens import Token
from inspector.trace.trace import Trace


def findings(trace: Trace) -> Iterator[Finding]:
    if not trace.brakes.stop:
        return
    hit = trace.matcher().first_hit(trace.stream)
    too_early = None
    if hit and trace.ending.reason is Reason.STOP_SEQUENCE:
        if too_early := _before_answer(trace, hit):
            yield too_early
        yield from _inside_token(trace, hit)
    for sequence in dict.fromkeys(trace.brakes.stop):
        if sequence != trace.ending.matched:
            yield from _spells_special(trace, sequence)
            if nearly := _looks_like_special(trace, sequence) or next(_nearly_matched(trace, sequence), None):
                yield nearly
        elif not too_early:
            yield from _spells_special(trace, sequence)
    if trace.ending.finish_reason == "length":
        yield from _cut_in_half(trace)


def removal_of(trace: Trace, sequence: str) -> Fix:
    return Fix("Remove this stop sequence", {"stop": _others(trace, sequence)})


def _others(trace: Trace, sequence: str) -> list[str]:
    return [other for other in trace.brakes.stop if other != sequence]


def _before_answer(trace: Trace, hit: Hit) -> Finding | None:
    sequence = hit.matched or ""
    if trace.turn.ended_in == "reasoning":
        rule, when = rules.STOP_INSIDE_REASONING, "in the reasoning, before the answer"
        remedy = "Remove it and apply it to the answer yourself, or turn thinking off."
    elif _closes_reply_header(trace, hit):
        rule, when = rules.STOP_EMPTIED_ANSWER, "in the header of the reply, before the answer"
        remedy = "Remove this stop sequence: the template writes it before every message."
    elif not has_content(trace):
        rule, when = rules.STOP_EMPTIED_ANSWER, "before any text, so the answer is empty"
        remedy = "Remove it or use a longer one, or end the prompt with what the model starts with."
    else:
        return None
    title = f"The stop sequence {quote(sequence)} fired {when}."
    evidence = f"It matched at step {hit.step}, in the token {trace.steps[hit.step].label}."
    return Finding.of(rule, title, evidence, remedy, hit.step, removal_of(trace, sequence))


def _closes_reply_header(trace: Trace, hit: Hit) -> bool:
    """Some templates leave the reply's header open, for the model to name a channel or recipient and then close it."""
    step = trace.steps[hit.step]
    if not step.special or not (header := user_header(trace)):
        return False
    opener, *later = header.specials
    is_left_open = opener.spelling in header.cue and step.spelling not in header.cue.rpartition(opener.spelling)[2]
    return is_left_open and any(token.token_id == step.token_id for token in later)


def _inside_token(trace: Trace, hit: Hit) -> Iterator[Finding]:
    step = trace.steps[hit.step]
    if hit.end < trace.stream.full.edges[hit.step + 1] and not step.special:
        title = f"The stop sequence {quote(hit.matched or '')} ends in the middle of a token."
        evidence = f"It matched at step {hit.step}, in the token {step.label}."
        remedy = "Match on decoded text. Comparing token ids, or asking whether the text ends with it, misses this."
        yield Finding.of(rules.STOP_INSIDE_TOKEN, title, evidence, remedy, hit.step)


def _spells_special(trace: Trace, sequence: str) -> Iterator[Finding]:
    if token := next((token for token in trace.specials_in(sequence) if token.token_id not in trace.stop_ids), None):
        fix = _as_stop_token(trace, sequence, token)
        yield Finding.of(
            rules.STOP_SPELLS_SPECIAL,
            f"The stop sequence {quote(sequence)} spells a special token, so some engines will never see it.",
            f"{token.label} is id {token.token_id}. vLLM and llama.cpp remove special tokens before they match.",
            "Make it a stop token instead." if fix else "Make it a stop token only if it never comes in mid-turn.",
            fix=fix,
        )


def _as_stop_token(trace: Trace, sequence: str, token: Token) -> Fix | None:
    """Only for a token that is known to come after the answer: one that ends a turn, or alone opens the user's."""
    header = user_header(trace)
    if token.token_id not in end_token_ids(trace) and not (header and header.text == token.spelling):
        return None
    stop_tokens = list(dict.fromkeys([*trace.stop_ids, token.token_id]))
    return Fix("Make it a stop token", {"stop": _others(trace, sequence), "stop_tokens": stop_tokens})


def _looks_like_special(trace: Trace, sequence: str) -> Finding | None:
    specials = {it.spelling: it for it in (*trace.prompt.tokens, *trace.steps, *trace.candidates) if it.special}
    if trace.specials_in(sequence) or not (meant := lookalike_of(sequence, specials)):
        return None
    token = specials[meant]
    step = trace.stream.first_step.get(token.token_id)
    fix = _as_stop_token(trace, sequence, token)
    return Finding.of(
        rules.STOP_NEARLY_MATCHED,
        f"The stop sequence {quote(sequence)} only looks like the special token {token.label}.",
        "Their characters differ, so it does not match that token.",
        f"Use id {token.token_id} as a stop token, if it never comes in mid-turn.",
        step if step is not None and step < trace.ending.tokens else None,
        fix and replace(fix, label="Stop on the real token"),
    )


def _nearly_matched(trace: Trace, sequence: str) -> Iterator[Finding]:
    text = trace.text_with_special_tokens
    for difference, pattern in _variants(sequence):
        if (match := re.search(pattern, text)) and match[0] != sequence:
            index = step_at(trace, match.start())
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
