"""What the one-trace commands show of their result."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from inspector.analysis.attribution import Attribution
from inspector.analysis.bias_sweep import sweep_bias
from inspector.analysis.compare_engines import compare_engines
from inspector.analysis.engine_settings import check_target, settings_for
from inspector.analysis.sweep import sweep
from inspector.api.result_files import result_json
from inspector.cli.analysis_report import (
    print_bias_sweep,
    print_engines,
    print_findings,
    print_snippet,
    print_sweep,
    print_trials,
)
from inspector.cli.terminal import print_json
from inspector.cli.trace_report import print_server_verdict, print_trace
from inspector.cli.why_report import print_attribution
from inspector.findings.registry import without
from inspector.findings.trace import diagnose
from inspector.findings.trace.fix_trial import FixTrial, without_fixes
from inspector.trace.engines import rule_of
from inspector.trace.trace import Trace
from inspector.trace.verdict import ServerVerdict, verdict


@dataclass(frozen=True)
class TraceView:
    json: bool
    all_steps: bool = False
    ignore: Sequence[str] = ()
    engine: str | None = None
    engines: bool = False
    sweep: bool = False
    settings_for: str | None = None

    def __post_init__(self) -> None:
        """Refuse a mistyped name before the model runs, not after."""
        rule_of(self.engine)
        without([], self.ignore)
        if self.settings_for is not None:
            check_target(self.settings_for)

    def show(
        self,
        trace: Trace,
        own_verdict: ServerVerdict | None = None,
        trials: Sequence[FixTrial] = (),
        attribution: Attribution | None = None,
    ) -> None:
        if self.json:
            document = self._document(trace)
            if own_verdict:
                document["server_verdict"] = asdict(own_verdict)
            if trials:
                document["fix_trials"] = [
                    {"fix": it.fix.label, "cured": it.cured, "sentence": it.sentence} for it in trials
                ]
            if attribution:
                document["why"] = attribution.document()
            print_json(document)
            return
        print_trace(trace, trace.replay(engine=self.engine), self.all_steps)
        print_findings(without_fixes(diagnose(trace, self.ignore), [it.fix for it in trials]))
        print_trials(trials)
        if attribution:
            print_attribution(attribution)
        if self.sweep:
            print_sweep(sweep(trace))
            print_bias_sweep(sweep_bias(trace))
        if self.engines:
            print_engines(compare_engines(trace))
        if self.settings_for:
            print_snippet(settings_for(trace, self.settings_for))
        if own_verdict:
            print_server_verdict(own_verdict)

    def _document(self, trace: Trace) -> dict[str, Any]:
        ending = trace.replay(engine=self.engine)
        document: dict[str, Any] = json.loads(result_json(trace))
        document |= {"verdict": verdict(trace, ending), "ending": asdict(ending)}
        document["turn"] = trace.turn_at(ending).document()
        document["findings"] = [asdict(finding) for finding in diagnose(trace, self.ignore)]
        if self.sweep:
            document["sweep"] = [asdict(row) for row in sweep(trace)]
            document["bias_sweep"] = asdict(sweep_bias(trace))
        if self.engines:
            document["engines"] = [asdict(result) for result in compare_engines(trace)]
        if self.settings_for:
            document["settings"] = asdict(settings_for(trace, self.settings_for))
        return document
