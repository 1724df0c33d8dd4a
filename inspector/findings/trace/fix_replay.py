"""A fix is offered only if the back end can carry it out, and a replay, where it can tell, shows no harm."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace

from inspector.common.errors import InspectorError
from inspector.common.wording import one_line, tail
from inspector.findings import rules
from inspector.findings.finding import Finding, Fix
from inspector.trace.patterns import STOPPED, has_content
from inspector.trace.settings import SAMPLING_RANGES, Brakes
from inspector.trace.stop_rule import Reason
from inspector.trace.trace import Trace

_BRAKES = {field.name for field in fields(Brakes)}
_LOSSES = {rules.STOP_EMPTIED_ANSWER.code, rules.STOP_INSIDE_REASONING.code, rules.STRUCTURE_CUT.code}


def moves_brakes_only(fix: Fix) -> bool:
    return not fix.run_on and fix.settings.keys() <= _BRAKES


def under_fix(trace: Trace, fix: Fix) -> Trace:
    """The same steps under the brakes that the fix sets."""
    return trace.with_brakes(_brakes_of(trace, fix))


def outcome_of(trace: Trace) -> str:
    ending = trace.ending
    text = trace.turn.answer.strip() or ending.text.strip()
    place = f", at {one_line(tail(text, 24))}" if text else ""
    return f"{'ends' if ending.reason in STOPPED else 'reaches the limit'} after {ending.length}{place}"


def new_harm(before: Sequence[Finding], after: Sequence[Finding], fixed: Trace) -> Finding | None:
    """An error, or an ending inside the answer, that the run did not have before."""
    known = {finding.code for finding in before}
    is_stopped = fixed.ending.reason in STOPPED
    harms = (it for it in after if it.severity == "error" or (is_stopped and it.code in _LOSSES))
    return next((finding for finding in harms if finding.code not in known), None)


def proven_fix(
    finding: Finding, trace: Trace, found: Sequence[Finding], read: Callable[[Trace], list[Finding]]
) -> Fix | None:
    """The finding's fix, with its outcome where a replay can tell. `found` is what `read` finds in the trace."""
    fix, capabilities = finding.fix, trace.model.capabilities
    if fix is None:
        return None
    if not moves_brakes_only(fix):
        is_accepted = all(name in capabilities.sampling for name in fix.settings if name in SAMPLING_RANGES)
        return fix if is_accepted and (capabilities.continues or (capabilities.reloads and not fix.run_on)) else None
    try:
        fixed = _replayed(trace, fix)
    except InspectorError:  # such as one stop sequence more than is allowed
        return None
    if fixed.ending.reason is Reason.UNRECORDED:
        # A server stops on its own stop tokens whatever it is asked, so running it again would show no more.
        can_run_again = capabilities.reloads and "stop_tokens" not in fix.settings and not trace.remark
        if not (capabilities.continues or can_run_again):
            return None
        return None if new_harm(found, read(fixed), fixed) else fix
    after = read(fixed)
    remains = any((it.code, it.step, it.title) == (finding.code, finding.step, finding.title) for it in after)
    if remains or not has_content(fixed) or _loses_text(finding, trace, fixed) or new_harm(found, after, fixed):
        return None
    return replace(fix, outcome=outcome_of(fixed))


def _brakes_of(trace: Trace, fix: Fix) -> Brakes:
    return trace.brakes_with(*map(fix.settings.get, ("stop", "stop_tokens", "max_tokens", "eos_bias")))


def _replayed(trace: Trace, fix: Fix) -> Trace:
    brakes = _brakes_of(trace, fix)
    is_biased = brakes.eos_bias or trace.brakes.eos_bias or trace.displaced
    # With other stop tokens each step is scored afresh, so only those needed are kept.
    if brakes.stop_tokens != trace.brakes.stop_tokens and not is_biased:
        ending = trace.ending_under(trace.matcher(brakes))
        if ending.reason in STOPPED:
            return replace(trace, brakes=brakes, steps=trace.steps[: ending.tokens])
    return trace.with_brakes(brakes)


def _loses_text(finding: Finding, trace: Trace, fixed: Trace) -> bool:
    """A fix may remove what follows the fault, and nothing that came before it."""
    if finding.step is None:
        return not fixed.ending.text.startswith(trace.ending.text.rstrip())
    sound = trace.text_with_special_tokens[: trace.steps[finding.step].offset]
    return not fixed.text_with_special_tokens.startswith(sound.rstrip())
