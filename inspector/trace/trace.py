"""A trace: everything that one run produced. Its ending under any brakes follows from it alone."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from inspector.common.errors import InspectorError, check_whole
from inspector.common.wording import is_id, listed, quote
from inspector.trace.engines import default_stop_ids, rule_of
from inspector.trace.eos_bias import Bias, BiasReplay, Displaced, with_blame
from inspector.trace.matcher import Ending, Matcher
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo
from inspector.trace.request import Edit, Message, Request, RequestedBrakes, StopSequences, StopTokens, lone_user_text
from inspector.trace.result import Result
from inspector.trace.settings import DEFAULT_ALTERNATIVES, MOST_ALTERNATIVES, MOST_TOKENS, Brakes, Sampling, several
from inspector.trace.steps import Step, in_context
from inspector.trace.stop_rule import OWN_RULE, Reason, Rule
from inspector.trace.stream import Stream
from inspector.trace.token_ids import ids_prompt
from inspector.trace.tokens import UNNAMED_EOS_ID, Token, token_texts
from inspector.trace.turn import Turn, TurnReader


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    tokens: tuple[Token, ...] = ()
    """Exactly what the model was given, template and special tokens included."""
    raw: str | None = None
    messages: tuple[Message, ...] | None = None
    """What the caller wrote: raw text, or the messages of a chat."""
    template_args: dict[str, Any] = field(default_factory=dict)
    tools_dropped: bool = False
    """Whether tools were given and the template wrote the same text as without them."""

    @property
    def is_ids(self) -> bool:
        """Whether the caller gave the tokens themselves."""
        return bool(self.tokens) and self.raw is None and self.messages is None

    @property
    def tool_names(self) -> set[str]:
        tools = self.template_args.get("tools")
        schemas = [it.get("function", it) for it in tools if isinstance(it, dict)] if isinstance(tools, list) else []
        return {str(it["name"]) for it in schemas if isinstance(it, dict) and "name" in it}

    @property
    def prefill(self) -> str:
        """The start of the reply, where the caller wrote one for the model to go on with."""
        last = self.messages[-1] if self.messages else {}
        continues = last.get("role") == "assistant" and not self.template_args.get("add_generation_prompt")
        return last["content"] if continues and isinstance(last.get("content"), str) else ""

    @property
    def text(self) -> str:
        return "".join(token_texts(self.tokens))

    @property
    def ids(self) -> list[int]:
        return [token.token_id for token in self.tokens]


@dataclass(frozen=True, kw_only=True, repr=False)
class Trace(Result):
    model: ModelInfo
    requested_model: ModelChoice | None = None
    """The model as it was asked for. None stands for exactly the one that `model` describes."""
    prompt: Prompt = field(default_factory=Prompt)
    sampling: Sampling = field(default_factory=Sampling)
    extra_body: dict[str, Any] = field(default_factory=dict)
    seed_given: bool = False
    """Whether the seed is the caller's own, which a server may not go without."""
    dropped_settings: dict[str, str] = field(default_factory=dict)
    """Settings of ours that a server refused and the run went without, each with the server's words."""
    brakes: Brakes = field(default_factory=Brakes)
    alternatives: int = DEFAULT_ALTERNATIVES
    candidates: tuple[Token, ...] = ()
    """The stop tokens, in force or not, that are scored at each step."""
    masked: tuple[int, ...] = ()
    """The ids that `min_tokens` or a ban keeps from being chosen, and that the model's run had `eos_bias` on."""
    steps: tuple[Step, ...] = ()
    """Every recorded step, including those past the ending."""
    remark: str | None = None
    """Why a server sent no more steps, when no brake explains it."""
    reported_reason: str | None = None
    """A server's own finish_reason, which its counts may contradict. None if the stream was closed before it came."""
    displaced: Displaced | None = None
    """Set when `steps` are a replay under another bias than the model ran with."""

    def __post_init__(self) -> None:
        check_whole("alternatives", self.alternatives, 0, MOST_ALTERNATIVES)
        object.__setattr__(self, "steps", in_context(self.steps, self.stop_ids))

    def __repr__(self) -> str:
        return f"<Trace of {self.model.name}: {self.ending.reason} after {self.ending.tokens} tokens>"

    @cached_property
    def stream(self) -> Stream:
        return Stream(self.steps, () if self.model.encoder_decoder else self.prompt.tokens)

    @cached_property
    def ending(self) -> Ending:
        return self.replay()

    @cached_property
    def turn(self) -> Turn:
        """The reasoning, answer and tool calls in the output, as far as it reached the caller."""
        return self.turn_at(self.ending)

    def turn_at(self, ending: Ending) -> Turn:
        """The turn as far as an ending of this trace, such as one from `replay`."""
        steps = ending.tokens
        if ending.reason is Reason.STOP_TOKEN and rule_of(ending.engine).counts_stop_token:
            steps -= 1
        cut = self.steps[steps - 1].offset + len(self.steps[steps - 1].text) if steps else 0
        if ending.reason is Reason.STOP_SEQUENCE and ending.matched:
            matcher = Matcher(
                (), (ending.matched,), MOST_TOKENS * 2, None, self.sampling.min_tokens, rule_of(ending.engine)
            )
            if (hit := matcher.first_hit(self.stream)) and not matcher.rule.keeps_stop_text:
                searched = self.stream.full if matcher.rule.sees_special_tokens else self.stream.plain
                step = max(0, searched.step_reaching(hit.start + 1))
                start = self.stream.full.edges[step] + hit.start - searched.edges[step]
                cut = len(self.stream.full.up_to(start).decode(errors="replace"))
        return self._turn_reader.turn(steps, cut, ending.reason is Reason.STOP_TOKEN)

    @property
    def request(self) -> Request:
        """What makes this trace again. It is derived from the trace, so a replay or a branch cannot leave it behind."""
        prompt, has_template = self.prompt, self.model.has_template
        text = prompt.raw if prompt.messages is None else lone_user_text(prompt.messages)
        is_chat = prompt.messages is not None
        past_ending = len(self.steps) - self.ending.tokens if self.model.capabilities.continues else 0
        return Request(
            model=self.requested_model or self.model.choice,
            prompt=ids_prompt(prompt.ids) if prompt.is_ids else text or prompt.messages or "",
            chat=None if text is None or is_chat == has_template else is_chat,
            template_args=prompt.template_args,
            extra_body=self.extra_body,
            sampling=replace(self.sampling, seed=None) if "seed" in self.dropped_settings else self.sampling,
            brakes=self._requested_brakes(),
            alternatives=self.alternatives,
            overrun=min(past_ending, MOST_TOKENS),
            edits=self.edits,
        )

    def departures(self, request: Request) -> list[str]:
        """The settings in which a request departs from this trace's own, apart from the brakes."""
        if not isinstance(request.prompt, str) or request.chat == self.model.has_template:
            request = replace(request, chat=None)  # the same prompt format as "auto" would choose
        return request.differences(self.request)

    @property
    def exact_model(self) -> ModelChoice:
        """What to load to go on from this trace: the same commit, in the same number type."""
        return replace(self.model.choice, speedups=(self.requested_model or self.model.choice).speedups)

    @cached_property
    def edits(self) -> tuple[Edit, ...]:
        changed = ((index, step) for index, step in enumerate(self.as_recorded.steps) if step.forced or step.eos_banned)
        return tuple(Edit(index, step.token_id if step.forced else None) for index, step in changed)

    @property
    def as_recorded(self) -> "Trace":
        """The steps that the model generated, whatever bias has been replayed since."""
        return self._undisplaced(self.displaced) if self.displaced else self

    def _undisplaced(self, displaced: Displaced) -> "Trace":
        bias = Bias(self.masked, displaced.eos_bias)
        brakes = replace(self.brakes, eos_bias=bias.amount)
        if not bias.acts_as(Bias(self.stop_ids, bias.amount)):
            brakes = replace(brakes, stop_tokens=self.masked)
        return replace(
            self,
            brakes=brakes,
            steps=(*(with_blame(step, bias) for step in self.steps[: displaced.kept]), *displaced.steps),
            remark=displaced.remark,
            reported_reason=displaced.reported_reason,
            displaced=None,
        )

    @cached_property
    def bias_replay(self) -> BiasReplay:
        """Of a trace as it was recorded."""
        prompt_ids = None if self.model.encoder_decoder else set(self.prompt.ids)
        bias = Bias(self.masked, self.brakes.eos_bias)
        return BiasReplay(self.steps, bias, self.sampling, prompt_ids, self._why_scores_do_not_decide())

    @property
    def stop_ids(self) -> tuple[int, ...]:
        """The stop tokens in force."""
        return self._stop_ids(self.brakes, OWN_RULE)

    @property
    def room(self) -> int | None:
        """How many generated tokens fit in the context."""
        if self.model.server and not self.prompt.tokens:  # the prompt's length is unknown
            return None
        used = 1 if self.model.encoder_decoder else len(self.prompt.tokens)
        return None if self.model.context_size is None else self.model.context_size - used

    @property
    def text_with_special_tokens(self) -> str:
        """The returned text as it would read if special tokens and the stop token were left in."""
        full, hit = self.stream.full, self.matcher().first_hit(self.stream)
        cut = hit.start if hit and self.ending.reason is Reason.STOP_SEQUENCE else full.edges[self.ending.tokens]
        return full.up_to(cut).decode(errors="replace")

    def replay(
        self,
        *,
        stop: StopSequences | None = None,
        stop_tokens: StopTokens | None = None,
        max_tokens: int | None = None,
        eos_bias: float | None = None,
        engine: str | None = None,
    ) -> Ending:
        """The ending under other brakes, without running the model. What is left out stays as recorded."""
        brakes = self.brakes_with(stop, stop_tokens, max_tokens, eos_bias)
        trace = self.with_brakes(brakes) if self._moves_bias(brakes) else self
        return trace.ending_under(trace.matcher(brakes, rule_of(engine)))

    def ending_under(self, matcher: Matcher) -> Ending:
        ending = self._brake_ending(matcher)
        if ending.reason is Reason.STOP_TOKEN:
            before_stop = ending.tokens - matcher.rule.counts_stop_token
            if self._turn_reader.calls_a_tool(before_stop):
                return replace(ending, finish_reason="tool_calls", stop_reason="tool_use")
        return ending

    def _brake_ending(self, matcher: Matcher) -> Ending:
        valid = self.steps_valid_for(matcher)
        if valid == len(self.steps):
            ending = matcher.ending(self.stream)
            if ending.finish_reason:
                return ending
            return replace(ending, note=self.remark or self._why_bias_is_unknown())
        ending = matcher.ending(Stream(self.steps[:valid], self.prompt.tokens))
        return ending if ending.finish_reason else replace(ending, note=self._why_invalid(valid, matcher.rule))

    def with_brakes(self, brakes: Brakes) -> "Trace":
        """The same steps under other brakes, with EOS's rank and probability derived afresh."""
        if brakes == self.brakes:
            return self
        if self._moves_bias(brakes):
            return self.as_recorded._with_bias_of(brakes)
        if brakes.stop_tokens != self.brakes.stop_tokens:
            return replace(self, brakes=brakes)
        moved = copy.copy(self)  # only the ending depends on the other brakes, so the steps and their index stay
        vars(moved).update(brakes=brakes, stream=self.stream)
        for derived in ("ending", "turn"):
            vars(moved).pop(derived, None)
        return moved

    def with_limit(self, max_tokens: int) -> "Trace":
        return self.with_brakes(self.brakes_with(None, None, max_tokens))

    def brakes_with(
        self,
        stop: StopSequences | None,
        stop_tokens: StopTokens | None,
        max_tokens: int | None,
        eos_bias: float | None = None,
    ) -> Brakes:
        ids = self.brakes.stop_tokens
        if stop_tokens is not None:
            ids = tuple(dict.fromkeys(self.find_token(token) for token in several(stop_tokens)))
        return Brakes(
            stop_tokens=ids,
            stop=self.brakes.stop if stop is None else several(stop),
            max_tokens=self.brakes.max_tokens if max_tokens is None else max_tokens,
            eos_bias=self.brakes.eos_bias if eos_bias is None else eos_bias,
        )

    def resolve(self, requested: RequestedBrakes, find_token: Callable[[int | str], int] | None = None) -> Brakes:
        """These brakes with ids for stop tokens. A model's `find_token` knows spellings that the trace does not."""
        own = self.model.stop_ids("default") if requested.own_stop_tokens else ()
        ids = tuple(dict.fromkeys([*own, *map(find_token or self.find_token, requested.stop_tokens)]))
        is_default = requested.own_stop_tokens and ids == own
        return Brakes(
            stop_tokens=None if is_default else ids,
            stop=requested.stop,
            max_tokens=requested.max_tokens,
            eos_bias=requested.eos_bias,
        )

    def token_name(self, token_id: int) -> int | str:
        """The token's spelling where that is sure to find it again, otherwise its id."""
        token = self.token(token_id)
        is_exact = token.spelling.encode() == token.bytes and not token.fallback and not is_id(token.spelling)
        return token.spelling if is_exact or token_id == UNNAMED_EOS_ID else token_id

    def matcher(self, brakes: Brakes | None = None, rule: Rule = OWN_RULE) -> Matcher:
        brakes = brakes or self.brakes
        stop_ids = self._stop_ids(brakes, rule)
        stop = brakes.stop or self.model.stop_sequences
        return Matcher(stop_ids, stop, brakes.max_tokens, self.room, self.sampling.min_tokens, rule)

    def steps_valid_for(self, matcher: Matcher) -> int:
        """How many steps would have come out the same. Masking other tokens makes another stream."""
        same_ids = set(matcher.stop_ids) == set(self.masked)
        if self.sampling.min_tokens and (not same_ids or matcher.rule.min_tokens == "unsupported"):
            return 0
        if same_ids:
            return len(self.steps)
        if self.sampling.length_penalty_factor != 1:
            return min(self._first_ban, self.sampling.length_penalty_start + 1)
        return self._first_ban

    def find_token(self, token: int | str) -> int:
        """The id of a token given by id or spelling. A trace knows only the spellings that occur in it."""
        if not isinstance(token, str):
            if not any(known.token_id == token for known in self.candidates):  # a stand-in's id is negative
                check_whole("A stop token's id", token, 0, self.model.id_limit - 1)
            return int(token)
        if token not in self._ids_by_spelling:
            raise InspectorError(
                f"{quote(token)} is not a token of this trace. Its stop tokens are "
                f"{listed(candidate.label for candidate in self.candidates)}; give any other by id, "
                "or use a stop sequence."
            )
        return self._ids_by_spelling[token]

    def token(self, token_id: int) -> Token:
        """The token with this id, as far as the trace knows it."""
        for token in self.candidates:
            if token.token_id == token_id:
                return token
        step = self.stream.first_step.get(token_id)
        return Token(token_id=token_id, bytes=b"") if step is None else self.steps[step]

    def specials_in(self, text: str) -> list[Token]:
        """The special tokens known to this trace whose spelling the text contains."""
        return [token for token in self._specials if token.bytes in text.encode()]

    @cached_property
    def _turn_reader(self) -> TurnReader:
        prompt = self.prompt
        seen = "" if self.model.encoder_decoder else prompt.text if prompt.tokens else prompt.raw
        return TurnReader(self.steps, seen, prompt.prefill if seen else "", self.model.markers, prompt.tool_names)

    @cached_property
    def _ids_by_spelling(self) -> dict[str, int]:
        ids = {entry.text: entry.token_id for step in self.steps for entry in step.top}
        return ids | {token.spelling: token.token_id for token in (*self.steps, *self.candidates)}

    @cached_property
    def _specials(self) -> list[Token]:
        tokens = (*self.steps, *self.prompt.tokens, *self.candidates)
        return list({token.token_id: token for token in tokens if token.special and token.bytes}.values())

    @cached_property
    def _first_ban(self) -> int:
        return next((index for index, step in enumerate(self.steps) if step.eos_banned), len(self.steps))

    def _requested_brakes(self) -> RequestedBrakes:
        own, ids = self.model.stop_ids("default"), self.brakes.stop_tokens
        keeps_own = ids is None or (len(ids) > len(own) > 0 and ids[: len(own)] == own)
        added = (ids or ())[len(own) if keeps_own else 0 :]
        return RequestedBrakes(
            own_stop_tokens=keeps_own,
            stop_tokens=tuple(map(self.token_name, added)),
            stop=self.brakes.stop,
            max_tokens=self.brakes.max_tokens,
            eos_bias=self.brakes.eos_bias,
        )

    def _moves_bias(self, brakes: Brakes) -> bool:
        """Whether these brakes bias other tokens, or by another amount."""
        if brakes.eos_bias != self.brakes.eos_bias:
            return True
        return bool(brakes.eos_bias or self.displaced) and brakes.stop_tokens != self.brakes.stop_tokens

    def _with_bias_of(self, brakes: Brakes) -> "Trace":
        bias = Bias(self._stop_ids(brakes, OWN_RULE), brakes.eos_bias)
        if bias.acts_as(Bias(self.masked, self.brakes.eos_bias)):
            return replace(self, brakes=brakes)
        spelled = {token.token_id: token for token in map(self.token, bias.ids) if token.bytes or token.special}
        steps, kept = self.bias_replay.steps_under(bias, spelled)
        displaced = Displaced(
            eos_bias=self.brakes.eos_bias,
            kept=kept,
            steps=self.steps[kept:],
            remark=self.remark,
            reported_reason=self.reported_reason,
        )
        replayed = replace(self, brakes=brakes, steps=steps, displaced=displaced)
        # What a server said of its own ending does not hold for another.
        return replace(replayed, remark=None, reported_reason=None) if displaced.steps else replayed

    def _why_scores_do_not_decide(self) -> str | None:
        if not self.sampling.greedy or "temperature" in self.dropped_settings:
            return "its tokens were sampled"
        if self.model.server and self.sampling.has_penalty:
            return "the server applied a penalty"
        if constraints := self.extra_body.keys() - {"reasoning_effort"}:
            return f"the server was sent {min(constraints)}"
        if self.brakes.eos_bias and not self.model.capabilities.raw_scores:
            return "the server's scores include the bias"
        return None

    def _why_bias_is_unknown(self) -> str | None:
        if not self.displaced or not self.displaced.steps or self.displaced.kept < len(self.steps):
            return None
        note = f"With eos_bias {self.brakes.eos_bias:+g}, step {len(self.steps):,} may take another token"
        obstacle = self.as_recorded.bias_replay.obstacle
        return f"{note}: {obstacle}." if obstacle else f"{note}."

    def _stop_ids(self, brakes: Brakes, rule: Rule) -> tuple[int, ...]:
        if brakes.stop_tokens is not None:
            return brakes.stop_tokens
        return default_stop_ids(rule, self.model, self.candidates)

    def _why_invalid(self, step: int, rule: Rule) -> str:
        if self.sampling.min_tokens and rule.min_tokens == "unsupported":
            return f"{rule.name} has no min_tokens, so it may have produced other tokens."
        cause = "min_tokens masked" if self.sampling.min_tokens else f"The ban at step {step} masked"
        if not self.sampling.min_tokens and step < self._first_ban:
            cause = "The length penalty acted on"
        masked = listed(self.token(token_id).label for token_id in self.masked)
        return f"{cause} {masked}; with other stop tokens the model may have produced other text."
