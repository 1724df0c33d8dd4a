"""A request: everything that decides one run. Widgets, options, links and fixes all produce one."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol, TypedDict, Unpack

from inspector.common.errors import InspectorError, check_whole, gist
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import (
    DEFAULT_ALTERNATIVES,
    DEFAULT_MAX_TOKENS,
    MOST_ALTERNATIVES,
    MOST_TOKENS,
    SAMPLING_RANGES,
    Sampling,
    check_brakes,
    length_penalty_settings,
    several,
)
from inspector.trace.token_ids import ids_prompt, unpadded_rows


class Array(Protocol):
    def tolist(self) -> Any: ...


Message = dict[str, Any]
PromptInput = str | Sequence[Mapping[str, Any]]
AnyPrompt = PromptInput | Sequence[int] | Mapping[str, Any] | Array
"""Text, messages, or token ids: a list, a tensor or a tokenizer's output."""
TextOrMessages = str | tuple[Message, ...]
StopSequences = str | Iterable[str]
StopTokens = int | str | Iterable[int | str]


class BrakeOptions(TypedDict, total=False):
    """Left out or None means the default in a new run, and "as recorded" when going on from a trace."""

    max_tokens: int | None
    stop: StopSequences | None
    stop_tokens: StopTokens | None
    eos_bias: float | None
    overrun: int | None


class RunOptions(BrakeOptions, total=False):
    chat: bool | None
    template_args: Mapping[str, Any] | None
    tools: Sequence[Mapping[str, Any] | Callable[..., Any]] | None
    response_format: Mapping[str, Any] | None
    reasoning_effort: str | None
    extra_body: Mapping[str, Any] | None
    alternatives: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    min_tokens: int | None
    seed: int | None
    frequency_penalty: float | None
    presence_penalty: float | None
    length_penalty_start: int | None
    length_penalty_factor: float | None
    exponential_decay_length_penalty: tuple[int, float] | None


@dataclass(frozen=True, slots=True)
class Edit:
    """What makes a branch: at this step, force the token, or with None forbid the stop tokens."""

    step: int
    token_id: int | None = None

    def __post_init__(self) -> None:
        check_whole("step", self.step, 0, 2 * MOST_TOKENS)


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestedBrakes:
    """Brakes before a model is known, so a stop token is an id or a spelling."""

    own_stop_tokens: bool = True
    """Whether the model's own stop tokens apply as well as `stop_tokens`."""
    stop_tokens: tuple[int | str, ...] = ()
    stop: tuple[str, ...] = ()
    max_tokens: int = DEFAULT_MAX_TOKENS
    eos_bias: float = 0.0

    def __post_init__(self) -> None:
        check_brakes(self.stop_tokens, self.stop, self.max_tokens, self.eos_bias)
        object.__setattr__(self, "eos_bias", float(self.eos_bias))
        object.__setattr__(self, "stop", tuple(dict.fromkeys(self.stop)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    model: ModelChoice
    prompt: TextOrMessages = ""
    """Messages are kept whole, with their tool calls and content parts."""
    chat: bool | None = None
    """None uses the chat template if there is one."""
    template_args: dict[str, Any] = field(default_factory=dict)
    """Such as `tools` or `enable_thinking`."""
    extra_body: dict[str, Any] = field(default_factory=dict)
    """Sent to a server as given, such as `response_format` or `reasoning_effort`."""
    sampling: Sampling = field(default_factory=Sampling)
    brakes: RequestedBrakes = field(default_factory=RequestedBrakes)
    alternatives: int = DEFAULT_ALTERNATIVES
    overrun: int = 0
    """Steps to record past the ending."""
    edits: tuple[Edit, ...] = ()

    def __post_init__(self) -> None:
        check_whole("alternatives", self.alternatives, 0, MOST_ALTERNATIVES)
        check_whole("overrun", self.overrun, 0, MOST_TOKENS)
        object.__setattr__(self, "extra_body", _json_object(self.extra_body))
        prompt = frozen_prompt(self.prompt)
        # A lone user message and the same text sent as a chat are one request, so they are stored alike.
        if self.chat is not False and (text := lone_user_text(prompt)):
            prompt = text
            object.__setattr__(self, "chat", True)
        object.__setattr__(self, "prompt", prompt)

    def changed(self, prompt: AnyPrompt | None = None, **options: Unpack[RunOptions]) -> "Request":
        """This request with arguments of `Model.trace` applied, such as the `settings` of a finding's fix."""
        given = given_options(options, RunOptions)
        if "tools" in given:
            given["template_args"] = {**given.get("template_args", self.template_args), "tools": given.pop("tools")}
        if named := {name: given.pop(name) for name in ("response_format", "reasoning_effort") if name in given}:
            given["extra_body"] = {**given.get("extra_body", self.extra_body), **named}
        if "exponential_decay_length_penalty" in given:
            given |= length_penalty_settings(given.pop("exponential_decay_length_penalty"))
        sampling = {name: given.pop(name) for name in SAMPLING_RANGES if name in given}
        brakes: dict[str, Any] = {name: several(given.pop(name)) for name in ("stop", "stop_tokens") if name in given}
        changes = brakes | {name: given.pop(name) for name in ("max_tokens", "eos_bias") if name in given}
        if "stop_tokens" in changes:
            changes["own_stop_tokens"] = False
        return replace(
            self,
            prompt=self.prompt if prompt is None else frozen_prompt(prompt),
            sampling=replace(self.sampling, **sampling),
            brakes=replace(self.brakes, **changes),
            **given,
        )

    def differences(self, made: "Request") -> list[str]:
        """The settings in which this request departs from the one that made a result, apart from the brakes."""
        own, other = self._settings(), made._settings()
        if self.sampling.seed is None:  # any seed answers to "choose one"
            del own["seed"]
        return [name for name, value in own.items() if value != other[name]]

    def _settings(self) -> dict[str, object]:
        return {
            "model": self.model.typed,
            "revision": self.model.revision,
            "number type": self.model.dtype,
            "tokenizer": self.model.tokenizer,
            "speedups": self.model.speedups,
            "prompt": self.prompt,
            "prompt format": self.chat,
            "template options": self.template_args,
            "extra body": self.extra_body,
            **asdict(self.sampling),
            "scores kept": self.alternatives,
        }


def _json_object(extra_body: object) -> dict[str, Any]:
    """A copy that can be sent and stored."""
    if not isinstance(extra_body, Mapping):
        raise InspectorError("The extra body must be a JSON object.")
    try:
        return dict(json.loads(json.dumps(dict(extra_body), allow_nan=False)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InspectorError(f"The extra body cannot be written as JSON: {gist(error)}.") from None


def frozen_prompt(prompt: Any) -> Any:
    """Messages or token ids as a tuple. Anything else is left for the prompt's own checks to judge."""
    if rows := unpadded_rows(prompt):
        if len(rows) > 1:
            raise InspectorError(f"These token ids are a batch of {len(rows):,} prompts. Give one row at a time.")
        return ids_prompt(rows[0])
    prompt = prompt.tolist() if hasattr(prompt, "tolist") else prompt
    return tuple(prompt) if isinstance(prompt, list) else prompt


def frozen_prompts(prompts: Any) -> tuple[TextOrMessages, ...]:
    """One prompt, several, or a batch of token ids, as a set."""
    if rows := unpadded_rows(prompts):
        return tuple(map(ids_prompt, rows))
    items = (prompts,) if isinstance(prompts, Mapping) else several(prompts)
    is_one_chat = items and isinstance(items[0], Mapping) and "role" in items[0] and items[0] is not prompts
    return (items,) if is_one_chat else tuple(map(frozen_prompt, items))


def lone_user_text(prompt: object) -> str | None:
    if isinstance(prompt, tuple) and len(prompt) == 1:
        return plain_text(prompt[0], "user")
    return None


def plain_text(message: object, role: str) -> str | None:
    """The text of a message from this role that holds some text and nothing else."""
    if not isinstance(message, Mapping) or message.keys() != {"role", "content"} or message["role"] != role:
        return None
    return (message["content"] or None) if isinstance(message["content"], str) else None


def given_options(options: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are {', '.join(allowed.__annotations__)}.")
    return {name: value for name, value in options.items() if value is not None}
