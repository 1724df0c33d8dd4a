"""Whether the weights produce the token that the template ends a turn with."""

from collections.abc import Sequence

from inspector.common.wording import listed, percent
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.tokenizing.stop_config import StopConfig
from inspector.tokenizing.stop_sources import Settings
from inspector.trace.settings import several

_OUTPUT_LAYERS = ("lm_head", "embed_out")


def nothing_to_score() -> Finding:
    why = "Without a template's turn end, there is no place where the model must stop."
    return Finding.of(rules.NOT_CHECKED, "Not checked: the weights.", why, "Score your own answers with `compare`.")


def judge_turn_end(config: StopConfig, probabilities: Sequence[float]) -> Finding:
    """`probabilities` are those of a reply's end, after each of some finished replies."""
    turn_end, total = config.turn_ends[0], len(probabilities)
    likely = sum(probability >= rules.LEARNED_FROM for probability in probabilities)
    evidence = (
        f"After {total} finished replies it had {listed(map(percent, probabilities))}: "
        f"at least {rules.LEARNED_FROM:.0%} after {likely} of them."
    )
    # One miss is allowed, since a talkative model may have more to say after any one reply.
    if likely > total / 2:
        return Finding.of(rules.TURN_END_LEARNED, f"The weights do produce {turn_end}.", evidence, "")
    remedy = _remedy(config, max(probabilities))
    if likely == total / 2:
        title = f"The weights produce {turn_end} after only some finished replies."
        return Finding.of(rules.TURN_END_UNTRAINED, title, evidence, remedy)
    how_often = "do not" if max(probabilities) < rules.UNTRAINED_BELOW else "seldom"
    title = f"The weights {how_often} produce {turn_end}."
    return Finding.of(rules.TURN_END_UNTRAINED, title, evidence, remedy, severity="error")


def _remedy(config: StopConfig, highest: float) -> str:
    if config.adapter_config is not None and not _trains_token_rows(config.adapter_config):
        token_id = config.info.stop_ids("template")[0]
        return (
            "This adapter leaves the output embeddings frozen, so it can hardly learn a token that its base model "
            'never used. Train it again with modules_to_save=["embed_tokens", "lm_head"] (or your model\'s names for '
            f"them), or with trainable_token_indices=[{token_id}] if the two are tied. Keep the token in the loss."
        )
    if config.adapter_config is None and highest < rules.UNTRAINED_BELOW:
        return "These look like base weights. Use the instruct model, or fine-tune with this token in the loss."
    return "Fine-tune further with this token in the loss. `audit` shows whether the training data puts it there."


def _trains_token_rows(adapter: Settings) -> bool:
    modules = " ".join(str(it) for key in ("modules_to_save", "target_modules") for it in several(adapter.get(key)))
    return bool(adapter.get("trainable_token_indices")) or any(layer in modules for layer in _OUTPUT_LAYERS)
