"""Options that several commands share, and how what is typed in them is read."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from inspector.common.errors import InspectorError
from inspector.common.wording import listed, typed_token, unescape
from inspector.storage.files import parse_json, read_bounded
from inspector.tokenizing.prompt_encoding import with_tools
from inspector.trace.engines import ENGINES

_LARGEST_JSON_FILE = 16 * 2**20

ModelName = Annotated[str, Argument(metavar="MODEL", help="A Hugging Face name, a folder, a GGUF file or NAME@URL.")]
PromptText = Annotated[str, Argument(metavar="PROMPT", help="The user's message, or raw text.")]
Revision = Annotated[str | None, Option(help="A branch, tag or commit of the model.")]
Dtype = Annotated[str | None, Option(help="float32, bfloat16 or float16 [default: float32 if it fits].")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps [default: the best present].")]
Tokenizer = Annotated[str | None, Option(help="Run the model with this tokenizer instead of its own.")]
Server = Annotated[str | None, Option(help="Ask this OpenAI-compatible server, and load nothing here.")]
Speedups = Annotated[bool, Option(help="Off, the model runs exactly as transformers loads it.")]

Chat = Annotated[bool | None, Option("--chat/--raw", help="Use the chat template [default: if there is one].")]
System = Annotated[str | None, Option(help="A system message.")]
Messages = Annotated[Path | None, Option(help="A JSON list of the messages that come before PROMPT.")]
TemplateArgs = Annotated[str | None, Option(help="Template options as JSON, such as enable_thinking.")]
Tools = Annotated[Path | None, Option(help="A JSON list of the tools that the model may call.")]
ExtraBody = Annotated[str | None, Option(help="More fields for a server's request: a JSON object, or @FILE.")]
ResponseFormat = Annotated[str | None, Option(help="For a server: json_object, a response_format as JSON, or @FILE.")]
ReasoningEffort = Annotated[str | None, Option(help="For a server: its reasoning_effort, such as low or high.")]
Concurrency = Annotated[int | None, Option(min=1, help="The most requests in flight to one server [default: 4].")]

MaxTokens = Annotated[int | None, Option(help="The most tokens to generate [default: 128, or as recorded].")]
Stop = Annotated[list[str] | None, Option(help=r"A stop sequence; \n and \t are newline and tab. Repeatable.")]
StopTokens = Annotated[
    list[str] | None,
    Option("--stop-token", help="A stop token's id or text, replacing the model's. Repeatable."),
]
NoStopTokens = Annotated[bool, Option("--no-stop-tokens", help="Let no token end the output.")]
EosBias = Annotated[float | None, Option(help="Added to the stop tokens' scores [default: 0, or as recorded].")]
Overrun = Annotated[int | None, Option(help="Steps to record past the ending [default: 0].")]
Alternatives = Annotated[int | None, Option(help="Top scores to keep at each step [default: 10].")]

Temperature = Annotated[float | None, Option(help="0 is greedy.")]
TopK = Annotated[int | None, Option(help="Sample from the k best tokens.")]
TopP = Annotated[float | None, Option(help="Sample from the best tokens that sum to this probability.")]
MinP = Annotated[float | None, Option(help="Drop tokens below this share of the best one's probability.")]
RepetitionPenalty = Annotated[float | None, Option(help="Above 1, lowers every token already seen.")]
FrequencyPenalty = Annotated[float | None, Option(help="Taken off a token's score for each use in the output.")]
PresencePenalty = Annotated[float | None, Option(help="Taken off the score of each token already in the output.")]
LengthPenaltyStart = Annotated[int | None, Option(help="The step after which --length-penalty-factor acts.")]
LengthPenaltyFactor = Annotated[
    float | None, Option(help="Above 1, raises EOS at each step: transformers' exponential_decay_length_penalty.")
]
MinTokens = Annotated[int | None, Option(help="Mask the stop tokens for this many steps.")]
Seed = Annotated[int | None, Option(help="Left out, one is chosen and recorded.")]
Recommended = Annotated[bool, Option("--recommended", help="Start from the model's own sampling settings.")]

TraceFile = Annotated[Path, Argument(metavar="FILE", help="A trace saved as JSON, or the id of a saved run.")]
Save = Annotated[Path | None, Option(help="Write the result as .json, which opens again, or as .csv, .html or .md.")]
Ignore = Annotated[list[str] | None, Option(metavar="CODE", help="Leave out this finding. Repeatable.")]
Prompts = Annotated[Path | None, Option(help="A TXT, CSV, JSON or JSONL file of prompts.")]
Column = Annotated[str | None, Option(help="The column of that file that holds the prompts.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as windows-1250 [default: detected].")]
AllSteps = Annotated[bool, Option("--all-steps", help="List every step, not only those around the ending.")]
Engine = Annotated[str | None, Option(help=f"End by the rules of {listed(ENGINES, 'or')}.")]
Engines = Annotated[bool, Option("--engines", help="Show what each engine would return.")]
Sweep = Annotated[bool, Option("--sweep", help="Show the ending for every max_tokens, stop sequence and eos_bias.")]
SettingsFor = Annotated[str | None, Option(help="Print settings for transformers, vllm, llama.cpp, ollama or openai.")]
RunOn = Annotated[int | None, Option(help="Record up to this many tokens past max_tokens, to see how many it needed.")]
Name = Annotated[str | None, Option(help="Keep the result among the saved runs, under this name.")]
Json = Annotated[bool, Option("--json", help="Print JSON for other programs.")]


def brakes(
    max_tokens: int | None,
    stop: list[str] | None,
    stop_tokens: list[str] | None,
    no_stop_tokens: bool = False,
    eos_bias: float | None = None,
) -> dict[str, Any]:
    """The brakes as the Python API takes them."""
    if stop_tokens and no_stop_tokens:
        raise InspectorError("Give --stop-token or --no-stop-tokens, not both.")
    return {
        "max_tokens": max_tokens,
        **({} if eos_bias is None else {"eos_bias": eos_bias}),
        "stop": [unescape(sequence) for sequence in stop] if stop else None,
        "stop_tokens": [typed_token(token) for token in stop_tokens or ()] if stop_tokens or no_stop_tokens else None,
    }


def sampling(*values: float | None) -> dict[str, Any]:
    """Temperature, top_k, top_p, min_p, repetition_penalty, min_tokens and seed, as the Python API takes them."""
    names = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty", "min_tokens", "seed")
    return dict(zip(names, values, strict=True))


def penalties(
    frequency: float | None, presence: float | None, start: int | None, factor: float | None
) -> dict[str, Any]:
    if start is not None and factor is None:
        raise InspectorError("--length-penalty-start needs --length-penalty-factor.")
    return {
        "frequency_penalty": frequency,
        "presence_penalty": presence,
        "length_penalty_start": start,
        "length_penalty_factor": factor,
    }


def template_options(template_args: str | None, tools: Path | None) -> Any:
    options = parse_json(template_args, "--template-args") if template_args else None
    if tools is None:
        return options
    return with_tools(options, parse_json(read_bounded(tools, _LARGEST_JSON_FILE), str(tools)), str(tools))


def server_fields(extra_body: str | None, response_format: str | None, reasoning_effort: str | None) -> dict[str, Any]:
    is_named = response_format in ("text", "json_object")
    return {
        "extra_body": _json_object(extra_body, "--extra-body"),
        "response_format": {"type": response_format}
        if is_named
        else _json_object(response_format, "--response-format"),
        "reasoning_effort": reasoning_effort,
    }


def set_concurrency(requests: int | None) -> None:
    if requests is not None:
        os.environ["STOP_INSPECTOR_CONCURRENCY"] = str(requests)


def _json_object(typed: str | None, option: str) -> dict[str, Any] | None:
    if typed is None:
        return None
    parsed = parse_json(read_bounded(Path(typed[1:]), _LARGEST_JSON_FILE) if typed.startswith("@") else typed, option)
    if not isinstance(parsed, dict):
        raise InspectorError(f"{option} must be a JSON object.")
    return parsed


def conversation(prompt: str, system: str | None, messages: Path | None) -> str | list[Any]:
    earlier = parse_json(read_bounded(messages, _LARGEST_JSON_FILE), str(messages)) if messages else []
    if not isinstance(earlier, list):
        raise InspectorError(f"{messages} must hold a JSON list of messages.")
    if system is not None:
        earlier.insert(0, {"role": "system", "content": system})
    if not earlier or not (prompt or messages):
        return prompt
    return [*earlier, {"role": "user", "content": prompt}] if prompt else earlier


def pairs(typed: list[str] | None, usage: str) -> dict[str, str]:
    """Options of the form NAME=VALUE."""
    if any("=" not in pair for pair in typed or ()):
        raise InspectorError(f"{usage}.")
    return {name.strip(): value for name, _, value in (pair.partition("=") for pair in typed or ())}
