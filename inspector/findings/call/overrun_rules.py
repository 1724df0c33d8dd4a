"""A model that went past its own turn, or whose special tokens reached the caller."""

import json
import re

from inspector.calls.call import Call
from inspector.calls.requests import read_request
from inspector.common.wording import count, quote
from inspector.findings import rules
from inspector.findings.call.fault import Fault, share_after
from inspector.findings.finding import Finding, Fix
from inspector.findings.trace.invented_turn_rules import TITLES
from inspector.trace.invented_turns import invented_turn, may_be_invented
from inspector.trace.lookalikes import STOP_LOOKALIKE, is_ordinary_text

_SPECIAL = re.compile(rf"{STOP_LOOKALIKE.pattern}|<[|｜][\w▁]{{1,40}}[|｜]>|<start_of_turn>")
# These end a part of a turn in some families, where stopping on them would lose the answer.
_ALSO_ENDS_A_PART = ("<|end|>", "<|flush|>", "<|calls|>")


def fault(call: Call) -> Fault | None:
    leak = _leak(call) if "<" in call.answer else None
    invented = _invented(call) if may_be_invented(call.answer, memoryview(call.request or b"")) else None
    return invented if invented and not (leak and leak.wasted >= invented.wasted) else leak


def _invented(call: Call) -> Fault | None:
    prompt, is_chat = _last_prompt(call)
    if not (found := invented_turn(call.answer, prompt or "", is_chat)):
        return None
    evidence = f"After its own part comes {quote(found.label)}, and {_rest(call, found.start)}."
    if prompt is None:
        evidence += " The log does not hold the prompt, which may have asked for this."
    remedy = f"End the output there with the stop sequence {quote(found.stop)}."
    fix = _stop_at(call, found.stop, found.start)
    finding = Finding.of(rules.INVENTED_TURN, TITLES[found.kind], evidence, remedy, fix=fix)
    return Fault(finding, share_after(call, found.start))


def _leak(call: Call) -> Fault | None:
    answer = call.answer
    if not (found := _SPECIAL.search(answer)) or is_ordinary_text(answer, found):
        return None
    spelling, start = found[0], found.start()
    prompt, is_chat = _last_prompt(call)
    if is_chat and spelling in (prompt or ""):  # it was asked about, or is being copied
        return None
    ends_turn = STOP_LOOKALIKE.fullmatch(spelling) and spelling not in _ALSO_ENDS_A_PART and answer[:start].strip()
    ran_on = ends_turn and answer[found.end() :].strip()
    finding = Finding.of(
        rules.SPECIAL_TOKEN_LEAK,
        f"The answer holds {quote(spelling)}, which spells a special token.",
        f"It comes after {count(start, 'character')}" + (f", and {_rest(call, found.end())}." if ran_on else "."),
        "Check the server's chat template and stop tokens against the model's own, with `stop-inspector check`.",
        fix=_stop_at(call, spelling, start) if ends_turn else None,
    )
    return Fault(finding, share_after(call, start) if ran_on else 0)


def _rest(call: Call, start: int) -> str:
    return f"it runs on for {count(len(call.answer) - start, 'character')}"


def _last_prompt(call: Call) -> tuple[str | None, bool]:
    """The raw prompt or the user's last message, if the log has it, and whether the call was a chat."""
    body = json.loads(bytes(call.request)) if call.request else None
    prompt = read_request(body, call.api).prompt if isinstance(body, dict) else ()
    if isinstance(prompt, str):
        return prompt or None, not prompt and call.api != "openai-completions"
    asked = (message["content"] for message in reversed(prompt) if message["role"] == "user")
    return next(asked, None), call.api != "openai-completions"


def _stop_at(call: Call, stop: str, start: int) -> Fix | None:
    """Tried on the logged text: a sequence that occurs earlier, in the reasoning too, would cut real output."""
    if stop in call.stop or stop in call.reasoning or call.answer.find(stop) != start or call.tool_calls:
        return None
    outcome = f"ends after {count(start, 'character')}"
    return Fix(f"Add the stop sequence {quote(stop)}", {"stop": [*call.stop, stop]}, outcome=outcome)
