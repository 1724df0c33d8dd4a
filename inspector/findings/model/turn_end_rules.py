"""Whether a model's stop tokens end its turn, and end it no sooner."""

from collections.abc import Iterator

from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.findings.rule import Severity
from inspector.tokenizing.stop_config import StopConfig
from inspector.tokenizing.stop_sources import FILE_NAMES
from inspector.trace.settings import several


def findings(config: StopConfig) -> Iterator[Finding]:
    for check in (_stops_inside_turn, _missing_stops, _split_end, _doubt):
        yield from check(config)


def in_doubt(config: StopConfig, stop_ids: tuple[int, ...]) -> bool:
    """Whether the template leaves open that these stop tokens end a turn in the right place."""
    ends = config.template_ends
    return not ends.is_settled or any(config.spellings.get(token_id) in ends.doubtful for token_id in stop_ids)


def plain_text_end(config: StopConfig) -> Iterator[Finding]:
    ends = config.template_ends
    if ends.reply or not ends.is_settled or config.stops_on_plain_text(config.stop_ids):
        return
    stop_strings = several((config.generation_config or {}).get("stop_strings"))
    if any(isinstance(it, str) and config.is_plain_turn_end(it) for it in stop_strings):
        return
    evidence = "A model trained through it learns no token to stop on, unless its trainer appended EOS."
    # Whitespace alone also occurs inside answers, so it is never offered.
    sequence = f"the stop sequence {quote(ends.plain_text.rstrip())}" if ends.plain_text.strip() else "a stop sequence"
    remedy = f"End each assistant turn with eos_token, or rely on {sequence}."
    yield Finding.of(rules.NO_TURN_END, "The template puts no token after a reply to end it.", evidence, remedy)


def _stops_inside_turn(config: StopConfig) -> Iterator[Finding]:
    info = config.info
    for token_id in filter(config.is_inside_turn, config.stop_ids if config.is_gguf else info.stop_ids(*FILE_NAMES)):
        title = f"The stop token {config.label(token_id)} can come before the answer is over."
        evidence = "The model writes it inside its turn, so stopping there loses the answer or the tool call."
        severity: Severity = "error" if token_id in config.stop_ids else "warning"
        if not config.is_gguf:
            files = [name for source, name in FILE_NAMES.items() if token_id in info.stop_ids(source)]
            remedy = f"Remove {token_id} from the stop tokens in {listed(files)}."
        elif token_id in info.stop_ids("default"):
            remedy = "Point the file's eos, eot and eom token ids at tokens that end the turn."
        else:
            remedy = "llama.cpp stops on it whatever the file's eos id is. Use another engine for this model."
        yield Finding.of(rules.STOP_INSIDE_TURN, title, evidence, remedy, severity=severity)


def _missing_stops(config: StopConfig) -> Iterator[Finding]:
    if not config.knows_default_stops:
        return
    stops, ends = config.stop_ids, config.template_ends
    place = "the file's eos or eot token id" if config.is_gguf else "eos_token_id in generation_config.json"
    evidence = f"The stop tokens are: {listed(map(config.label, stops))}."
    for end in ends.all:
        token_id = config.token_ids[end.token]
        if end in config.unheeded(stops):
            what, past = ("a turn", "its answer") if end is ends.reply else ("a tool call", "the call")
            title = f"The template ends {what} with {config.label(token_id)}, which is not a stop token."
            remedy = f"Add {token_id} to {place}. Until then the model runs on past {past}."
            yield Finding.of(rules.TURN_END_NOT_STOP, title, evidence, remedy)
        if config.special_tokens.isdisjoint((end.token, *end.alternatives)):
            title = f"The turn end {config.label(token_id)} is not marked as a special token."
            remedy = "Mark it as special; in GGUF, give it the type CONTROL."
            yield Finding.of(rules.TURN_END_NOT_SPECIAL, title, "Decoders will print it in answers.", remedy)
    if not stops:
        yield Finding.of(
            rules.NO_STOP_TOKEN, "The model has no stop token.", "Only a limit ends its output.", f"Set {place}."
        )


def _split_end(config: StopConfig) -> Iterator[Finding]:
    if config.splits_turn_end:
        title = f"The turn end {config.turn_ends[0]} is not one token after a word."
        evidence = "The tokenizer splits it there, so a model trained on such text spells it out and does not stop."
        remedy = 'Make it an added token with "normalized" and "single_word" false, then encode training data again.'
        yield Finding.of(rules.STOP_SPELLING_SPLITS, title, evidence, remedy)


def _doubt(config: StopConfig) -> Iterator[Finding]:
    if not in_doubt(config, config.stop_ids):
        return
    if doubtful := config.template_ends.doubtful:
        why = f"It does not show whether {listed(doubtful, 'or')} ends the turn or only closes one part of it."
    else:
        why = "It leaves the reply's text out."
    title = "Not checked: where a turn ends. The template is not evidence enough."
    yield Finding.of(rules.NOT_CHECKED, title, why, "Trace a reply to see which token the model ends it with.")
