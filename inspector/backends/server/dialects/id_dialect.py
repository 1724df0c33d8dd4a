"""What a server that takes token ids adds to OpenAI's API: it can go on from any tokens, and score them."""

from collections.abc import Iterator, Sequence

from inspector.backends.server.dialects.dialect import Dialect
from inspector.calls.events import Entry
from inspector.trace.steps import Step
from inspector.trace.tokens import Token
from inspector.trace.trace import Trace

# Any other field may hold state that a further request would lose, as a grammar does.
_STATELESS_FIELDS = {"chat_template_kwargs", "reasoning_effort", "cache_prompt", "cache_salt", "priority", "user"}


class IdDialect(Dialect):
    has_tokenizer = True

    def spelled(self, ids: list[int]) -> tuple[Token, ...] | None:
        """These tokens with their bytes, if there is a better way than asking for each."""
        return None

    def prompt_ids(self, trace: Trace) -> list[int]:
        """The prompt as the model sees it."""
        return trace.prompt.ids

    def generated_ids(self, trace: Trace, banned: Sequence[int] = ()) -> list[int]:
        """The whole output for a prompt of ids, with no scores."""
        raise NotImplementedError

    def given_entries(self, context: list[int], ids: list[int]) -> Iterator[Entry]:
        """The raw scores of each of these tokens, when they follow the context."""
        raise NotImplementedError

    def recovered_ids(self, request: Trace, steps: Sequence[Step]) -> list[int] | None:
        """The ids of steps that this request generated and whose stream left some out. None if there is no telling."""
        return None

    def stateful_setting(self, trace: Trace) -> str | None:
        """A setting that would act differently if part of the output were sent as the prompt."""
        return min(trace.extra_body.keys() - _STATELESS_FIELDS, default=None)
