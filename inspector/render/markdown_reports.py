"""What each kind of result puts in a report to paste. A new kind needs one function, registered here."""

from functools import singledispatch
from math import ceil

from inspector.analysis.audit.audit_report import Audit
from inspector.analysis.audit.trainer_presets import LIVE
from inspector.analysis.check_model import ModelCheck
from inspector.analysis.compare_models import Behaviour, Comparison, figure_rows
from inspector.analysis.explanation import Explanation
from inspector.analysis.forecast import Forecast
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.length_curve import SHARES
from inspector.analysis.logs.log_report import LogReport
from inspector.analysis.missing_rows import problems
from inspector.analysis.readiness import readiness
from inspector.analysis.suggest.suggested_settings import SuggestedSettings
from inspector.analysis.tracking.tracking_result import Tracking
from inspector.calls.verdict import evidence, facts_line
from inspector.common.errors import InspectorError
from inspector.common.wording import count, escape, percent, quote, whole
from inspector.findings.trace import diagnose
from inspector.render import comparison_view, gate_view, log_view, run_commands, suggestion_view, tracking_view
from inspector.render.command_lines import Script, field_options
from inspector.render.ending_styles import STYLES
from inspector.render.markdown_layout import MOST_EXAMPLES, MOST_ROWS, Example, Report, written
from inspector.render.run_commands import suggestion_script
from inspector.render.without_paths import without_paths
from inspector.storage.prompt_files import prompt_text
from inspector.trace.patterns import STOPPED
from inspector.trace.result import Result
from inspector.trace.trace import Trace
from inspector.trace.verdict import finish_line, verdict

_INTERVALS = "Brackets hold 95% intervals."


def result_markdown(result: Result) -> str:
    shown = without_paths(result)
    report = report_of(shown)
    if shown is not result and report.script.lines:
        report.script.say("Files and folders are named without their full paths.")
    return written(report, shown)


@singledispatch
def report_of(result: Result) -> Report:
    raise InspectorError(f"A {type(result).__name__} is not a result that can be written as Markdown.")


@report_of.register
def _trace(trace: Trace) -> Report:
    ending, is_scored = trace.ending, run_commands.is_scored(trace)
    closest = sorted(enumerate(trace.steps[: ending.tokens]), key=lambda it: -(it[1].eos_probability or 0))
    rows = [
        [str(index), quote(step.text), percent(step.eos_probability), whole(step.eos_rank)]
        for index, step in closest[:MOST_EXAMPLES]
        if step.eos_probability
    ]
    return Report(
        title=f"Trace of {trace.model.choice.typed}",
        verdict=readiness(trace).sentence if is_scored else verdict(trace),
        notes=[] if is_scored else [finish_line(trace, ending)],
        table=[["Steps nearest to stopping", "Token", "EOS's probability", "EOS's rank"], *rows],
        findings=[] if is_scored else diagnose(trace),
        examples=[Example(f"Given {quote(prompt_text(trace.request.prompt), 120)}", ending.text)],
        script=run_commands.trace_script(trace),
    )


@report_of.register
def _comparison(comparison: Comparison) -> Report:
    complete, notes = comparison.complete, [f"{comparison_view.prompt_source(comparison.request[0])}."]
    if comparison.is_single:
        table = [["Model", "Ending"]]
        table += [[it.name, _ending(it, index)] for it in comparison for index in it.traces]
    elif complete:
        reasons = comparison_view.reasons_seen(complete)
        table = [["", *(it.name for it in complete)]]
        table += [[STYLES[reason].name, *(it.endings[reason].as_share() for it in complete)] for reason in reasons]
        table += [[label, *figures] for label, figures in figure_rows(complete).items()]
        notes[0] += f" {_INTERVALS}"
    else:
        table = []
    faulty = [(harm, it, index) for it in comparison for index in it.traces if (harm := _harm(it, index))]
    return Report(
        title="Comparison",
        verdict=comparison.summary,
        notes=[*notes, *problems(comparison.batches), *(it.summary for it in comparison.differences)],
        table=table,
        examples=[
            _row_example(model.name, model.traces[index], _ending(model, index))
            for _, model, index in sorted(faulty, key=lambda it: -it[0])[:MOST_EXAMPLES]
        ],
        script=run_commands.comparison_script(comparison),
    )


@report_of.register
def _forecast(forecast: Forecast) -> Report:
    rows = [(batch.request.label, trace) for batch in forecast.batches for trace in batch.finished.values()]
    longest = sorted(rows, key=lambda row: -row[1].ending.tokens)[:1]
    limits = [
        [
            request.label,
            cut.as_share() if (cut := lengths.share_cut(forecast.limit)) else "unknown",
            *(str(lengths.limit_for(share)) for share in SHARES),
        ]
        for request, lengths in zip(forecast.request, forecast.series, strict=True)
        if lengths.is_complete
    ]
    return Report(
        title="Forecast",
        verdict=forecast.summary,
        notes=[f"{comparison_view.prompt_source(forecast.request[0])}. {_INTERVALS}", *problems(forecast.batches)],
        table=[["", f"Cut by {forecast.limit:,}", *(f"Limit for {share:.0%}" for share in SHARES)], *limits],
        examples=[_row_example(f"The longest, from {label}", trace, verdict(trace)) for label, trace in longest],
        script=run_commands.forecast_script(forecast),
    )


@report_of.register
def _gate(gate: Gate) -> Report:
    examples = [
        Example(
            f"Prompt {pair.index + 1}, {quote(gate.prompt_of(pair), 120)}, parts at step {pair.parted_at}. "
            f"Baseline: {pair.baseline.description}. Candidate: {pair.candidate.description}.",
            "".join(step.text for step in pair.candidate.trace.steps),  # the fault may lie past max_tokens
        )
        for pair in gate.changed[:MOST_EXAMPLES]
        if pair.change in ("worse", "undecided", "other fault")
    ]
    return Report(
        title="Gate",
        verdict=gate.summary,
        notes=[" ".join(gate.notes), *problems(gate.batches)],
        table=gate_view.fault_rows(gate),
        findings=gate.new_errors,
        examples=examples,
        script=run_commands.gate_script(gate),
    )


@report_of.register
def _tracking(tracking: Tracking) -> Report:
    request, shown = tracking.request, tracking.checkpoints
    if len(shown) > MOST_ROWS:  # evenly spaced, and never without the end or the fall
        named = (shown[-1], tracking.fell_at, tracking.recovered_at)
        stride = ceil(len(shown) / (MOST_ROWS - len(named)))
        shown = tuple(it for index, it in enumerate(shown) if index % stride == 0 or it in named)
    left_out = len(tracking.checkpoints) - len(shown)
    examples = [
        Example(
            f"At {last.place}, EOS has {percent(last.probabilities[index])} after this answer to "
            f"{quote(prompt_text(request.prompts[index]), 120)}:",
            request.answers[index],
        )
        for last in tracking.scored[-1:]
        for index in sorted(last.ends, key=last.probabilities.__getitem__)[:MOST_EXAMPLES]
        if not last.ends[index].stops_at_end
    ]
    return Report(
        title="Tracking",
        verdict=tracking.summary,
        notes=[
            " ".join([*tracking.notes, _INTERVALS]),
            f"The table leaves out {count(left_out, 'checkpoint')}." if left_out else "",
            *(f"{it.name}: {it.problem}" for it in tracking.checkpoints if it.problem),
        ],
        table=[tracking_view.COLUMNS, *map(tracking_view.checkpoint_cells, shown)],
        examples=examples,
        script=run_commands.tracking_script(tracking),
    )


@report_of.register
def _suggestion(result: SuggestedSettings) -> Report:
    return Report(
        title=f"Suggested settings for {result.request.subject}",
        verdict=result.summary,
        notes=[result.basis, suggestion_view.TABLE_NOTE if result.suggestions else "", " ".join(result.notes)],
        table=[suggestion_view.COLUMNS, *suggestion_view.figure_cells(result)],
        examples=[
            Example(
                f"{label}, {it.name}: {it.example.place.lower()} loses {quote(it.example.removed)} and keeps:",
                it.example.kept,
            )
            for label, it in suggestion_view.contrast(result)
            if it.example
        ],
        script=suggestion_script(result.request),
    )


@report_of.register
def _check(check: ModelCheck) -> Report:
    script, model = Script(), check.request.model
    script.add("check", [model.typed], {"--revision": model.revision} | field_options(check.request, skip=["model"]))
    return Report(
        title=f"Check of {check.name}",
        verdict=check.summary,
        table=[["Engine", "At the end of its turn, the model"], *check.engine_outcomes.items()],
        findings=check.findings,
        script=script,
    )


@report_of.register
def _audit(audit: Audit) -> Report:
    script = Script()
    if audit.request.preset == LIVE:
        script.say("This audit read a trainer in a program's memory, which cannot go on a command line.")
    else:
        script.add("audit", [audit.request.file], field_options(audit.request, ["file"], {"columns": "column"}))
        script.say("It needs the data file.")
    return Report(
        title=f"Audit of {audit.request.file}",
        verdict=audit.summary,
        notes=[audit.reading],
        table=[["Stop token", "Examples"], *([name, f"{rows:,}"] for name, rows in audit.counts.items() if rows)],
        findings=audit.findings,
        examples=[Example(f"Bad row, {place}: {why}") for place, why in list(audit.bad_rows.items())[:MOST_EXAMPLES]],
        script=script,
    )


@report_of.register
def _explanation(explanation: Explanation) -> Report:
    script, calls = Script(), explanation.calls
    script.add("explain", ["response.json"], {"--request": None if explanation.request is None else "request.json"})
    script.say("A call cannot go on a command line. Put it in a file first.")
    rows = [[str(it.choice), it.outcome, whole(it.output_tokens), whole(it.max_tokens)] for it in calls]
    return Report(
        title="Explained call",
        verdict=explanation.verdict,
        notes=[facts_line(calls[0]), *evidence(calls[0]), *explanation.notes],
        table=[["Choice", "Outcome", "Output tokens", "max_tokens"], *rows],
        findings=explanation.findings,
        examples=[Example(f"The answer of choice {it.choice}:", it.answer) for it in calls if it.answer][
            :MOST_EXAMPLES
        ],
        script=script,
    )


@report_of.register
def _log(log: LogReport) -> Report:
    script, request = Script(), log.request
    options = field_options(request, ["files", "stop"], {"fields": "field"})
    script.add("logs", request.files, options | {"--stop": list(map(escape, request.stop))})
    script.say("It needs the log.")
    columns, rows = log_view.group_rows(log, log.models)
    return Report(
        title="Log",
        verdict=log.summary,
        notes=[log_view.log_detail(log), *log.what_ifs],
        table=[["model", *columns], *rows],
        findings=log.findings,
        examples=[Example(f"Bad row, {row.place}: {row.problem}") for row in log.bad_rows[:MOST_EXAMPLES]],
        script=script,
    )


def _ending(model: Behaviour, index: int) -> str:
    return model.scores[index].sentence if model.scores else verdict(model.traces[index])


def _harm(model: Behaviour, index: int) -> float:
    """Orders a comparison's rows for showing. 0 for one that ended well."""
    if score := model.scores.get(index):
        return 0 if score.stops_at_end else 2 - (score.end_probability or 0)
    outcome = model.outcomes[index]
    return 2 * (outcome.loop + outcome.empty + bool(outcome.wasted)) + (outcome.ending.reason not in STOPPED)


def _row_example(name: str, trace: Trace, sentence: str) -> Example:
    return Example(f"{name}, given {quote(prompt_text(trace.request.prompt), 120)}: {sentence}", trace.ending.text)
