"""A model check: its request, and its result with the stop tokens, each engine's outcome and the corrected config."""

import difflib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from inspector.common.wording import count, listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding, by_severity
from inspector.findings.model import stop_config_rules, turn_end_rules
from inspector.findings.registry import known_codes, without
from inspector.tokenizing.stop_config import StopConfig
from inspector.tokenizing.stop_sources import config_value
from inspector.trace.engines import ENGINES
from inspector.trace.model_choice import ModelChoice
from inspector.trace.model_info import Source
from inspector.trace.result import Result, Status

_FOLDER_COLUMNS: dict[Source, str] = {
    "config": "config.json",
    "generation_config": "generation_config.json",
    "tokenizer": "tokenizer's EOS",
    "template": "template's turn end",
}
_GGUF_COLUMNS: dict[Source, str] = {"default": "eos, eot or eom id", "template": "template's turn end"}


@dataclass(frozen=True)
class CheckRequest:
    model: ModelChoice
    weights: bool = False
    ignore: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "ignore", known_codes(self.ignore))


@dataclass(frozen=True)
class Candidate:
    token_id: int
    spelling: str | None
    named_by: dict[str, bool | None]
    """None where that file is missing or unreadable."""


@dataclass(frozen=True, kw_only=True)
class ModelCheck(Result):
    request: CheckRequest
    name: str
    turn_end: list[str]
    candidates: list[Candidate]
    engines: dict[str, bool | None]
    """Whether each stops at the end of the model's turn; None where the files cannot tell."""
    stops_early: list[str] = field(default_factory=list)
    """The engines that do not because they stop before the answer is over. The others that do not, run on."""
    stop_sequences: list[str] | None = None
    """A Modelfile's stops. None if the model is not Ollama's."""
    findings: list[Finding]
    generation_config: str | None = None
    """The corrected file, if it needs correcting."""
    diff: str | None = None
    turn_end_probabilities: list[float] | None = None
    """After each of a few finished replies, if the weights were checked."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def summary(self) -> str:
        if self.status is Status.WHOLE:
            return self._outcome()
        cause = (self.problem or "the check was cancelled").removesuffix(".")
        return f"The weights were not checked: {cause}. {self._outcome()}"

    @property
    def engine_outcomes(self) -> dict[str, str]:
        """The files show only that an engine listens for the turn end. It takes the weights to show that it comes."""
        stops = "stops" if self.turn_end_probabilities else "is set to stop"
        outcomes = {name: {True: stops, False: "runs on", None: "unknown"}[it] for name, it in self.engines.items()}
        return outcomes | dict.fromkeys(self.stops_early, "stops too early")

    def document(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "name": self.name,
            "turn_end": self.turn_end,
            "candidates": [asdict(candidate) for candidate in self.candidates],
            "engines": self.engines,
            **({} if self.stop_sequences is None else {"stop_sequences": self.stop_sequences}),
            "findings": [asdict(finding) for finding in self.findings],
            "generation_config": self.generation_config,
            "diff": self.diff,
            "turn_end_probabilities": self.turn_end_probabilities,
        }

    def _outcome(self) -> str:
        if self.errors:
            first, *others = self.errors
            more = f" There {'is' if len(others) == 1 else 'are'} {count(len(others), 'more error')}." if others else ""
            return first.title + more
        skipped_some = any(finding.code == rules.NOT_CHECKED.code for finding in self.findings)
        scope = " in what could be checked" if skipped_some or self.status is not Status.WHOLE else ""
        ends = f"It ends its turn with {listed(self.turn_end, 'or')}."
        if not self.turn_end:
            is_ollama = self.stop_sequences is not None
            ends = "Its turn end is unknown." if is_ollama else "No chat template names a turn end."
        if self.stop_sequences:
            ends += f" The Modelfile stops on {listed(map(quote, self.stop_sequences))}."
        if self.stops_early:
            return f"It stops before its answer is over under {listed(self.stops_early)}. {ends}"
        running_on = [name for name, stops in self.engines.items() if stops is False]
        if running_on == ["textbook"]:  # common in healthy models, and no fault of their files
            return f"{ends} Only the textbook loop, which stops on the tokenizer's EOS alone, would run on."
        if running_on:
            return f"It runs on under {listed(running_on)}. {ends}"
        warnings = sum(it.severity == "warning" for it in self.findings)
        caveat = f", but {count(warnings, 'warning')}" if warnings else ""
        return f"No errors{scope}{caveat}. {ends}"


def check_config(request: CheckRequest, config: StopConfig) -> ModelCheck:
    """The part of a check that needs no weights."""
    corrected, diff = _correction(config)
    engines = _engines(config)
    stops_early = [name for name in engines if any(map(config.is_inside_turn, config.engine_stop_ids(name)))]
    return ModelCheck(
        request=request,
        name=config.name,
        turn_end=config.turn_ends,
        candidates=_candidates(config),
        engines=engines | dict.fromkeys(stops_early, False),
        stops_early=stops_early,
        findings=by_severity(without(stop_config_rules.findings(config), request.ignore)),
        generation_config=corrected,
        diff=diff,
    )


def _candidates(config: StopConfig) -> list[Candidate]:
    info, columns = config.info, _GGUF_COLUMNS if config.is_gguf else _FOLDER_COLUMNS
    present = {
        "config": config.model_config,
        "generation_config": config.generation_config,
        "tokenizer": config.special_tokens_map or None,
    }
    present["template"] = {} if config.template else None

    def named_by(token_id: int) -> dict[str, bool | None]:
        marks = {
            name: None if present.get(it, {}) is None else token_id in info.stop_ids(it) for it, name in columns.items()
        }
        return marks | ({"llama.cpp stops on it": token_id in config.stop_ids} if config.is_gguf else {})

    ids = dict.fromkeys((*info.stop_ids(), *config.stop_ids))
    return [Candidate(token_id, config.spellings.get(token_id), named_by(token_id)) for token_id in ids]


def _engines(config: StopConfig) -> dict[str, bool | None]:
    """Without a template, a text ends with the tokenizer's EOS. A GGUF file would be given another's template."""
    ends = config.info.stop_ids("template" if config.template or config.is_gguf else "tokenizer")
    banned = (config.generation_config or {}).get("suppress_tokens")
    outcomes: dict[str, bool | None] = {}
    # What Ollama does depends on a Modelfile, which has a check of its own.
    for engine in ["llama.cpp"] if config.is_gguf else [name for name in ENGINES if name != "ollama"]:
        stop_ids = config.engine_stop_ids(engine)
        stops = not config.unheeded(stop_ids) if config.template else set(ends) <= set(stop_ids)
        stops = stops and max(ends, default=0) < config.info.id_limit
        reads_configs = not set(ENGINES[engine].stop_sources) <= {"tokenizer", "well_known"}
        is_unknown = not ends or (not stops and reads_configs and not config.knows_default_stops)
        is_unknown = is_unknown or bool(config.unreadable)  # an engine may fail on such a file, or pass over it
        is_unknown = is_unknown or (stops and (config.splits_turn_end or turn_end_rules.in_doubt(config, stop_ids)))
        if engine == "transformers" and stop_config_rules.without_stops(banned, ends) != banned:
            stops = False
        outcomes[engine] = None if is_unknown else stops
    return outcomes


def _correction(config: StopConfig) -> tuple[str | None, str | None]:
    """The corrected generation_config.json and its diff, if it needs correcting."""
    info, before = config.info, config.generation_config
    kept = tuple(n for n in info.stop_ids("default") if not config.is_inside_turn(n))
    missing = [config.token_ids[end.token] for end in config.unheeded(kept)]
    others = [] if turn_end_rules.in_doubt(config, kept) else stop_config_rules.named_elsewhere(config)
    wanted = tuple(dict.fromkeys((*kept, *missing, *others)))
    # An ordinary token is kept only where it is already one of several stop tokens, which may be deliberate.
    mistaken = {
        n
        for n in wanted
        if config.is_ordinary(n) and (info.stop_ids("default") == (n,) or n not in info.stop_ids("default"))
    }
    ids = [n for n in wanted if 0 <= n < info.id_limit and n not in mistaken]
    if config.is_gguf or not config.knows_default_stops or not ids:
        return None, None
    inherited = ("bos_token_id", "pad_token_id", "decoder_start_token_id")
    start = (
        before
        if before is not None
        else {k: v for k in inherited if (v := config_value(config.model_config, k)) is not None}
    )
    after = start | {"eos_token_id": ids if len(ids) > 1 else ids[0]}
    if "suppress_tokens" in after:
        after["suppress_tokens"] = stop_config_rules.without_stops(after["suppress_tokens"], tuple(ids))
    if tuple(ids) == info.stop_ids("default") and after.get("suppress_tokens") == start.get("suppress_tokens"):
        return None, None
    old, new = ("" if it is None else json.dumps(it, indent=2) + "\n" for it in (before, after))
    name = "generation_config.json"
    return new, "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{name}", f"b/{name}"))
