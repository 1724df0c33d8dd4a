"""One call that we did not make, explained: its verdict, findings and corrected request."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Any

from inspector.calls.call import Call, Outcome
from inspector.calls.requests import Body, CallRequest, read_request
from inspector.calls.verdict import call_verdict, calls_verdict
from inspector.findings.finding import Finding, by_severity
from inspector.trace.result import Result
from inspector.trace.trace import Trace


class _StoredCall:
    """Tells pydantic to accept `Call.request`'s type, which it does not know. A stored call has no request."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import ConfigDict, TypeAdapter

        schema: Any = TypeAdapter(list[Call], config=ConfigDict(arbitrary_types_allowed=True)).core_schema
        return schema["items_schema"]


@dataclass(frozen=True, slots=True)
class Choice:
    call: Annotated[Call, _StoredCall()]
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(Result):
    choices: tuple[Choice, ...]
    request: Body | None = None
    """As it was sent to the provider, without keys."""
    corrected_request: Body | None = None
    """The request with the findings' fixes. None if there is no request, or no fix that its API can take."""
    notes: tuple[str, ...] = ()
    """What the correction changed, and what could not be read or written."""
    scored_response: str | None = None
    """The response's JSON, kept only if it has logprobs. The trace is made from it when it is first asked for."""

    def __repr__(self) -> str:
        return f"<Explanation: {self.verdict}>"

    @property
    def calls(self) -> tuple[Call, ...]:
        """One for each choice."""
        return tuple(choice.call for choice in self.choices)

    @property
    def outcome(self) -> Outcome:
        """Of the first choice."""
        return self.calls[0].outcome

    @property
    def output_tokens(self) -> int | None:
        """With reasoning, and of all the choices together."""
        counts = [call.output_tokens for call in self.calls]
        if len(counts) > 1 and self.calls[0].all_output_tokens is not None:
            return self.calls[0].all_output_tokens
        return None if None in counts else sum(filter(None, counts))

    @property
    def findings(self) -> list[Finding]:
        """Of all the choices, worst first."""
        return by_severity(finding for choice in self.choices for finding in choice.findings)

    @property
    def verdict(self) -> str:
        return calls_verdict(self.calls)

    @cached_property
    def asked(self) -> CallRequest | None:
        """The request as messages, tools and settings."""
        return None if self.request is None else read_request(self.request, self.calls[0].api)

    @cached_property
    def trace(self) -> Trace | None:
        """The first choice's tokens, if the response has logprobs."""
        if self.scored_response is None:
            return None
        from inspector.analysis.call_trace import call_trace  # imports openai

        return call_trace(self.calls[0], self.scored_response.encode(), self.asked or CallRequest())

    def document(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "output_tokens": self.output_tokens,
            "verdict": self.verdict,
            "findings": [asdict(finding) for finding in self.findings],
            "calls": [_call_document(choice) for choice in self.choices],
            "corrected_request": self.corrected_request,
            "notes": list(self.notes),
            "request": self.request,
            "status": self.status,
            "problem": self.problem,
        }


def _call_document(choice: Choice) -> dict[str, Any]:
    fields = {name: value for name, value in asdict(choice.call).items() if name != "request"}
    return fields | {"verdict": call_verdict(choice.call), "findings": [it.code for it in choice.findings]}
