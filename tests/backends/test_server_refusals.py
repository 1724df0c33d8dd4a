"""Hosted APIs: what is sent, what is given up when they refuse it, and their addresses and keys.

The messages are the providers' own, as their users have reported them.
"""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.api.result_files import parse_result, result_json
from inspector.backends.server.api_keys import ANTHROPIC, GEMINI, headers_for
from inspector.backends.server.endpoint import RefusedError
from inspector.backends.server.negotiation import Negotiation
from inspector.cli.main import main
from inspector.trace.model_choice import ModelChoice
from inspector.trace.verdict import finish_line
from tests.backends.test_servers import STOP, codes, pose_as, traced
from tests.fake_server import DROP, chunk, scored, usage, words

ANSWER = [*words("a", "b"), STOP, usage(3)]
WHOLE = {
    "choices": [
        {"message": {"content": "ab"}, "logprobs": {"content": [scored("a"), scored("b")]}, "finish_reason": "stop"}
    ],
    "usage": {"completion_tokens": 3},
}
JSON_MODE = {"type": "json_object"}


def error(message, param=None, status=400):
    return status, {"error": {"message": message, "type": "invalid_request_error", "param": param}}


def unsupported(name, more=""):
    return error(f"Unsupported parameter: '{name}' is not supported with this model.{more}", name)


def reasoning_model(body):
    if "max_tokens" in body:
        return unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    if body.get("temperature", 1) != 1 and body.get("reasoning_effort") != "none":
        message = f"Unsupported value: 'temperature' does not support {body['temperature']} with this model."
        return error(message + " Only the default (1) value is supported.", "temperature")
    if refused := body.keys() & {"top_p", "stop"}:
        return unsupported(min(refused))
    if "logprobs" in body:
        return error("You are not allowed to request logprobs from this model", status=403)
    return [chunk("ab"), STOP, usage(3)] if body.get("stream") else WHOLE


def gemini(body):
    unknown = [name for name in ("seed", "logprobs", "top_logprobs") if name in body]
    message = "\n".join(f'Invalid JSON payload received. Unknown name "{it}": Cannot find field.' for it in unknown)
    return (400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}]) if unknown else ANSWER


def refusing(field, refusal):
    return lambda body: refusal if field in body else ANSWER if body.get("stream") else WHOLE


def posts(fake):
    return [body for path, _, body in fake.requests if "completions" in path]


def test_a_plain_server_is_sent_only_the_settings_in_use(fake):
    trace = traced(fake, ANSWER, alternatives=0)
    assert fake.last_body.keys() == {"model", "messages", "max_tokens", "temperature", "stream", "stream_options"}
    assert (trace.dropped_settings, "setting_dropped" in codes(trace)) == ({}, False)
    traced(fake, ANSWER, temperature=0.5, top_p=0.9, seed=3)
    assert fake.last_body.items() >= {"temperature": 0.5, "top_p": 0.9, "seed": 3}.items()


def test_an_engine_is_sent_every_setting(fake):
    pose_as(fake, "vllm")
    traced(fake, ANSWER)
    assert fake.last_body.items() >= {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}.items()


def test_a_reasoning_model_is_asked_once_and_the_trace_says_what_was_given_up(fake):
    fake.answer(reasoning_model)
    model = inspector.load("m", server=fake.url)
    first, second = model.trace("Hi", max_tokens=50), model.trace("Ho")
    assert (first.ending.text, len(posts(fake)), posts(fake)[3]["max_completion_tokens"]) == ("ab", 5, 50)
    assert list(first.dropped_settings) == list(second.dropped_settings) == ["max_tokens", "temperature", "logprobs"]
    assert parse_result(result_json(first), "it").dropped_settings == first.dropped_settings
    [finding] = [it for it in inspector.diagnose(first) if it.code == "setting_dropped"]
    assert (finding.severity, "Only the default (1) value" in finding.evidence) == ("note", True)
    assert model.ask_server(first).agrees
    assert "temperature" not in model.trace("Hi", reasoning_effort="none").dropped_settings


@pytest.mark.parametrize("options", [{"temperature": 0.7}, {"top_p": 0.5}])
def test_the_users_own_setting_is_never_given_up(fake, options):
    with pytest.raises(InspectorError, match=f"Unsupported .*'{min(options)}'"):
        traced(fake, reasoning_model, **options)
    assert fake.last_body.items() >= options.items()


def test_a_refused_stop_sequence_spoils_only_the_servers_own_verdict(fake):
    trace = traced(fake, reasoning_model, stop=["b"])
    assert trace.ending.text == "a"
    with pytest.raises(InspectorError, match="'stop' is not supported"):
        inspector.load(fake.url).ask_server(trace)


def test_gemini_s_error_is_a_list(fake):
    trace = traced(fake, gemini, temperature=0.7)
    assert list(trace.dropped_settings) == ["seed", "logprobs"]
    assert trace.dropped_settings["seed"].startswith('Invalid JSON payload received. Unknown name "seed"')


def test_only_a_seed_of_ours_is_given_up(fake):
    trace = traced(fake, gemini, temperature=0.7)
    assert (trace.request.sampling.seed, "no seed" in finish_line(trace, trace.ending)) == (None, True)
    with pytest.raises(InspectorError, match='Unknown name "seed"'):
        traced(fake, gemini, temperature=0.7, seed=5)


def test_a_run_at_the_servers_temperature_is_not_called_greedy(fake):
    trace = traced(fake, reasoning_model)
    assert "greedy" not in finish_line(trace, trace.ending)
    assert "refused the temperature" in inspector.compare([fake.url], ["One", "Two"]).summary
    assert "refused the temperature" in inspector.load(fake.url).forecast(["One", "Two"], temperature=0).summary


def test_no_context_ending_is_claimed_when_the_prompts_length_is_unknown(fake):
    fake.routes["/v1/models"] = {"data": [{"id": "m", "max_input_tokens": 2}]}
    assert traced(fake, [*words(*"abc"), STOP]).ending.reason == "stop_token"


def test_claude_takes_temperature_or_top_p(fake):
    fake.answer(refusing("top_p", error("`temperature` and `top_p` cannot both be specified for this model.")))
    assert inspector.load(fake.url).trace("Hi").dropped_settings == {}
    with pytest.raises(InspectorError, match="cannot both"):
        inspector.load(fake.url).trace("Hi", temperature=0.5, top_p=0.5)


@pytest.mark.parametrize(
    ("message", "most"),
    [
        ("top_logprobs must be at most 11", 11),
        ("Invalid value for 'top_logprobs': must be less than or equal to 5.", 5),
        ("Requested sample logprobs of 20, which is greater than max allowed: 8", 8),
    ],
)
def test_fewer_scores_are_better_than_none(fake, message, most):
    trace = traced(fake, lambda body: error(message) if body["top_logprobs"] > most else ANSWER)
    assert (fake.last_body["top_logprobs"], trace.dropped_settings) == (most, {"top_logprobs": message})


def test_logprobs_as_a_boolean_in_a_plain_completion(fake):
    refusal = (400, {"error": "logprobs must be of type bool"})
    traced(fake, lambda body: ANSWER if body["logprobs"] is True else refusal, chat=False)
    assert fake.last_body["top_logprobs"] == 5


def test_a_server_that_hangs_up_on_scores_and_one_that_always_does(fake):
    assert list(traced(fake, refusing("logprobs", DROP)).dropped_settings) == ["logprobs"]
    model = inspector.load(fake.url)
    fake.answer(DROP)
    with pytest.raises(InspectorError, match="dropped the connection"):
        model.trace("Hi")
    fake.answer(ANSWER)
    assert model.trace("Hi").dropped_settings == {}


def test_an_error_that_repeats_the_request_costs_only_the_field_that_it_blames(fake):
    def strict(body):
        detail = [{"type": "extra_forbidden", "loc": ["body", "stream_options"], "input": body}]
        return (422, {"detail": detail}) if "stream_options" in body else ANSWER

    assert list(traced(fake, strict).dropped_settings) == ["stream_options"]


def test_an_answer_that_may_not_be_streamed_has_the_same_steps(fake):
    refusal = error("Your organization must be verified to stream this model.", "stream")
    whole = traced(fake, refusing("stream", refusal))
    assert (list(whole.dropped_settings), "stream_options" in fake.last_body) == (["stream"], False)
    assert [(it.bytes, it.logprob) for it in whole.steps] == [
        (it.bytes, it.logprob) for it in traced(fake, ANSWER).steps
    ]


@pytest.mark.parametrize(
    "refusal",
    [
        error("Invalid schema for function 'f': 'temperature' is required.", "messages[0].content"),
        error("max_tokens is too large: 128. This model supports at most 64 completion tokens.", "max_tokens"),
        error("The upstream server has no such model.", status=404),
        error("Country, region, or territory not supported", status=403),
    ],
)
def test_other_refusals_are_shown_and_not_sent_again(fake, monkeypatch, refusal):
    monkeypatch.setenv("STOP_INSPECTOR_KEYS", f"{fake.url}=SECRET")
    with pytest.raises(InspectorError) as failure:
        traced(fake, refusal)
    assert refusal[1]["error"]["message"] in str(failure.value)
    assert ("key" in str(failure.value).lower(), len(posts(fake))) == (False, 1)


def test_a_key_that_may_not_list_models_can_still_use_one(fake):
    fake.routes["/v1/models"] = (403, {"error": "Missing scopes: api.model.read."})
    assert traced(fake, ANSWER).ending.text == "ab"


def test_a_failure_after_a_concession_keeps_it_and_what_arrived(fake):
    with pytest.raises(InspectorError, match="dropped the connection") as failure:
        traced(fake, lambda body: unsupported("temperature") if "temperature" in body else [*words("a"), DROP])
    assert (failure.value.partial.ending.text, list(failure.value.partial.dropped_settings)) == ("a", ["temperature"])
    assert len(posts(fake)) == 2


FIELDS = st.sets(st.sampled_from(["temperature", "seed", "logprobs", "stream_options", "top_p"]))


@given(FIELDS, FIELDS)
def test_exactly_our_refused_settings_are_given_up(refused, ours):
    body = dict.fromkeys(["temperature", "seed", "logprobs", "stream_options", "top_p"], 1)
    ours, negotiation = ours - {"top_p"}, Negotiation()

    def attempt(offer):
        if not (found := refused & offer.keys()):
            return offer
        refusal = RefusedError("refused")
        refusal.status, refusal.full_text = 400, f"{min(found)} is not supported"
        raise refusal

    if refused <= ours:
        accepted, dropped = negotiation.send(attempt, body, {}, ours)
        assert (accepted.keys(), dropped.keys()) == (body.keys() - refused, refused)
    else:
        with pytest.raises(RefusedError):
            negotiation.send(attempt, body, {}, ours)
        assert negotiation.send(dict, body, {}, ours) == (body, {})


def test_the_extra_body_goes_with_every_request(fake):
    fake.answer(lambda body: ANSWER if body.get("stream") else WHOLE)
    model, tools = inspector.load(fake.url), [{"type": "function", "function": {"name": "f"}}]
    options = {"extra_body": {"top_k": 4}, "response_format": JSON_MODE, "reasoning_effort": "low", "tools": tools}
    model.ask_server(model.trace("Hi", **options))
    model.forecast("Hi", samples=2, **options)
    inspector.compare([model], ["One", "Two"], **options)
    wanted = {"top_k": 4, "response_format": JSON_MODE, "reasoning_effort": "low", "tools": tools}
    assert [{name: body[name] for name in wanted} for body in posts(fake)] == [wanted] * 6


@pytest.mark.parametrize(
    ("field", "advice"),
    [("max_completion_tokens", "option max_tokens"), ("temperature", "option temperature"), ("n", "one answer")],
)
def test_an_extra_body_that_would_make_the_trace_untrue(fake, field, advice):
    with pytest.raises(InspectorError, match=f"cannot hold {field}.*{advice}"):
        traced(fake, ANSWER, extra_body={field: 2})
    assert not posts(fake)


@pytest.mark.parametrize("command", [["trace", "Hi"], ["compare", "--prompt", "Hi"], ["forecast", "Hi", "--samples=2"]])
def test_the_commands_take_an_extra_body(fake, tmp_path, command):
    fake.answer(ANSWER)
    (tmp_path / "body.json").write_text(json.dumps({"user": "me"}))
    options = [f"--extra-body=@{tmp_path}/body.json", "--response-format=json_object", "--reasoning-effort=low"]
    with pytest.raises(SystemExit) as exit_:
        main([command[0], fake.url, *command[1:], *options])
    assert not exit_.value.code
    assert fake.last_body.items() >= {"user": "me", "response_format": JSON_MODE, "reasoning_effort": "low"}.items()


@pytest.mark.parametrize(
    ("card", "size"),
    [
        ({"max_model_len": 99}, 99),
        ({"context_length": None, "context_window": 7}, 7),
        ({"context_length": "big"}, None),
    ],
)
def test_the_listed_context_size(fake, card, size):
    fake.routes["/v1/models"] = {"data": [{"id": "m", **card}]}
    assert traced(fake, ANSWER).model.context_size == size


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "STOP_INSPECTOR_KEYS"])
def test_an_azure_deployment(fake, monkeypatch, variable):
    path = "/openai/deployments/mine/chat/completions?api-version=2025-01-01-preview"
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", fake.url + "/")
    monkeypatch.setenv(variable, "SECRET==" if "AZURE" in variable else f"{fake.url}{path}=SECRET==")
    fake.routes[path] = [{"choices": [], "prompt_filter_results": []}, *ANSWER]
    trace = inspector.load(fake.url + path).trace("Hi")
    headers = {name.lower(): value for name, value in fake.requests[-1][1].items()}
    assert (trace.ending.text, trace.model.name) == ("ab", "mine")
    assert (headers["api-key"], "authorization" in headers, b"SECRET" in result_json(trace)) == (
        "SECRET==",
        False,
        False,
    )
    assert ModelChoice.parse(trace.request.model.typed) == trace.request.model


def test_each_providers_key_is_for_its_own_address(monkeypatch):
    for name in ("AZURE_OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", name)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    assert ModelChoice.parse("m@https://mine.openai.azure.com").server == "https://mine.openai.azure.com/openai/v1"
    assert headers_for("https://mine.openai.azure.com/openai/v1") == {"api-key": "AZURE_OPENAI"}
    assert headers_for("https://other.openai.azure.com/openai/v1") == {}
    assert headers_for("http://mine.openai.azure.com/openai/v1") == {}
    assert headers_for(ModelChoice.parse(f"m@{GEMINI}/").server) == {"Authorization": "Bearer GEMINI"}
    assert headers_for(ANTHROPIC) == {"Authorization": "Bearer ANTHROPIC"}
    assert headers_for(ANTHROPIC, listing=True)["x-api-key"] == "ANTHROPIC"
    monkeypatch.setenv("STOP_INSPECTOR_KEYS", "https://api.groq.com/openai/v1=GROQ")
    assert headers_for("https://api.groq.com/openai/v1") == {"Authorization": "Bearer GROQ"}


@pytest.mark.parametrize("query", ["api-version=2024-10-21&api-key=SECRET", "api-version=SECRET"])
def test_azures_query_holds_no_key(query):
    with pytest.raises(InspectorError, match="cannot hold"):
        ModelChoice.parse(f"m@http://localhost/openai/deployments/m?{query}")
