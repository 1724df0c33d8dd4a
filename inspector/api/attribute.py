"""Measuring an attribution: the prompt is sent without each part in turn, from coarse parts to fine."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace

from inspector.analysis.attribution import MOST_BUDGET, Attribution, PromptPart, default_step, part_name, written
from inspector.analysis.prompt_parts import Span, grouped, other_content, split_prompt, texts_of, without
from inspector.backends.interface import Backend, EosScorer
from inspector.common.errors import InspectorError, check_whole
from inspector.common.progress import Progress, cancellable
from inspector.tokenizing.chat_template import TemplateRefusedError
from inspector.trace.request import Message, TextOrMessages
from inspector.trace.result import Status
from inspector.trace.trace import Prompt, Trace

_GROUPS = 6  # how many passages a long text is split into at a time
_PROBE = "Zq7"
_INSTRUCTING_ROLES = ("system", "developer")


def attribute(backend: Backend, trace: Trace, step: int | None, budget: int, progress: Progress) -> Attribution:
    check_whole("The budget", budget, 1, MOST_BUDGET)
    if trace.prompt.is_ids:
        raise InspectorError("This prompt was given as token ids, so it has no messages or sentences to leave out.")
    if not trace.steps:
        raise InspectorError("This trace has no steps, so there is no EOS to explain.")
    if not trace.stop_ids:
        raise InspectorError("No stop token is in force, so there is no EOS to measure.")
    step = default_step(trace) if step is None else step
    check_whole("step", step, 0, len(trace.steps) - 1)
    ids = [it.token_id for it in trace.steps]
    known = next((index for index, token_id in enumerate(ids) if token_id < 0), len(ids))
    if known <= step:
        raise InspectorError(f"The server did not give the token id of step {known}, so it cannot be sent back.")

    ablation = _Ablation(backend, Attribution(trace=trace, step=int(step), budget=budget), progress)
    try:
        with cancellable(ablation.report), backend.eos_scorer(trace, ids[:known]) as score:
            ablation.run(score)
    except KeyboardInterrupt:
        return ablation.result(Status.CANCELLED)
    except InspectorError as error:
        error.partial = ablation.result(Status.FAILED)
        raise
    return ablation.result(Status.WHOLE)


class _Ablation:
    def __init__(self, backend: Backend, empty: Attribution, progress: Progress) -> None:
        self._backend, self._so_far, self._progress = backend, empty, progress
        self._prompt = written(empty.trace)
        self._outermost = split_prompt(self._prompt)
        self._total = self._left = sum(map(self._size, self._outermost))
        self._parts: list[PromptPart] = []
        self._waiting: list[tuple[float, tuple[int, ...], Span]] = []

    def run(self, score: EosScorer) -> None:
        self.report()
        self._so_far = replace(self._so_far, probabilities=tuple(score(self._encoded(self._prompt))))
        self._add(self._outermost, math.inf)
        while self._waiting and len(self._parts) < self._so_far.budget:
            self.report()
            _, _, span = heapq.heappop(self._waiting)
            part = self._measure(span, score)
            self._parts.append(part)
            self._left -= span.kind not in ("messages", "passage")
            if not self._is_one_sentence(span):
                change = self._so_far.change(part, self._so_far.step)
                self._add(span.inner, abs(change or 0) if part.probabilities else math.inf)
            elif not part.probabilities:  # the message has to stay, but it can be emptied
                self._left, self._total = self._left + 1, self._total + 1
                self._add(span.inner, math.inf)

    def report(self) -> None:
        done, most = len(self._parts), min(self._total, self._so_far.budget)
        if self._so_far.probabilities:
            self._progress(f"Leaving out part {done + 1:,} of {most:,}", done / most)
        else:
            self._progress("Measuring EOS with the whole prompt", None)

    def result(self, status: Status) -> Attribution:
        parts = tuple(sorted(self._parts, key=lambda part: part.span.order))
        return replace(self._so_far, parts=parts, unmeasured=self._left, status=status)

    def _add(self, spans: Sequence[Span], importance: float) -> None:
        """Those inside the part that moved EOS most come first."""
        if spans and self._total > self._so_far.budget:
            spans = grouped(spans, _GROUPS)
        for span in spans:
            heapq.heappush(self._waiting, (-importance, span.order, span))

    def _size(self, span: Span) -> int:
        return 1 if self._is_one_sentence(span) else span.size

    def _is_one_sentence(self, span: Span) -> bool:
        return span.kind == "message" and span.size == 2 and span.inner[0].text == span.text.strip()

    def _measure(self, span: Span, score: EosScorer) -> PromptPart:
        part = PromptPart(span=span, name=part_name(self._prompt, span))
        edited = without(self._prompt, span)
        if _is_empty(edited):
            return replace(part, note="Without it, nothing would be left of the prompt.")
        try:
            prompt = self._encoded(edited)
            if obstacle := self._default_system_prompt(prompt, span) or self._overflow(prompt):
                return replace(part, note=obstacle)
            probabilities = tuple(score(prompt))
        except TemplateRefusedError as error:
            return replace(part, note=f"The template cannot do without it. {error}")
        except InspectorError as error:
            score(self._encoded(self._prompt))  # if this fails too, the fault is not in the edit, and ends the run
            return replace(part, note=f"The prompt was not accepted without it. {error}")
        note = self._side_effect(prompt)
        return replace(part, probability=probabilities[self._so_far.step], probabilities=probabilities, note=note)

    def _encoded(self, prompt: TextOrMessages) -> Prompt:
        if isinstance(prompt, str):
            return self._backend.encode(Prompt(raw=prompt))
        return self._backend.encode(Prompt(messages=prompt, template_args=self._so_far.trace.prompt.template_args))

    def _default_system_prompt(self, edited: Prompt, span: Span) -> str | None:
        """A template has one if it writes more for no system message than it writes around a given one."""
        if isinstance(self._prompt, str) or not edited.messages or span.messages.start:
            return None
        first, rest = self._prompt[0], edited.messages
        if first["role"] not in _INSTRUCTING_ROLES:
            return None
        if rest[0]["role"] in _INSTRUCTING_ROLES:
            if not _is_empty(rest[:1]):
                return None
            rest = rest[1:]
        if not edited.tokens:
            return "The server does not show whether its template would insert a default system prompt in its place."
        content = [{"type": "text", "text": _PROBE}] if isinstance(first.get("content"), list) else _PROBE
        around = self._encoded((first | {"content": content}, *rest)).text.replace(_PROBE, "", 1)
        if len("".join(edited.text.split())) > len("".join(around.split())):
            return "Without it, the template inserts a default system prompt, so its effect alone cannot be measured."
        return None

    def _overflow(self, edited: Prompt) -> str | None:
        """Tokens merge differently across a cut, so a shorter text can take more of them."""
        room = replace(self._so_far.trace, prompt=edited, steps=()).room
        if room is not None and room < len(self._so_far.probabilities):
            return "Without it, the prompt takes more tokens, and the output no longer fits the context."
        return None

    def _side_effect(self, edited: Prompt) -> str:
        if edited.prefill and not self._so_far.trace.prompt.prefill:
            return "Without it, the assistant's last message becomes the start of the reply."
        return ""


def _is_empty(prompt: str | Sequence[Message]) -> bool:
    if isinstance(prompt, str):
        return not prompt
    return not any(any(texts_of(message).values()) or other_content(message) for message in prompt)
