"""What the one-trace commands show of their result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from inspector.analysis.compare_engines import compare_engines
from inspector.analysis.engine_settings import check_target, settings_for
from inspector.analysis.sweep import sweep
from inspector.cli.analysis_report import print_engines, print_findings, print_snippet, print_sweep
from inspector.cli.terminal import errors, print_json
from inspector.cli.trace_report import print_server_verdict, print_trace
from inspector.common.errors import InspectorError
from inspector.findings.trace import diagnose
from inspector.storage.result_file import trace_document
from inspector.storage.run_database import SavedRuns
from inspector.trace.engines import rule_of
from inspector.trace.trace import Trace
from inspector.trace.verdict import ServerVerdict, verdict


@dataclass(frozen=True)
class View:
    save: Path | None
    name: str | None
    all_steps: bool
    json: bool
    engine: str | None = None
    engines: bool = False
    sweep: bool = False
    settings_for: str | None = None

    def __post_init__(self) -> None:
        """Refuse a mistyped name before the model runs, not after."""
        rule_of(self.engine)
        if self.settings_for is not None:
            check_target(self.settings_for)

    def show(self, trace: Trace, own_verdict: ServerVerdict | None = None) -> None:
        try:
            if self.json:
                print_json(self._document(trace) | ({"server_verdict": asdict(own_verdict)} if own_verdict else {}))
            else:
                self._print(trace)
                if own_verdict:
                    print_server_verdict(own_verdict)
        finally:  # neither a bad path nor a closed pipe may cost both copies of the result
            if self.save:
                trace.save(self.save)
            if self.name is not None:
                errors.print(f"Saved as run {SavedRuns().save(trace, self.name)}.")

    @contextmanager
    def keeping_partial(self) -> Iterator[None]:
        """A run that fails is still shown and saved as far as it got."""
        try:
            yield
        except InspectorError as error:
            if error.partial and error.partial.steps:
                self.show(error.partial)
            raise

    def _print(self, trace: Trace) -> None:
        print_trace(trace, trace.replay(engine=self.engine), self.all_steps)
        print_findings(diagnose(trace))
        if self.sweep:
            print_sweep(sweep(trace))
        if self.engines:
            print_engines(compare_engines(trace))
        if self.settings_for:
            print_snippet(settings_for(trace, self.settings_for))

    def _document(self, trace: Trace) -> dict[str, Any]:
        ending = trace.replay(engine=self.engine)
        document = trace_document(trace) | {"verdict": verdict(trace, ending), "ending": asdict(ending)}
        document["findings"] = [asdict(finding) for finding in diagnose(trace)]
        if self.sweep:
            document["sweep"] = [asdict(row) for row in sweep(trace)]
        if self.engines:
            document["engines"] = [asdict(result) for result in compare_engines(trace)]
        if self.settings_for:
            document["settings"] = asdict(settings_for(trace, self.settings_for))
        return document
