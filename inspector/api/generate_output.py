"""From what transformers' `generate()` returned to a trace of each sequence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspector.api.run_setup import RunSetup, request_for
from inspector.common.errors import InspectorError
from inspector.common.wording import count
from inspector.trace.recording import Recording
from inspector.trace.settings import DEFAULT_MAX_TOKENS, MOST_TOKENS, Sampling, several
from inspector.trace.steps import Step
from inspector.trace.stop_rule import Reason
from inspector.trace.token_ids import id_rows, unpadded_rows
from inspector.trace.trace import Trace

_ROUNDING = 0.25  # of a 16-bit logit, between one pass and generate()'s many
_SAME_SETTINGS = "Give the max_new_tokens, eos_token_id and stop_strings that generate() was given."


def traces_of_output(model: RunSetup, output: Any, inputs: Any, given: Mapping[str, Any]) -> list[Trace]:
    """`given` holds generate()'s arguments. Those left out come from the model's generation config, as they did."""
    model.info.require("scores_answers", "score the output of generate()")
    config = given.get("generation_config")
    defaults = {"eos_token_id": model.info.stop_ids("default"), "pad_token_id": getattr(model.backend, "pad_id", None)}
    layers = (defaults, model.info.generation_settings, config.to_dict() if config else {}, given)
    settings = {name: _plain(value) for layer in layers for name, value in layer.items() if value is not None}
    stop_ids = settings["eos_token_id"] = several(settings["eos_token_id"])
    pad = settings.setdefault("pad_token_id", stop_ids[0] if stop_ids else None)

    padded, sequences = id_rows(inputs), id_rows(getattr(output, "sequences", output))
    if padded is None or sequences is None:
        raise InspectorError("from_generate needs the token ids that generate() returned, and those it was given.")
    if len(sequences) % len(padded):
        raise InspectorError(f"{count(len(sequences), 'sequence')} cannot come from {count(len(padded), 'prompt')}.")
    if not (isinstance(inputs, Mapping) and "attention_mask" in inputs):  # inferred as generate() infers it
        mask = [[int(token != pad or pad in stop_ids) for token in row] for row in padded]
        inputs = {"input_ids": padded, "attention_mask": mask}
    prompts, traces = unpadded_rows(inputs) or [], []
    for number, sequence in enumerate(sequences):
        row = number // (len(sequences) // len(padded))
        start = 1 if model.info.encoder_decoder else _output_start(sequence, padded[row], prompts[row])
        limit = settings.get("max_new_tokens", settings["max_length"] - start if "max_length" in settings else None)
        trace = _scored(model, prompts[row], sequence[start:], limit, settings)
        # Rows are padded only while another goes on.
        may_be_padded = len(sequences) > 1 and sequence[-1] == pad
        traces.append(_without_padding(trace, pad if may_be_padded else None))
    return traces


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _output_start(sequence: list[int], padded: list[int], prompt: list[int]) -> int:
    if sequence[: len(padded)] != padded:
        raise InspectorError("The output does not start with the inputs. Give both whole, as generate() had them.")
    if padded[len(padded) - len(prompt) :] != prompt:
        raise InspectorError(
            "A prompt was padded on the right, so generate() went on from padding, not from its last token. "
            'Set tokenizer.padding_side = "left", and generate again.'
        )
    return len(padded)


def _scored(model: RunSetup, prompt: list[int], ids: list[int], limit: int | None, settings: dict[str, Any]) -> Trace:
    if not ids:
        raise InspectorError("The output holds no generated token.")
    if limit is not None and len(ids) > limit:
        raise InspectorError(f"The output has {len(ids):,} new tokens, past the limit of {limit:,}. {_SAME_SETTINGS}")
    own_stops = settings["eos_token_id"] == model.info.stop_ids("default")
    request = request_for(
        model.choice,
        prompt,
        # An unknown limit is put out of reach, so that it is never blamed.
        max_tokens=min(MOST_TOKENS, limit or max(2 * len(ids), DEFAULT_MAX_TOKENS)),
        stop=settings.get("stop_strings"),
        stop_tokens=None if own_stops else settings["eos_token_id"],
    )
    empty = model.start_request(request).start
    if max(ids) >= model.info.id_limit or len(ids) > (empty.room or MOST_TOKENS):
        raise InspectorError(f"The output does not fit the vocabulary or the context of {model.info.name}.")
    sampling = Sampling(**replace(model.info, generation_settings=settings).recommended)
    recording = Recording(replace(empty, sampling=sampling))
    model.backend.score(recording, ids)
    takes_best = sampling == Sampling() and settings.get("num_beams", 1) == 1
    steps = [replace(step, forced=takes_best and _is_behind(step)) for step in recording.steps]
    return replace(recording.start, steps=tuple(steps))


def _is_behind(step: Step) -> bool:
    """Whether greedy decoding would not have chosen this token."""
    return step.logprob is not None and bool(step.top) and step.top[0].logprob - step.logprob > _ROUNDING


def _without_padding(trace: Trace, pad: int | None) -> Trace:
    steps, ending = trace.steps, trace.ending
    unpadded = len(steps)
    while unpadded > 1 and steps[unpadded - 1].token_id == pad:
        unpadded -= 1
    if ending.tokens < unpadded:
        raise InspectorError(
            f"generate() went on past {ending.matched!r}, where these settings would have stopped it. {_SAME_SETTINGS}"
        )
    # Padding is often the stop token too. The first is the model's own, unless greedy decoding would differ.
    ends_on_pad = ending.reason is Reason.STOP_TOKEN and ending.tokens > unpadded and not steps[unpadded].forced
    trace = replace(trace, steps=steps[: unpadded + ends_on_pad])
    if trace.ending.finish_reason:
        return trace
    length = count(len(trace.steps), "token")
    return replace(trace, remark=f"generate() ended after {length}, for a reason that is not known. {_SAME_SETTINGS}")
