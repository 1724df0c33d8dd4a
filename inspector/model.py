"""The object that `inspector.load` returns: a thin front over a back end."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from inspector.backends.checkpoint import read_checkpoint
from inspector.backends.local import LocalBackend
from inspector.backends.placement import place
from inspector.core.errors import InspectorError, check_whole
from inspector.core.model_info import ModelInfo
from inspector.core.progress import Progress, silent
from inspector.core.recording import Recording
from inspector.core.settings import DEFAULT_ALTERNATIVES, MOST_TOKENS, Brakes, Sampling, several
from inspector.core.tokens import Token
from inspector.core.trace import StopSequences, StopTokens, Trace
from inspector.tokenizing.model_files import Name
from inspector.tokenizing.prompts import PromptInput, build_prompt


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


def load(
    name: Name,
    *,
    revision: str | None = None,
    dtype: Any = None,
    device: Any = None,
    tokenizer: Name | None = None,
    progress: Progress = silent,
) -> "Model":
    """Load a text generation model, or a PEFT adapter with its base, by Hugging Face name or folder."""
    checkpoint = read_checkpoint(name, revision, tokenizer, progress)
    return Model(LocalBackend(checkpoint, place(checkpoint, dtype, device), progress))


class Model:
    """Each verb has a `start_` form that returns the run unstarted, for callers that stream or cancel."""

    def __init__(self, backend: LocalBackend) -> None:
        self.backend = backend

    def __repr__(self) -> str:
        return f"<Model {self.info.name}, {self.info.dtype} on {self.info.device}>"

    @property
    def info(self) -> ModelInfo:
        return self.backend.info

    def trace(self, prompt: PromptInput, **options: Unpack[RunOptions]) -> Trace:
        """Generate from text or a list of messages, recording every step."""
        return self.finish(self.start(prompt, **options))

    def extend(self, trace: Trace, **options: Unpack[BrakeOptions]) -> Trace:
        """The trace under other brakes, generating only the steps that it lacks."""
        return self.finish(self.start_extension(trace, **options))

    def run_on(self, trace: Trace, tokens: int = 512) -> Trace:
        """Record past max_tokens until another brake acts, so that `diagnose` can say how many it needed."""
        return self.finish(self.start_running_on(trace, tokens)).with_brakes(trace.brakes)

    def branch(
        self,
        trace: Trace,
        step: int,
        token_id: int | str | None = None,
        *,
        forbid_eos: bool = False,
        **options: Unpack[BrakeOptions],
    ) -> Trace:
        """The trace up to `step`, then a forced token or any but a stop token, then whatever follows."""
        return self.finish(self.start_branch(trace, step, token_id, forbid_eos=forbid_eos, **options))

    def finish(self, recording: Recording) -> Trace:
        for _ in self.backend.generate([recording]):
            pass
        return recording.trace()

    def start(self, prompt: PromptInput, **options: Unpack[RunOptions]) -> Recording:
        given = _given(options, RunOptions)
        sampling = Sampling(**{name: given[name] for name in Sampling.__dataclass_fields__ if name in given})
        if sampling.seed is None and not sampling.greedy:
            sampling = replace(sampling, seed=secrets.randbelow(10**9))
        empty = Trace(
            model=self.info,
            prompt=build_prompt(self.backend.vocabulary, prompt, given.get("chat"), given.get("template_args")),
            sampling=sampling,
            alternatives=given.get("alternatives", DEFAULT_ALTERNATIVES),
        )
        self._check_prompt_fits(empty)
        return Recording(self._under(empty, given), given.get("overrun", 0))

    def start_extension(self, trace: Trace, **options: Unpack[BrakeOptions]) -> Recording:
        given = _given(options, BrakeOptions)
        return Recording(self._continued(trace, given), given.get("overrun", 0))

    def start_running_on(self, trace: Trace, tokens: int) -> Recording:
        check_whole("The number of tokens to run on", tokens, 1, MOST_TOKENS)
        return self.start_extension(trace, max_tokens=min(MOST_TOKENS, len(trace.steps) + tokens))

    def start_branch(
        self,
        trace: Trace,
        step: int,
        token_id: int | str | None = None,
        *,
        forbid_eos: bool = False,
        **options: Unpack[BrakeOptions],
    ) -> Recording:
        if (token_id is None) != forbid_eos:
            raise InspectorError("A branch needs either a token_id to force or forbid_eos=True, and not both.")
        given = _given(options, BrakeOptions)
        parent = self._continued(trace, given)
        if not parent.steps:
            raise InspectorError("This trace has no step to branch from under these brakes.")
        check_whole("step", step, 0, len(parent.steps) - 1)
        force = None if token_id is None else self.find_token(token_id).token_id
        return Recording(replace(parent, steps=parent.steps[:step]), given.get("overrun", 0), force, forbid_eos)

    def find_token(self, token: int | str) -> Token:
        """A token by id, by its text, or by its name in the vocabulary."""
        vocabulary = self.backend.vocabulary
        return vocabulary.token(vocabulary.find_token(token, self.info.vocab_size))

    def _under(self, trace: Trace, given: dict[str, Any]) -> Trace:
        """The trace with the given brakes, and with its stop tokens among those scored."""
        ids = None
        if "stop_tokens" in given:
            ids = [self.find_token(token).token_id for token in several(given["stop_tokens"])]
        brakes: Brakes = trace.brakes_with(given.get("stop"), ids, given.get("max_tokens"))
        scored = [*self.info.stop_ids(), *(token.token_id for token in trace.candidates), *(brakes.stop_tokens or ())]
        return replace(trace, brakes=brakes, candidates=tuple(map(self.find_token, dict.fromkeys(scored))))

    def _continued(self, trace: Trace, given: dict[str, Any]) -> Trace:
        """The part of the trace that this model can go on from under the given brakes."""
        # One commit is one model, under whichever of its names.
        is_same_commit = self.info.revision and self.info.revision == trace.model.revision
        for name in (
            ("tokenizer", "dtype") if is_same_commit else ("name", "revision", "tokenizer", "dtype", "vocab_size")
        ):
            if (recorded := getattr(trace.model, name)) != (loaded := getattr(self.info, name)):
                raise InspectorError(f"This trace was made with another model: its {name} is {recorded}, not {loaded}.")
        trace = self._under(trace, given)
        return replace(trace, steps=trace.steps[: trace.steps_valid_for(trace.matcher())])

    def _check_prompt_fits(self, trace: Trace) -> None:
        length, context = len(trace.prompt.tokens), self.info.context_size
        if context is not None and length + (not self.info.encoder_decoder) > context:
            raise InspectorError(
                f"The prompt is too long: it has {length:,} tokens, and the context of {self.info.name} "
                f"holds {context:,}{'' if self.info.encoder_decoder else ', output included'}."
            )
        for token in trace.prompt.tokens:
            if token.token_id >= self.info.vocab_size:
                raise InspectorError(
                    f"The prompt holds {token.label} (id {token.token_id}), but {self.info.name} has embeddings "
                    f"for only {self.info.vocab_size:,} tokens. Was a token added without resizing the model?"
                )


def _given(options: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are {', '.join(allowed.__annotations__)}.")
    return {name: value for name, value in options.items() if value is not None}
