"""A real litellm gateway in front of a real llama-server. Under hosted models' names it refuses what they refuse."""

import json
import os
from pathlib import Path

import pytest

import inspector
from inspector import InspectorError
from tests.browser.driving import serving

LITELLM = os.environ.get("STOP_INSPECTOR_LITELLM")
KEY = "sk-only-for-this-test"
# Otherwise it downloads these lists when it starts.
BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")

pytestmark = [
    pytest.mark.engines,
    pytest.mark.slow,
    pytest.mark.skipif(not LITELLM, reason="STOP_INSPECTOR_LITELLM does not name the litellm program"),
]


@pytest.fixture(scope="module")
def gateway(llama_server, tmp_path_factory):
    routes = {
        "plain": ("openai/smol", f"{llama_server}/v1"),
        "reasoning": ("openai/o3-mini", f"{llama_server}/v1"),
        "claude": ("anthropic/claude-sonnet-4-5", llama_server),
    }
    models = [
        {"model_name": name, "litellm_params": {"model": model, "api_base": base, "api_key": "unused"}}
        for name, (model, base) in routes.items()
    ]
    models[0]["model_info"] = {"max_input_tokens": 2048}
    config = tmp_path_factory.mktemp("litellm") / "config.yaml"
    config.write_text(json.dumps({"model_list": models, "general_settings": {"master_key": KEY}}))
    command = [Path(LITELLM).resolve(), "--config", config, "--telemetry", "False", "--host", "127.0.0.1", "--port"]
    offline = {f"LITELLM_LOCAL_{name}": "True" for name in BUNDLED}
    with serving(command, cwd=config.parent, health="/health/liveliness", **offline) as url:
        yield url


@pytest.fixture
def load(gateway, monkeypatch):
    monkeypatch.setenv("STOP_INSPECTOR_KEYS", f"{gateway}={KEY}")
    return lambda name: inspector.load(name, server=gateway)


@pytest.fixture(scope="module")
def direct(llama_server):
    return inspector.load(llama_server)


@pytest.mark.parametrize("options", [{}, {"max_tokens": 5}, {"stop": [" help"]}])
def test_a_trace_ends_as_it_does_without_the_gateway(load, direct, options):
    model = load("plain")
    theirs, ours = model.trace("Say hello.", **options), direct.trace("Say hello.", **options)
    assert (theirs.ending.text, theirs.ending.reason, theirs.ending.tokens) == (
        ours.ending.text,
        ours.ending.reason,
        ours.ending.tokens,
    )
    assert theirs.steps[0].logprob == pytest.approx(ours.steps[0].logprob, abs=0.01)
    assert (theirs.dropped_settings, theirs.model.context_size) == ({}, 2048)
    assert model.ask_server(theirs).agrees


def test_compare_and_forecast(load, direct):
    prompts = ["What is the capital of France?", "Name three fruits."]
    theirs, ours = inspector.compare([load("plain"), direct], prompts, max_tokens=12)
    for index in range(len(prompts)):
        through, beside = theirs.outcomes[index].ending, ours.outcomes[index].ending
        assert (through.reason, through.tokens, through.text) == (beside.reason, beside.tokens, beside.text)
    forecast = load("claude").forecast("Say hello.", samples=6, max_tokens=8)
    assert len(forecast.endings) == 6
    assert all("seed" in trace.dropped_settings for trace in forecast.traces)


@pytest.mark.parametrize(("name", "dropped"), [("reasoning", {"temperature", "logprobs"}), ("claude", {"logprobs"})])
def test_our_refused_settings_are_given_up(load, name, dropped):
    trace = load(name).trace("Count from one to fifty.", max_tokens=3)
    assert (trace.status, trace.ending.reason, trace.ending.tokens) == ("whole", "max_tokens", 3)
    assert trace.dropped_settings.keys() == dropped
    assert all(setting in words for setting, words in trace.dropped_settings.items())


def test_the_users_refused_setting_is_shown_in_the_gateways_words(load):
    with pytest.raises(InspectorError, match=r"temperature=0\.7"):
        load("reasoning").trace("Say hello.", temperature=0.7)


def test_a_response_format_reaches_the_engine(load):
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    wanted = {"type": "json_schema", "json_schema": {"name": "it", "schema": schema | {"additionalProperties": False}}}
    text = load("plain").trace("Say hello.", response_format=wanted).ending.text
    assert json.loads(text[text.index("{") : text.rindex("}") + 1]).keys() == {"ok"}  # its grammar allows a fence


def test_an_azure_address(gateway, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", gateway)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    model = inspector.load(f"{gateway}/openai/deployments/plain/chat/completions?api-version=2024-10-21")
    assert model.trace("Say hello.", max_tokens=2).ending.text == "Hello!"


def test_a_wrong_key(gateway, monkeypatch):
    monkeypatch.setenv("STOP_INSPECTOR_KEYS", f"{gateway}=sk-WRONG-key")
    with pytest.raises(InspectorError, match="STOP_INSPECTOR_KEYS") as failure:
        inspector.load("plain", server=gateway).trace("Say hello.")
    assert "WRONG" not in str(failure.value)
