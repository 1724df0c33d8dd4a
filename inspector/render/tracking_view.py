"""A tracked run: the sentence, EOS's probability by step, and the table."""

from inspector.analysis.tracking.tracking_result import ScoredCheckpoint, Tracking
from inspector.common.wording import percent
from inspector.render.ending_styles import STYLES
from inspector.render.figures import Figure, Spec, chart_text, series_line, vertical_line
from inspector.render.safe_html import headline_html, note_html, safe, table_html
from inspector.trace.result import Status
from inspector.trace.stop_rule import Reason

COLUMNS = ("Checkpoint", "Step", "Mean EOS probability", "Ranks first", "Stops early")
_SHARES = {"ranks_first": "EOS ranks first", "stops_early": "would stop early"}


def tracking_overview(tracking: Tracking) -> str:
    if tracking.fell_at and not tracking.recovered_at:
        reason = Reason.MAX_TOKENS
    else:
        reason = Reason.STOP_TOKEN if tracking.status is Status.WHOLE and tracking.scored[1:] else Reason.UNRECORDED
    detail = " ".join([*tracking.notes, "Brackets and bands hold 95% intervals."])
    problems = [note_html(f"{it.name}: {it.problem}") for it in tracking.checkpoints if it.problem]
    return headline_html(reason, tracking.summary, detail) + "".join(problems)


def checkpoint_cells(checkpoint: ScoredCheckpoint) -> list[str]:
    """As plain text, under `COLUMNS`."""
    missing = ["unreadable" if checkpoint.problem else "not reached", "", ""]
    figures = checkpoint.readiness.figures.values() if checkpoint.readiness else missing
    return [checkpoint.name, "unknown" if checkpoint.step is None else f"{checkpoint.step:,}", *figures]


def checkpoints_table(tracking: Tracking) -> str:
    rows = [list(map(safe, checkpoint_cells(it))) for it in tracking.checkpoints]
    return table_html(list(COLUMNS), rows, [it is tracking.fell_at for it in tracking.checkpoints])


def tracking_chart(tracking: Tracking) -> Figure | None:
    if not (scored := tracking.scored):
        return None
    last = max(it.step or 0 for it in scored)
    # A final model of unknown step is drawn a little past the last checkpoint.
    steps = [last + max(1, last // 10) if it.step is None else it.step for it in scored]

    def series(figure: str, **look: object) -> Spec:
        return {"x": steps, "y": [it.figures[figure] for it in scored], "mode": "lines", **look}

    def named(index: int, figure: str, name: str) -> Spec:
        hover = [chart_text(f"{it.name}: {name} {percent(it.figures[figure])}") for it in scored]
        look = {"mode": "lines+markers", "line": series_line(index), "marker": {"size": 4 if index else 8}}
        return series(figure, name=name, hovertext=hover, hoverinfo="text", **look)

    band = {"line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    tint = "rgba({}, {}, {}, 0.18)".format(*bytes.fromhex(series_line(0)["color"][1:]))
    lines = [
        series("probability_high", **band),
        series("probability_low", **band, fill="tonexty", fillcolor=tint),
        named(0, "probability", "mean EOS probability"),
        *(named(index, *share) for index, share in enumerate(_SHARES.items(), 1)),
    ]
    margin = max(1, max(steps) - min(steps)) * 0.03
    title = "training step" + (" (the last point is the final model)" if scored[-1].step is None else "")
    colour = STYLES[Reason.MAX_TOKENS].colour
    layout = {
        "xaxis": {"title": {"text": title}, "range": [min(steps) - margin, max(steps) + margin]},
        "yaxis": {"title": {"text": "at the end of an answer"}, "tickformat": ".0%", "range": [-0.03, 1.03]},
        "shapes": [
            vertical_line(step, colour) for step, it in zip(steps, scored, strict=True) if it is tracking.fell_at
        ],
    }
    return Figure(lines, layout, 340, "EOS's probability at the end of the answers, at each checkpoint")
