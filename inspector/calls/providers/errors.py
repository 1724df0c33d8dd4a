"""An error, as any API writes it: in a body of its own, inside a response, or as an event of a stream."""

from msgspec import field

from inspector.calls.call import CUT, Call, Outcome
from inspector.calls.providers.decoding import Fields

SEVERAL_RESPONSES = "it holds several responses, not one"


class Error(Fields):
    message: str | None = None
    code: str | int | None = None
    status: str | int | None = None
    type: str | None = None
    boto_message: str | None = field(default=None, name="Message")
    boto_code: str | None = field(default=None, name="Code")

    @property
    def words(self) -> str | None:
        return self.message or self.boto_message

    @property
    def name(self) -> str | None:
        names = (self.code, self.status, self.type, self.boto_code)
        return next((it for it in names if it and isinstance(it, str)), None)


def as_error(given: Error | str | None) -> Error | None:
    """None also for the empty error that some servers put in every response."""
    error = Error(given) if isinstance(given, str) else given
    return error if error and (error.words or error.name or error.code) else None


def fail(call: Call, error: Error) -> None:
    call.error = error.words or call.error
    if call.outcome in CUT or call.outcome is Outcome.FILTERED:
        return  # the error only tells of that ending, as OpenRouter's "Token limit reached" does
    if call.reported_reason and call.outcome is not Outcome.ERROR:
        call.inferred = "The provider also sent an error."
    call.outcome = Outcome.ERROR
    call.reported_reason = call.reported_reason or error.name
