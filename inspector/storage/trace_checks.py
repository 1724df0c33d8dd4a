"""What can still be wrong with a stored trace whose types are all right."""

from inspector.common.errors import InspectorError
from inspector.trace.model_choice import server_address
from inspector.trace.settings import LARGEST_BIAS
from inspector.trace.trace import Trace

REQUIRED_FIELDS = ("model", "prompt", "sampling", "brakes", "alternatives", "candidates", "masked", "steps", "remark")
"""Those that every release has written. Later fields are never added here."""


def inconsistency(trace: Trace) -> str | None:
    if displaced := trace.displaced:
        if not abs(displaced.eos_bias) <= LARGEST_BIAS or not 0 <= len(trace.steps) - displaced.kept <= 1:
            return "the steps that its eos_bias displaced do not fit the others"
        if fault := inconsistency(trace.as_recorded):
            return fault
    if trace.room is not None and trace.room < max(1, len(trace.steps)):
        return "its prompt and steps do not fit its context size"
    if trace.model.server is not None and (fault := _address_fault(trace.model.server)):
        return fault
    limit, has_real_ids = trace.model.id_limit, trace.model.capabilities.exact_ranks
    for index, step in enumerate(trace.steps):
        logprobs = [step.logprob, *(it.logprob for it in step.top), *(it.logprob for it in step.stops.values())]
        ranks = [score.below + 1 if score.rank is None else score.rank for score in step.stops.values()]
        if step.token_id >= limit or (step.token_id < 0 and has_real_ids):
            return f"the token of step {index} is outside the vocabulary"
        if not all((value or 0) <= 0 for value in logprobs) or not all(0 < rank <= limit for rank in ranks):
            return f"step {index} has an impossible probability or rank"
    return None


def _address_fault(server: str) -> str | None:
    try:
        return None if server_address(server) == server else "its server's address is incomplete"
    except InspectorError:
        return "its server's address is invalid"
