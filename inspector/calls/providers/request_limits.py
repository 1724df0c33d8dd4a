"""What a request says about how its answer may end, under every API's names. The prompt is not parsed."""

from inspector.calls.call import Call, Json
from inspector.calls.providers.decoding import Fields, decode

_JSON_TYPES = ("json", "json_object", "json_schema")
_QUOTE = ord('"')  # some logs keep the request as a string of JSON


class _Format(Fields):
    type: str | None = None


class _Output(Fields, rename={"text_format": "textFormat"}):
    format: _Format | None = None
    text_format: _Format | None = None
    json: Fields | str | None = None


class _Config(
    Fields,
    rename={
        "limit": "maxOutputTokens",
        "bedrock_limit": "maxTokens",
        "stops": "stopSequences",
        "mime_type": "responseMimeType",
    },
):
    """Gemini's, Bedrock's or Ollama's."""

    limit: int | None = None
    bedrock_limit: int | None = None
    max_output_tokens: int | None = None
    num_predict: int | None = None
    stops: list[str] | None = None
    stop_sequences: list[str] | None = None
    stop: list[str] | str | None = None
    mime_type: str | None = None
    response_mime_type: str | None = None


class _Request(
    Fields,
    rename={
        "model_id": "modelId",
        "gemini": "generationConfig",
        "bedrock": "inferenceConfig",
        "bedrock_output": "outputConfig",
    },
):
    model: str | None = None
    model_id: str | None = None
    max_completion_tokens: int | None = None
    max_tokens: int | None = None
    max_output_tokens: int | None = None
    n_predict: int | None = None
    stop: list[str] | str | None = None
    stop_sequences: list[str] | None = None
    gemini: _Config | None = None
    generation_config: _Config | None = None
    config: _Config | None = None
    bedrock: _Config | None = None
    options: _Config | None = None
    response_format: _Format | None = None
    output_format: _Format | None = None
    text: _Output | None = None
    output_config: _Output | None = None
    bedrock_output: _Output | None = None
    structured_outputs: _Output | None = None
    format: Fields | str | None = None
    guided_json: Fields | str | None = None
    json_schema: Fields | str | None = None

    def wants_json(self) -> bool:
        form = self.response_format or self.output_format
        if output := self.text or self.output_config or self.bedrock_output or self.structured_outputs:
            if output.json:
                return True
            form = form or output.format or output.text_format
        if form:
            return form.type in _JSON_TYPES
        return bool(self.guided_json or self.json_schema) or self.format == "json" or isinstance(self.format, Fields)


def apply_request(calls: list[Call], data: Json) -> bool:
    """Whether it could be read. A request that is no JSON object says nothing, and the response still counts."""
    try:
        request = decode(decode(data, str).encode() if len(data) and memoryview(data)[0] == _QUOTE else data, _Request)
    except ValueError:
        return False
    limit = request.n_predict or request.max_completion_tokens or request.max_tokens or request.max_output_tokens
    stop, wants_json = request.stop or request.stop_sequences, request.wants_json()
    if config := request.gemini or request.bedrock or request.options or request.generation_config or request.config:
        limit = config.limit or config.bedrock_limit or config.max_output_tokens or config.num_predict or limit
        stop = config.stops or config.stop_sequences or config.stop or stop
        wants_json = wants_json or (config.mime_type or config.response_mime_type) == "application/json"
    for call in calls:
        call.model = call.model or request.model or request.model_id
        call.wants_json = call.wants_json or wants_json
        if limit and limit > 0:
            call.max_tokens = call.max_tokens or limit
        if stop:
            call.stop = (stop,) if isinstance(stop, str) else tuple(filter(None, stop))
    return True
