"""The part of a model check that scores finished replies with the weights."""

from collections.abc import Callable
from dataclasses import replace

from inspector.analysis.check_model import ModelCheck
from inspector.common.progress import Progress
from inspector.findings.finding import Finding, by_severity
from inspector.findings.model.weight_rules import judge_turn_end, nothing_to_score
from inspector.findings.registry import without
from inspector.tokenizing.stop_config import StopConfig
from inspector.trace.trace import Trace

_FINISHED_REPLIES = (
    ("What is the capital of France?", "The capital of France is Paris."),
    ("Say hello.", "Hello! How can I help you today?"),
    ("What is 2 + 2?", "2 + 2 equals 4."),
    ("Thank you, that is all.", "You're welcome! Have a great day."),
)


def with_weights(
    check: ModelCheck, config: StopConfig, score: Callable[[str, str], Trace], progress: Progress
) -> ModelCheck:
    """For a check that found a turn end. `score` takes a prompt and its reply."""
    probabilities, ends = [], config.template_ends
    for done, (prompt, reply) in enumerate(_FINISHED_REPLIES):
        progress("Scoring finished replies", done / len(_FINISHED_REPLIES))
        turn = ends.before_answer + reply + ends.after_answer
        probabilities.append(score(prompt, turn).steps[-1].probability or 0.0)
    finding = judge_turn_end(config, probabilities)
    if finding.severity == "error":  # no engine can stop on a token that never comes
        check = replace(check, engines=dict.fromkeys(check.engines, False))
    return _with_finding(replace(check, turn_end_probabilities=probabilities), finding)


def with_weights_skipped(check: ModelCheck) -> ModelCheck:
    """For a check that found no turn end to score."""
    return _with_finding(check, nothing_to_score())


def _with_finding(check: ModelCheck, finding: Finding) -> ModelCheck:
    return replace(check, findings=by_severity(without([*check.findings, finding], check.request.ignore)))
