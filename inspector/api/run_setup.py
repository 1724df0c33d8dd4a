"""From a caller's options to a checked run that is ready to start. Nothing here generates."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, TypedDict, Unpack

from inspector.backends.interface import Backend
from inspector.common.errors import InspectorError, check_whole
from inspector.tokenizing.prompt_encoding import written_prompt
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.settings import DEFAULT_ALTERNATIVES, MOST_TOKENS, Brakes, Caps, Sampling, several
from inspector.trace.tokens import Token
from inspector.trace.trace import PromptInput, StopSequences, StopTokens, Trace


class BrakeOptions(TypedDict, total=False):
    """Left out or None means the default in a new run, and "as recorded" when going on from a trace."""

    max_tokens: int | None
    stop: StopSequences | None
    stop_tokens: StopTokens | None
    overrun: int | None


class RunOptions(BrakeOptions, total=False):
    chat: bool | None
    template_args: Mapping[str, Any] | None
    alternatives: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    min_tokens: int | None
    seed: int | None


class Starter:
    def __init__(self, backend: Backend, caps: Caps | None = None) -> None:
        self.backend = backend
        self.caps = caps

    @property
    def info(self) -> ModelInfo:
        return self.backend.info

    def start(self, prompt: PromptInput, **options: Unpack[RunOptions]) -> Recording:
        given = _given(options, RunOptions)
        sampling = Sampling(**{name: given[name] for name in Sampling.__dataclass_fields__ if name in given})
        if sampling.seed is None and not sampling.greedy:
            sampling = replace(sampling, seed=secrets.randbelow(10**9))
        for name, off in asdict(Sampling()).items():
            if name not in self.info.capabilities.sampling and getattr(sampling, name) != off:
                raise InspectorError(f"{self.info.server_kind or 'The OpenAI API'} has no {name}. Leave it out.")
        if given.get("overrun"):
            self.info.check_local("record past the ending")
        written = written_prompt(prompt, given.get("chat"), given.get("template_args"), self.info.has_template)
        if self.caps and "chat_template" in written.template_args:
            raise InspectorError("On a shared dashboard, a model keeps its own chat template.")
        empty = Trace(
            model=self.info,
            prompt=self.backend.encode(written),
            sampling=sampling,
            alternatives=given.get("alternatives", DEFAULT_ALTERNATIVES),
        )
        self._check_prompt_fits(empty)
        return Recording(self._under(empty, given), given.get("overrun", 0))

    def start_extension(self, trace: Trace, **options: Unpack[BrakeOptions]) -> Recording:
        given = _given(options, BrakeOptions)
        recording = Recording(self._continued(trace, given), given.get("overrun", 0))
        if not recording.done:
            self.info.check_local("go on from a recorded step")
        return recording

    def start_running_on(self, trace: Trace, tokens: int) -> Recording:
        check_whole("The number of tokens to run on", tokens, 1, MOST_TOKENS)
        return self.start_extension(
            trace, max_tokens=min(self.caps.tokens if self.caps else MOST_TOKENS, len(trace.steps) + tokens)
        )

    def start_branch(
        self,
        trace: Trace,
        step: int,
        token_id: int | str | None = None,
        *,
        forbid_eos: bool = False,
        **options: Unpack[BrakeOptions],
    ) -> Recording:
        self.info.check_local("branch")
        if (token_id is None) != forbid_eos:
            raise InspectorError("A branch needs either a token_id to force or forbid_eos=True, and not both.")
        given = _given(options, BrakeOptions)
        parent = self._continued(trace, given)
        if not parent.steps:
            raise InspectorError("This trace has no step to branch from under these brakes.")
        check_whole("step", step, 0, len(parent.steps) - 1)
        force = None if token_id is None else self.find_token(token_id).token_id
        return Recording(replace(parent, steps=parent.steps[:step]), given.get("overrun", 0), force, forbid_eos)

    def start_scoring(
        self, prompt: PromptInput, answer: str, **options: Unpack[RunOptions]
    ) -> tuple[Recording, list[int]]:
        """An empty run, and the tokens to score in it: the answer's, then the one that should end it."""
        self.info.check_local("score a given answer")
        given = _given(options, RunOptions)
        empty = self.start(
            prompt, **{name: given.get(name) for name in ("chat", "template_args", "alternatives")}
        ).start
        turn_ends = self.info.stop_ids("template")[:1] if empty.prompt.messages else ()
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

    def _under(self, trace: Trace, given: dict[str, Any]) -> Trace:
        """The trace with the given brakes, and with its stop tokens among those scored."""
        ids = None
        if "stop_tokens" in given:
            ids = [self.find_token(token).token_id for token in several(given["stop_tokens"])]
        brakes: Brakes = trace.brakes_with(given.get("stop"), ids, given.get("max_tokens"))
        if self.caps:
            self.caps.check("tokens in one answer", brakes.max_tokens, self.caps.tokens)
        scored = [*self.info.stop_ids(), *(token.token_id for token in trace.candidates), *(brakes.stop_tokens or ())]
        return replace(trace, brakes=brakes, candidates=tuple(map(self.find_token, dict.fromkeys(scored))))

    def _continued(self, trace: Trace, given: dict[str, Any]) -> Trace:
        """The part of the trace that this model can go on from under the given brakes."""
        # One commit is one model, under whichever of its names.
        is_same_commit = self.info.revision and self.info.revision == trace.model.revision
        for name in (
            ("tokenizer", "dtype")
            if is_same_commit
            else ("name", "server", "revision", "tokenizer", "dtype", "vocab_size")
        ):
            if (recorded := getattr(trace.model, name)) != (loaded := getattr(self.info, name)):
                raise InspectorError(f"This trace was made with another model: its {name} is {recorded}, not {loaded}.")
        if trace.model.fingerprint not in (None, self.info.fingerprint):
            raise InspectorError(
                f"The weights in {self.info.name} have changed since this trace was made. Run it again."
            )
        self._check_prompt_fits(trace)
        trace = self._under(trace, given)
        return replace(trace, steps=trace.steps[: trace.steps_valid_for(trace.matcher())])

    def _check_prompt_fits(self, trace: Trace) -> None:
        length, context = len(trace.prompt.tokens), self.info.context_size
        if self.caps:  # a server may not tell its tokens, and about four characters make one
            self.caps.check(
                "tokens in a prompt",
                length or len(str(trace.prompt.messages or trace.prompt.raw)) // 4,
                self.caps.prompt_tokens,
            )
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


def _given(options: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are {', '.join(allowed.__annotations__)}.")
    return {name: value for name, value in options.items() if value is not None}
