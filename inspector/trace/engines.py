"""How well-known engines end a generation, as data over the one matcher. See docs/stop-rules.md."""

from collections.abc import Iterable, Set

from inspector.common.errors import InspectorError
from inspector.common.wording import listed
from inspector.trace.model_info import ModelInfo
from inspector.trace.stop_rule import OWN_RULE, Reason, Rule
from inspector.trace.tokens import Token

_TOKEN, _SEQUENCE = Reason.STOP_TOKEN, Reason.STOP_SEQUENCE
_LENGTH, _CONTEXT = Reason.MAX_TOKENS, Reason.CONTEXT_LIMIT
_OPENAI_WORDS = {_TOKEN: "stop", _SEQUENCE: "stop", _LENGTH: "length", _CONTEXT: "length"}

ENGINES = {
    "transformers": Rule(name="transformers", keeps_stop_text=True, sees_prompt=True),
    "vllm": Rule(
        name="vllm",
        stop_sources=("tokenizer", "default"),
        priority=(_SEQUENCE, _TOKEN, _LENGTH, _CONTEXT),
        winner="earliest_end",
        sees_special_tokens=False,
        sees_stop_token=False,
        waits_for_whole_characters=True,
        drops_unfinished_character=True,
        min_tokens="masks_and_delays_sequences",
        reports=_OPENAI_WORDS,
    ),
    "llama.cpp": Rule(
        name="llama.cpp",
        stop_sources=("tokenizer", "well_known"),
        priority=(_TOKEN, _CONTEXT, _SEQUENCE, _LENGTH),
        sees_special_tokens=False,
        waits_for_whole_characters=True,
        min_tokens="unsupported",
        reports={_TOKEN: "eos", _SEQUENCE: "word", _LENGTH: "limit", _CONTEXT: "limit"},
    ),
    "ollama": Rule(
        name="ollama",
        stop_sources=("tokenizer", "well_known"),
        winner="list_order",
        sees_stop_token=False,
        returns_raw_text=True,
        has_logit_bias=False,
        min_tokens="unsupported",
        reports=_OPENAI_WORDS,
    ),
    "sglang": Rule(
        name="sglang",
        stop_sources=("config", "generation_config", "tokenizer"),
        priority=(_SEQUENCE, _TOKEN, _LENGTH, _CONTEXT),
        winner="list_order",
        reports=_OPENAI_WORDS,
    ),
    "textbook": Rule(
        name="textbook",
        stop_sources=("tokenizer",),
        winner="list_order",
        keeps_stop_text=True,
        counts_stop_token=False,
        sees_prompt=True,
        matches_inside_tokens=False,
        min_tokens="unsupported",
    ),
}


def rule_of(engine: str | None) -> Rule:
    if engine is None:
        return OWN_RULE
    if (rule := ENGINES.get(str(engine).lower())) is None:
        raise InspectorError(f"There is no engine called {engine!r}. Choose {listed(ENGINES, 'or')}.")
    return rule


def default_stop_ids(rule: Rule, model: ModelInfo, candidates: Iterable[Token]) -> tuple[int, ...]:
    stop_ids = model.stop_ids(*rule.stop_sources)
    if "well_known" not in rule.stop_sources:
        return stop_ids
    spellings = {token.token_id: token.spelling for token in candidates if token.token_id in stop_ids}
    exempt = llama_cpp_exemptions(set(spellings.values()))
    return tuple(token_id for token_id in stop_ids if spellings.get(token_id) not in exempt)


def llama_cpp_exemptions(stops: Set[str]) -> set[str]:
    """The spellings that llama.cpp takes off its list of stop tokens again, given that list."""
    exempt = set()
    if stops & {"<|call|>", "<|calls|>"} and stops & {"<|return|>", "<|flush|>"}:
        exempt.add("<|end|>")  # gpt-oss and Solar Open close messages inside one turn with it
    if stops & {"<|tool_response>", "<|plamo:eos|>"}:
        exempt.add("</s>")  # plain text in Gemma 4 and PLaMo
    return exempt
