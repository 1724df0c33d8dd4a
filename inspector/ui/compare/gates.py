"""A comparison read as gates: each model against the one that is marked as the baseline."""

from dataclasses import dataclass, field, replace

from inspector.analysis.compare_models import Comparison
from inspector.analysis.gate.gate_result import Gate
from inspector.common.errors import InspectorError
from inspector.common.network import network
from inspector.hosting import sharing
from inspector.trace.batch import Batch
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason
from inspector.ui.resources import import_libraries
from inspector.ui.result_links import Linkable


@dataclass
class PageGate:
    recorded: Linkable[Gate]
    shown: Gate
    """Under the brakes now in force. It is kept between reruns, since judging every pair takes a while."""


@dataclass
class Gates:
    """Those of one finished run, each made when it is first asked for."""

    comparison: Comparison
    may_use_network: bool = False
    _made: dict[tuple[int, int], PageGate] = field(default_factory=dict)

    @classmethod
    def opened(cls, linkable: Linkable[Gate]) -> "Gates":
        """A saved gate keeps its own margin and checks."""
        gate = linkable.result
        return cls(Comparison.of(gate.batches), _made={(0, 1): PageGate(linkable, gate)})

    def against(self, baseline: int, shown: Comparison) -> dict[int, PageGate]:
        """By the candidate's place in the comparison. One that was sampled with another seed has no gate."""
        batches = shown.batches
        paired = [n for n, batch in enumerate(batches) if n != baseline and share_a_seed(batches[baseline], batch)]
        for candidate in paired:
            if (key := (baseline, candidate)) not in self._made:
                gate = self._checked(Gate.of([self.comparison.batches[n] for n in key]))
                self._made[key] = PageGate(Linkable(gate), gate)
            made, sides = self._made[key], (batches[baseline], batches[candidate])
            if made.shown.request != tuple(side.request for side in sides):
                made.shown = replace(made.recorded.result, batches=sides)
        return {candidate: self._made[baseline, candidate] for candidate in paired}

    def _checked(self, gate: Gate) -> Gate:
        try:
            for request in gate.request:  # an opened result may name any folder or server
                sharing.permitted(request.settings.model)
        except InspectorError:
            return gate
        import_libraries()
        from inspector.api.gate import with_checks  # imports transformers

        with network(allowed=self.may_use_network):
            return with_checks(gate)


def share_a_seed(baseline: Batch, candidate: Batch) -> bool:
    """Greedy decoding draws nothing, so it needs none."""
    old, new = baseline.request.settings.sampling, candidate.request.settings.sampling
    return old.greedy or new.greedy or (old.seed is not None and old.seed == new.seed)


def unfollowed(batch: Batch) -> int:
    """How many answers max_tokens cut in a run that had no baseline, and so did not follow them."""
    if batch.request.follow_to or batch.status is not Status.WHOLE:
        return 0
    return sum(trace.ending.reason in (Reason.MAX_TOKENS, Reason.UNRECORDED) for trace in batch.traces.values())
