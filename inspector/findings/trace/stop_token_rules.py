"""Faults in the model's own way of stopping."""

from collections.abc import Iterator

from inspector.common.wording import count, listed, percent, quote
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.findings.trace.sampler_rules import without_pushes
from inspector.trace.lookalikes import is_mention, spelled_as_text
from inspector.trace.patterns import (
    delivered,
    end_token_ids,
    has_content,
    named_pushes,
    only_closes_reasoning,
    stop_pushes,
    unheeded_end,
)
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_TURN_HEADERS = ("user\n", "assistant\n")


def findings(trace: Trace) -> Iterator[Finding]:
    unheeded = unheeded_end(trace)
    if unheeded is not None:
        yield _ran_on(trace, unheeded)
    if trace.ending.reason is Reason.STOP_TOKEN:
        yield from _too_early(trace)
    yield from _untrained(trace)
    yield from _spelled_out(trace)
    yield from _leaked(trace, unheeded)


def _ran_on(trace: Trace, index: int) -> Finding:
    step, in_force = trace.steps[index], listed(trace.token(token_id).label for token_id in trace.stop_ids)
    return Finding.of(
        rules.TURN_END_NOT_STOP,
        f"The model ended its turn with {step.label}, which is not a stop token, and ran on.",
        f"It came at step {index} with probability {percent(step.probability)}, and "
        f"{count(trace.ending.tokens - index - 1, 'more token')} followed. Stop tokens in force: {in_force}.",
        f"Add id {step.token_id} to eos_token_id in generation_config.json, or to the request's stop tokens.",
        index,
        Fix("Add it to the stop tokens", {"stop_tokens": [*trace.stop_ids, step.token_id]}),
    )


def _too_early(trace: Trace) -> Iterator[Finding]:
    ending = trace.ending
    index, step = ending.tokens - 1, trace.steps[ending.tokens - 1]
    if step.forced:
        return
    evidence = f"{step.label} came at step {index} with probability {percent(step.probability)}."
    in_reasoning = trace.turn.ended_in == "reasoning"
    if (pushes := stop_pushes(trace, index)) and (in_reasoning or not has_content(trace)):
        rule = rules.STOP_INSIDE_REASONING if in_reasoning else rules.EMPTY_ANSWER
        title = f"With {named_pushes(pushes)}, the output ended before the answer began."
        remedy = "The stop token was not the model's first choice there. Push it less."
        yield Finding.of(rule, title, evidence, remedy, index, without_pushes(pushes))
    elif in_reasoning:
        title = "A stop token ended the output in its reasoning, before the answer."
        others = [token_id for token_id in trace.stop_ids if token_id != step.token_id]
        if others and step.token_id not in trace.model.stop_ids("template", "tokenizer"):
            remedy = f"Remove {step.label} from the stop tokens. Keep only those that end a whole turn."
            fix = Fix("Remove it from the stop tokens", {"stop_tokens": others})
        else:
            remedy, fix = "The model ended its turn without answering. Run it again, or turn thinking off.", None
        yield Finding.of(rules.STOP_INSIDE_REASONING, title, evidence, remedy, index, fix)
    elif not has_content(trace):
        remedy = "The prompt may read as already complete. Rephrase it, or hold EOS back with min_tokens."
        floor = ending.tokens + 1
        # If one floor brought only blank text, a slightly higher one would too.
        fix = None if trace.sampling.min_tokens else Fix(f"Run with min_tokens {floor}", {"min_tokens": floor})
        yield Finding.of(rules.EMPTY_ANSWER, "The model stopped before it said anything.", evidence, remedy, index, fix)


def _untrained(trace: Trace) -> Iterator[Finding]:
    """Low scores alone prove nothing, as a long answer has them too. The model must also have left its turn."""
    if not trace.prompt.messages or trace.turn.tool_calls or trace.turn.ended_in != "answer":
        return  # a tool call has an end of its own, and reasoning is not the end of a turn
    steps, turn_ends = delivered(trace), trace.model.stop_ids("template")
    scores = [step.score_of(token_id) for step in steps for token_id in turn_ends]
    chances = [score.probability for score in scores if score.probability is not None]
    if not chances or len(chances) < len(scores) or max(chances) >= rules.UNTRAINED_BELOW:
        return
    ends, prompt = end_token_ids(trace), trace.prompt.text
    steps = tuple(step for n, step in enumerate(steps) if not stop_pushes(trace, n))  # not the model's own choice
    steps = tuple(step for step in steps if step.token_id in ends and not only_closes_reasoning(trace, step))
    left = [f"ended the text with {step.label}" for step in steps if not step.forced]
    left += [f"began another turn with {quote(it)}" for it in _TURN_HEADERS if it in trace.ending.text and it in prompt]
    if left:
        yield Finding.of(
            rules.TURN_END_UNTRAINED,
            f"The model does not seem to have learned {trace.token(turn_ends[0]).label}, its template's turn end.",
            f"It {left[0]}, and never gave the turn end more than {percent(max(chances))}.",
            "Use the instruct weights, or check that this token reached the loss in fine-tuning.",
        )


def _spelled_out(trace: Trace) -> Iterator[Finding]:
    found = spelled_as_text(delivered(trace))
    if found and found.text in trace.ending.text:
        # An answer that is about the token would lose the rest of its sentence to this stop sequence.
        is_about_it = is_mention(trace.ending.text, found.text)
        yield Finding.of(
            rules.STOP_SPELLED_AS_TEXT,
            f"The model wrote {quote(found.text)} as plain text, which stops nothing.",
            f"It took {count(found.pieces, 'ordinary token')} from step {found.start}. "
            "It is another model's stop token, a look-alike, or split by this tokenizer.",
            "End training examples with this tokenizer's own EOS. Until then, use the text as a stop sequence.",
            found.start,
            None if is_about_it else Fix("Add it as a stop sequence", {"stop": [*trace.brakes.stop, found.text]}),
        )


def _leaked(trace: Trace, unheeded: int | None) -> Iterator[Finding]:
    ends = {*end_token_ids(trace), *trace.stop_ids}
    first = int(trace.model.encoder_decoder)  # an encoder-decoder's output opens with BOS or a language tag
    returned = len(trace.text_with_special_tokens)
    leaks = [(n, step) for n, step in enumerate(delivered(trace)) if step.special and step.token_id not in ends]
    leaks = [(n, step) for n, step in leaks if n >= first and step.offset < returned]
    # The markers around reasoning and tool calls belong there.
    answers = [range(span.start, span.end) for span in trace.turn.spans if span.part == "answer"]
    leaks = [(n, step) for n, step in leaks if any(step.offset in answer for answer in answers)]
    if leaks:
        # Tool calls and reasoning channels use special tokens by design, and such a run still ends well.
        by_design = trace.ending.reason is Reason.STOP_TOKEN and unheeded is None
        yield Finding.of(
            rules.SPECIAL_TOKEN_LEAK,
            f"Special tokens appear inside the output: {listed(list(dict.fromkeys(it.label for _, it in leaks))[:4])}.",
            f"The first is at step {leaks[0][0]}. They are left out here, but a decoder that keeps them shows them.",
            "Decode with skip_special_tokens=True. If one of them opens a new turn, make it a stop token.",
            leaks[0][0],
            severity="note" if by_design else "warning",
        )
