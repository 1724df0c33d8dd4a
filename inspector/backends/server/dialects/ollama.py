"""Ollama's own API. Its /v1 routes apply the template to raw prompts, and cannot turn its defaults off."""

from collections import deque
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from inspector.backends.server.dialects.dialect import Body, Dialect
from inspector.backends.server.endpoint import Endpoint, RefusedError
from inspector.calls.events import Event
from inspector.calls.providers.ollama import read_event
from inspector.common.errors import InspectorError, gist
from inspector.common.wording import count
from inspector.storage.files import parse_json
from inspector.tokenizing.modelfile import shown_modelfile
from inspector.trace.recording import Recording
from inspector.trace.settings import Brakes
from inspector.trace.tokens import stand_in_id
from inspector.trace.trace import Prompt, Trace

_DEFAULTS = {"temperature": 0.8, "top_k": 40, "top_p": 0.9, "repeat_penalty": 1.1}
_UNRECORDED_SAMPLERS_OFF = {"typical_p": 1}
_PENALTY_WINDOW = 2**17  # in effect the whole context, as in transformers
_MOST_SCORES = 20
_MOST_REPEATS = 30
_OWN_FIELDS = {"model", "prompt", "messages", "tools", "raw", "stream", "logprobs", "top_logprobs"}
# Ollama passes over a field that it does not know, so any other would be recorded and have no effect.
_PASSED_FIELDS = {"format", "think", "options", "keep_alive", "truncate", "shift", "system", "template", "images"}


class Ollama(Dialect):
    """It is told to drop the Modelfile's stops, and the matcher applies them, so that an ending can name one."""

    kind = "ollama"
    settings: ClassVar = Dialect.settings | {"top_k": "top_k", "min_p": "min_p", "repetition_penalty": "repeat_penalty"}

    def __init__(self, endpoint: Endpoint, model: str, card: Body) -> None:
        super().__init__(endpoint, model, card)
        modelfile = shown_modelfile(self.show())
        self.stop_sequences = tuple(filter(None, modelfile.stop))
        ours = {theirs: name for name, theirs in self.settings.items()}
        given = {ours.get(name, name): value for name, value in (_DEFAULTS | modelfile.numbers).items()}
        self.generation_settings = {"do_sample": True} | given

    def show(self, with_vocabulary: bool = False) -> Body:
        return dict(self._post("/api/show", verbose=with_vocabulary))

    def encode(self, prompt: Prompt) -> Prompt:
        if others := prompt.template_args.keys() - {"tools", "enable_thinking"}:
            raise InspectorError(f"Ollama has no template option {min(others)}. It takes tools and enable_thinking.")
        return prompt

    def events(self, row: Recording) -> Generator[Event, None, None]:
        path, body = self.request(row.start)
        if (stop := body["options"].get("stop")) is not None:  # from the extra body, in place of the Modelfile's
            row.revise(replace(row.start, model=replace(row.start.model, stop_sequences=tuple(stop))))
        body["options"]["stop"] = []
        # Scores are asked for even with no alternatives, because they show where each token ends.
        body |= {"logprobs": True, "top_logprobs": _MOST_SCORES if row.start.alternatives else 0}
        latest: deque[str] = deque(maxlen=_MOST_REPEATS)
        is_withholding = False
        with closing(self._chunks(path, body)) as chunks:
            for chunk in chunks:
                event = read_event(chunk)
                if row.start.prompt.messages and event.entries:
                    event, is_withholding = _as_sent(event, is_withholding), not event.text
                # The count follows the text. Beside it, the stop token would read as a token that was skipped.
                yield event._replace(finish_reason=None, generated=None)
                if chunk["done"]:
                    yield from self._closing_event(row, event, chunk)
                    return
                latest.append(event.text.strip())
        if len(latest) == _MOST_REPEATS and len(set(latest)) == 1:
            row.close(f"Ollama gave up, as it does when one token comes more than {_MOST_REPEATS} times in a row.")

    def own_ending(self, trace: Trace) -> Event:
        path, body = self.request(trace)
        body["options"] |= self.brakes(trace)
        return read_event(self.endpoint.post(path, body | {"stream": False}))

    def request(self, trace: Trace) -> tuple[str, Body]:
        if trace.brakes.eos_bias:
            raise InspectorError("Ollama has no logit_bias, so it cannot apply eos_bias. Leave it out.")
        prompt, extra = trace.prompt, self.extra_fields(trace)
        options = {"num_predict": trace.brakes.max_tokens, **self._sampling(trace), **_UNRECORDED_SAMPLERS_OFF}
        if trace.sampling.has_penalty:
            options["repeat_last_n"] = _PENALTY_WINDOW
        # By default Ollama drops tokens that do not fit its context, and does not say so.
        body: Body = {"model": self.model, "truncate": False, "shift": False}
        if "enable_thinking" in prompt.template_args:
            body["think"] = prompt.template_args["enable_thinking"]
        body |= extra | {"options": options | extra.get("options", {})}
        if not prompt.messages:
            return "/api/generate", body | {"prompt": prompt.raw, "raw": True}
        tools = {"tools": prompt.template_args["tools"]} if prompt.template_args.get("tools") else {}
        return "/api/chat", body | tools | {"messages": [_message(it) for it in prompt.messages]}

    def extra_fields(self, trace: Trace) -> Body:
        """The extra body, with OpenAI's two named fields under Ollama's names."""
        extra = dict(trace.extra_body)
        if (effort := extra.pop("reasoning_effort", None)) is not None:
            extra["think"] = False if effort == "none" else effort
        if (wanted := extra.pop("response_format", None)) is not None:
            extra |= _format(wanted)
        options = extra.get("options", {})
        if not isinstance(options, dict) or not isinstance(options.get("stop", []), list):
            raise InspectorError("In the extra body, options must be a JSON object, and its stop a list.")
        Brakes(stop=tuple(options.get("stop", ())))  # checks each one
        recorded = {"num_predict", "seed", *self.settings.values()}
        if clashes := (extra.keys() & _OWN_FIELDS) | (options.keys() & recorded):
            raise InspectorError(f"The extra body cannot set {min(clashes)}: the run's own settings decide it.")
        if unknown := extra.keys() - _PASSED_FIELDS:
            raise InspectorError(f"Ollama would ignore {min(unknown)} in the extra body. Its settings go in options.")
        return extra

    def _chunks(self, path: str, body: Body) -> Generator[Body, None, None]:
        try:
            with closing(self.endpoint.stream_lines(path, body)) as chunks:
                for chunk in chunks:
                    if "error" in chunk:
                        words = gist(chunk["error"])
                        raise InspectorError(f"The server at {self.endpoint.address} failed in mid-answer: {words}")
                    yield chunk
        except RefusedError as error:
            if "exceeds the context length" not in error.words:
                raise
            raise InspectorError(
                "The prompt does not fit Ollama's context. By default Ollama would drop part of it without a word. "
                'Raise num_ctx in the Modelfile, or with the extra body {"options": {"num_ctx": N}}.'
            ) from None

    def _closing_event(self, row: Recording, event: Event, chunk: Body) -> Generator[Event, None, None]:
        generated, prompt_length = event.generated or 0, chunk.get("prompt_eval_count")
        if event.finish_reason == "length" and prompt_length and generated < row.start.brakes.max_tokens:
            row.report("length")
            row.close(
                f"Ollama's context (num_ctx) was full after {count(prompt_length, 'token')} of prompt and "
                f"{generated:,} of output. By default it would forget earlier tokens and go on, if the model allows it."
            )
        else:
            yield Event("", [], event.finish_reason, None, event.generated)


def _as_sent(event: Event, follows_withheld: bool) -> Event:
    """Ollama's parsers withhold the text of markers and calls but send their scores. Those steps get no text."""
    text, scored = event.text.encode(errors="replace"), b"".join(entry.data for entry in event.entries)
    if text == scored or (text.endswith(scored) and not follows_withheld):
        return event
    *others, last = (it._replace(data=b"", token_id=stand_in_id(it.data)) for it in event.entries)
    return event._replace(entries=[*others, last._replace(data=text)])


def _format(wanted: Any) -> Body:
    match wanted:
        case {"type": "text"}:
            return {}
        case {"type": "json_object"}:
            return {"format": "json"}
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return {"format": schema}
    raise InspectorError("Ollama takes a response_format of type text, json_object, or json_schema with a schema.")


def _message(message: Body) -> Body:
    """Ollama takes content as one text, and a call's arguments as an object."""
    written = dict(message)
    if isinstance(parts := written.get("content"), list):
        if not all(isinstance(part, dict) and part.get("type") == "text" for part in parts):
            raise InspectorError("Ollama takes only text parts. Put images in the message's `images`, as base64.")
        written["content"] = "".join(part["text"] for part in parts)
    if reasoning := written.pop("reasoning_content", None) or written.pop("reasoning", None):
        written["thinking"] = reasoning
    if written.get("tool_calls"):
        written["tool_calls"] = [_tool_call(call) for call in written["tool_calls"]]
    return written


def _tool_call(call: Body) -> Body:
    function = dict(call.get("function", call))
    if isinstance(function.get("arguments"), str):
        function["arguments"] = parse_json(function["arguments"] or "{}", "A tool call's arguments")
    return call | {"function": function}
