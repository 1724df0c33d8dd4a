"""From a request or a trace to a checked recording that is ready to start. Nothing here generates."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, Unpack

from inspector.backends.interface import Backend
from inspector.common.errors import InspectorError, check_whole
from inspector.common.wording import listed
from inspector.tokenizing.prompt_encoding import plain_template_args, with_tools, written_prompt
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.request import AnyPrompt, BrakeOptions, Edit, Request, RunOptions, given_options
from inspector.trace.settings import MOST_TOKENS, Caps, Sampling, several
from inspector.trace.tokens import Token
from inspector.trace.trace import Trace

_SAMPLING_OFF = asdict(Sampling())


def request_for(model: ModelChoice, prompt: AnyPrompt = "", **options: Unpack[RunOptions]) -> Request:
    """The request that these arguments of `Model.trace` make."""
    if (tools := options.pop("tools", None)) is not None:
        options["template_args"] = with_tools(options.get("template_args"), tools, "`tools`")
    options["template_args"] = plain_template_args(options.get("template_args"))
    return Request(model=replace(model, device=None)).changed(prompt, **options)


def with_seed(request: Request) -> Request:
    """A sampled run without a seed gets one, so that it can be repeated."""
    is_needed = request.sampling.seed is None and not request.sampling.greedy
    return request.changed(seed=secrets.randbelow(10**9)) if is_needed else request


class RunSetup:
    def __init__(self, backend: Backend, caps: Caps | None = None, choice: ModelChoice | None = None) -> None:
        self.backend = backend
        self.caps = caps
        self.choice = replace(choice or backend.info.choice, device=None)
        """The model as it was asked for. `info` says what that came to."""
        self._is_refreshed = False

    @property
    def info(self) -> ModelInfo:
        return self.backend.info

    @contextmanager
    def refreshed(self) -> Iterator[None]:
        """Look at the model once for all the runs that are set up inside, not once for each."""
        was_refreshed = self._is_refreshed
        self._refresh_if_due()
        self._is_refreshed = True
        try:
            yield
        finally:
            self._is_refreshed = was_refreshed

    def _refresh_if_due(self) -> None:
        if not self._is_refreshed:
            self._refresh()

    def _refresh(self) -> None:
        """Bring `info` up to date. Only a model that the caller holds can change."""

    def start(self, prompt: AnyPrompt, **options: Unpack[RunOptions]) -> Recording:
        return self.start_request(request_for(self.choice, prompt, **options))

    def start_request(self, request: Request) -> Recording:
        self._refresh_if_due()
        seed_given, request = request.sampling.seed is not None, with_seed(request)
        self._check_supported(request)
        written = written_prompt(request.prompt, request.chat, request.template_args, self.info.has_template)
        empty = Trace(
            model=self.info,
            requested_model=self.choice,
            prompt=self.backend.encode(written),
            sampling=request.sampling,
            seed_given=seed_given and self.info.server is not None,
            extra_body=request.extra_body,
            alternatives=request.alternatives,
        )
        self._check_prompt_fits(empty)
        brakes = empty.resolve(request.brakes, lambda token: self.find_token(token).token_id)
        return self._recording(self._under(empty, asdict(brakes)), request.overrun, request.edits)

    def start_extension(self, trace: Trace, **options: Unpack[BrakeOptions]) -> Recording:
        """Steps that other stop tokens have made invalid are generated again, with the same edits."""
        given = given_options(options, BrakeOptions)
        recording = self._recording(self._continued(trace, given), given.get("overrun", 0), trace.edits)
        if not recording.done:
            self.info.require("continues", "go on from a recorded step")
        return recording

    def start_running_on(self, trace: Trace, tokens: int) -> Recording:
        check_whole("The number of tokens to run on", tokens, 1, MOST_TOKENS)
        most = self.caps.tokens if self.caps else MOST_TOKENS
        return self.start_extension(trace, max_tokens=min(most, len(trace.steps) + tokens))

    def start_branch(
        self,
        trace: Trace,
        step: int,
        token_id: int | str | None = None,
        *,
        forbid_eos: bool = False,
        **options: Unpack[BrakeOptions],
    ) -> Recording:
        self.info.require("continues", "branch")
        if (token_id is None) != forbid_eos:
            raise InspectorError("A branch needs either a token_id to force or forbid_eos=True, and not both.")
        given = given_options(options, BrakeOptions)
        parent = self._continued(trace, given)
        if not parent.steps:
            raise InspectorError("This trace has no step to branch from under these brakes.")
        check_whole("step", step, 0, len(parent.steps) - 1)
        edit = Edit(step, None if token_id is None else self.find_token(token_id).token_id)
        return self._recording(replace(parent, steps=parent.steps[:step]), given.get("overrun", 0), [edit])

    def start_scoring(self, request: Request, answer: str) -> tuple[Recording, list[int]]:
        """An empty run, and the tokens to score in it: the answer's, then the one that should end it."""
        self.info.require("scores_answers", "score a given answer")
        plain = Request(model=request.model, prompt=request.prompt, chat=request.chat)
        empty = self.start_request(
            replace(plain, template_args=request.template_args, alternatives=request.alternatives)
        ).start
        turn_ends = self.info.stop_ids("template")[:1]
        if not (empty.prompt.messages or (empty.prompt.is_ids and set(turn_ends) <= set(empty.prompt.ids))):
            turn_ends = ()  # not a chat
        if not (ends := [*turn_ends, *empty.stop_ids]):
            raise InspectorError(f"{self.info.name} names no stop token, so there is none to score.")
        ids = [*self.backend.encode_answer(empty.prompt, answer), ends[0]]
        if len(ids) > min(empty.room or MOST_TOKENS, MOST_TOKENS) or max(ids) >= self.info.id_limit:
            raise InspectorError(
                f"The answer's {len(ids):,} tokens do not fit the context or vocabulary of {self.info.name}."
            )
        return Recording(self._under(empty, {"stop_tokens": ends, "max_tokens": min(len(ids) + 1, MOST_TOKENS)})), ids

    def find_token(self, token: int | str) -> Token:
        """A token by id, by its text, or by its name in the vocabulary."""
        return self.backend.find_token(token)

    def check_made(self, trace: Trace) -> None:
        """Refuse a trace that other weights made."""
        self._refresh_if_due()
        # Two names for one commit are the same model.
        is_same_commit = self.info.revision and self.info.revision == trace.model.revision
        identity = () if is_same_commit else ("name", "server", "revision", "vocab_size")
        for name in (*identity, "tokenizer", "dtype"):
            if (recorded := getattr(trace.model, name)) != (loaded := getattr(self.info, name)):
                raise InspectorError(f"This trace was made with another model: its {name} is {recorded}, not {loaded}.")
        sampled_part = (self.info.fingerprint or "").partition("/")[0]  # all that an older trace holds
        if trace.model.fingerprint not in (None, self.info.fingerprint, sampled_part):
            raise InspectorError(
                f"The weights in {self.info.name} have changed since this trace was made. Run it again."
            )

    def _check_supported(self, request: Request) -> None:
        for name, off in _SAMPLING_OFF.items():
            if name not in self.info.capabilities.sampling and getattr(request.sampling, name) != off:
                raise InspectorError(f"{self.info.choice.label} has no {name}. Leave it out.")
        if request.extra_body and not self.info.capabilities.takes_extra_body:
            raise InspectorError(f"Only a server takes {listed(request.extra_body)}. Leave it out.")
        if request.overrun:
            self.info.require("continues", "record past the ending")
        if request.edits:
            self.info.require("continues", "branch")
        if self.caps and "chat_template" in request.template_args:
            raise InspectorError("On a shared dashboard, a model keeps its own chat template.")

    def _recording(self, start: Trace, overrun: int, edits: Iterable[Edit]) -> Recording:
        pending = [edit for edit in edits if edit.step >= len(start.steps)]
        for edit in pending:
            if edit.token_id is not None:
                check_whole("A forced token's id", edit.token_id, 0, self.info.id_limit - 1)
            if self.caps:
                self.caps.check("tokens in one answer", edit.step + 1, self.caps.tokens)
        return Recording(start, min(overrun, self.caps.tokens) if self.caps else overrun, pending)

    def _under(self, trace: Trace, given: dict[str, Any]) -> Trace:
        """The trace with the given brakes, and with its stop tokens among those scored."""
        ids = None
        if given.get("stop_tokens") is not None:
            ids = [self.find_token(token).token_id for token in several(given["stop_tokens"])]
        known = [*self.info.stop_ids(), *(token.token_id for token in trace.candidates)]
        scored = dict.fromkeys([*known, *((trace.brakes.stop_tokens or ()) if ids is None else ids)])
        trace = replace(trace, candidates=tuple(map(self.find_token, scored)))
        brakes = trace.brakes_with(given.get("stop"), ids, given.get("max_tokens"), given.get("eos_bias"))
        if self.caps:
            self.caps.check("tokens in one answer", brakes.max_tokens, self.caps.tokens)
        return trace.with_brakes(brakes)

    def _continued(self, trace: Trace, given: dict[str, Any]) -> Trace:
        """The part of the trace that this model can go on from under the given brakes."""
        self.check_made(trace)
        self._check_prompt_fits(trace)
        trace = self._under(trace, given)
        model = replace(trace.model, speedups=tuple(dict.fromkeys([*trace.model.speedups, *self.info.speedups])))
        return replace(trace, model=model, steps=trace.steps[: trace.steps_valid_for(trace.matcher())])

    def _check_prompt_fits(self, trace: Trace) -> None:
        length, context = len(trace.prompt.tokens), self.info.context_size
        if self.caps:  # where the prompt's tokens are unknown, about four characters make one
            estimate = length or len(str(trace.prompt.messages or trace.prompt.raw)) // 4
            self.caps.check("tokens in a prompt", estimate, self.caps.prompt_tokens)
        if context is not None and length + (not self.info.encoder_decoder) > context:
            raise InspectorError(
                f"The prompt is too long: it has {length:,} tokens, and the context of {self.info.name} "
                f"holds {context:,}{'' if self.info.encoder_decoder else ', output included'}."
            )
        for token in trace.prompt.tokens:
            if token.token_id >= self.info.id_limit:
                raise InspectorError(
                    f"The prompt holds {token.label} (id {token.token_id}), but {self.info.name} has embeddings "
                    f"for only {self.info.id_limit:,} tokens. Was a token added without resizing the model?"
                )
