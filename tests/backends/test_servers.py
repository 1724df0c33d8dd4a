import json
import math
import subprocess
import sys
import threading
import time
import traceback

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.api.result_files import parse_result, result_json
from inspector.api.result_kinds import KINDS
from inspector.backends.server.concurrency import DEFAULT_CONCURRENCY as MOST_REQUESTS
from inspector.render.csv_export import trace_csv
from inspector.trace.model_choice import ModelChoice
from tests.fake_server import DROP, HANG, FakeServer, chunk, scored, usage, words

STOP = chunk("", finish="stop")
IDS = {"<|endoftext|>": 0, "<|im_end|>": 2}


def traced(fake, events, prompt="Hi", **options):
    fake.answer(events)
    return inspector.load("m", server=fake.url).trace(prompt, **options)


def codes(trace):
    return [finding.code for finding in inspector.diagnose(trace)]


def pose_as(fake, owner):
    """The routes that vLLM 0.36 and SGLang 1.0 have beside OpenAI's."""
    texts = {token_id: spelling for spelling, token_id in IDS.items()}

    def tokenize(body):
        if "messages" not in body:
            return {"tokens": [IDS[body["prompt"]]] if body["prompt"] in IDS else [7, 8]}
        texts[99] = "".join(message["content"] + "<|im_end|>\n" for message in body["messages"])
        return {"tokens": [99]}

    fake.routes["/v1/models"] = {"data": [{"id": "m", "owned_by": owner}]}
    fake.routes["/tokenize"] = tokenize
    fake.routes["/detokenize"] = lambda body: {"prompt" if owner == "vllm" else "text": texts[body["tokens"][0]]}


def test_eos_outside_the_scores_is_a_bound_and_the_missing_last_step_is_marked(fake):
    near = chunk("!", scored("!", **{"<|end|>": -1.0, ".": -2.0}))
    trace = traced(fake, [*words("Hello"), near, STOP, usage(2)])
    first, second, last = trace.steps
    assert (first.eos_rank, first.eos_logprob, first.eos_place) == (None, None, "below rank 2")
    assert (second.eos_rank, second.eos_logprob) == (2, -1.0)
    assert (last.inferred, last.logprob, last.eos_place) == (True, None, "rank unknown")
    assert inspector.verdict(trace) == "The model produced its stop token after about 3 tokens."
    assert (trace.ending.text, trace.replay(stop="!").approximate, codes(trace)) == (
        "Hello!",
        False,
        ["steps_inferred"],
    )
    assert parse_result(result_json(trace), "it").steps == trace.steps
    assert trace_csv(trace).decode("utf-8-sig").splitlines()[1].startswith("0,,Hello")


def test_a_token_that_may_be_eos_under_another_name_limits_the_bound(fake):
    trace = traced(fake, [chunk("a", scored("a", b=-1.0, **{"<|my_end|>": -2.0}, c=-3.0)), STOP])
    assert trace.steps[0].eos_place == "below rank 2"


def test_stop_sequences_are_matched_here_unless_the_server_is_asked(fake):
    model = inspector.load(f"m@{fake.url}")
    fake.answer([*words("a", "b.c", "d"), STOP])
    trace = model.trace("Hi", stop=["."])
    assert (trace.ending.text, len(trace.steps), "stop" in fake.last_body) == ("ab", 2, False)
    fake.answer(
        {"choices": [{"message": {"content": "ab.c"}, "finish_reason": "stop"}], "usage": {"completion_tokens": 2}}
    )
    own = model.ask_server(trace)
    assert (fake.last_body["stop"], own.text, own.tokens, own.agrees) == (["."], "ab.c", 2, False)


def test_text_without_scores_is_kept_and_said_to_be(fake):
    trace = traced(fake, [chunk("Hello there"), chunk(", you"), chunk("", finish="length"), usage(5)], max_tokens=5)
    assert (trace.ending.reason, trace.ending.text, trace.ending.approximate) == (
        "max_tokens",
        "Hello there, you",
        True,
    )
    assert "scores_missing" in codes(trace)
    assert {(step.logprob, step.eos_rank, step.eos_below) for step in trace.steps} == {(None, None, 0)}


def test_hidden_reasoning_that_spends_the_limit_is_no_loop(fake):
    trace = traced(fake, [chunk("", finish="length"), usage(60)], max_tokens=60)
    assert (trace.ending.reason, codes(trace)) == ("max_tokens", ["cut_off", "steps_inferred"])


def test_the_value_that_means_too_small_is_unknown(fake):
    assert traced(fake, [chunk("a", scored("a", -9999.0)), STOP]).steps[0].logprob is None


@pytest.mark.parametrize(("finish", "note"), [("length", "a limit of its own"), ("content_filter", "content_filter")])
def test_an_ending_that_no_brake_explains_is_not_passed_off_as_one(fake, finish, note):
    ending = traced(fake, [*words("a"), chunk("", finish=finish), usage(1)]).ending
    assert (ending.reason, ending.text, note in ending.note) == ("unrecorded", "a", True)


def test_plain_completions_with_escaped_bytes(fake):
    tokens = [r"bytes:\xe7\xb5", r"bytes:\x82"]
    logprobs = {"tokens": tokens, "token_logprobs": [-1, -2], "top_logprobs": [{tokens[0]: -1, "a": -3}, None]}
    event = {"choices": [{"text": "終", "logprobs": logprobs, "finish_reason": "length"}]}
    trace = traced(fake, [event], chat=False, max_tokens=2)
    assert ([step.text for step in trace.steps], trace.ending.approximate) == (["", "終"], False)
    assert (fake.requests[-1][0], fake.last_body["logprobs"]) == ("/v1/completions", 5)


def test_vllm_gives_ids_and_its_stop_tokens_are_learned_from_what_it_does(fake):
    pose_as(fake, "vllm")
    hello = chunk("Hi", scored("Hi", **{"<|im_end|>": -2.0}), token_ids=[50])
    turn_end = chunk("", scored("<|im_end|>"), token_ids=[2])
    text_end = chunk("", scored("<|endoftext|>"), token_ids=[0], finish="stop")
    trace = traced(fake, [hello, turn_end, STOP], top_k=5, temperature=0.5, min_tokens=1)
    assert ([(step.token_id, step.eos_rank) for step in trace.steps], trace.ending.approximate) == (
        [(50, 2), (2, 1)],
        False,
    )
    assert inspector.verdict(trace) == "The model ended its turn with <|im_end|> after 2 tokens."
    assert fake.last_body.items() >= {"return_token_ids": True, "top_k": 5, "min_tokens": 1, "top_logprobs": 20}.items()

    ran_on = traced(fake, [hello, turn_end, hello, text_end])
    assert (ran_on.stop_ids, ran_on.ending.tokens, codes(ran_on)[0]) == ((0,), 4, "turn_end_not_stop")
    assert ran_on.replay(stop_tokens="<|im_end|>").text == "Hi"


def test_vllm_gives_eos_s_score_but_no_rank_when_no_alternatives_are_wanted(fake):
    pose_as(fake, "vllm")
    step = traced(fake, [chunk("a", scored("a", **{"<|im_end|>": -14.0})), STOP], alternatives=0, max_tokens=1).steps[0]
    assert (sorted(fake.last_body["logprob_token_ids"]), step.eos_logprob, step.eos_place) == (
        [0, 2],
        -14.0,
        "rank unknown",
    )


def test_sglang_s_fragments_and_matched_stop(fake):
    pose_as(fake, "sglang")

    def piece(text, token, token_id):
        return {"choices": [{"text": text, "logprobs": {"tokens": [token]}, "token_ids": [token_id]}]}

    events = [
        piece("", "ç\xb5", 11),
        piece("終", "\x82", 12),
        piece("é", "é", 13),
        chunk("", finish="stop", matched_stop=0),
    ]
    trace = traced(fake, events, chat=False)
    assert (trace.ending.text, trace.ending.matched, fake.last_body["top_k"]) == ("終é", "<|endoftext|>", -1)


def test_a_gateway_that_hides_the_extra_routes_is_a_plain_server(fake):
    fake.routes["/v1/models"] = {"data": [{"id": "m", "owned_by": "vllm"}]}
    assert traced(fake, [*words("a"), STOP]).model.server_kind is None


@pytest.mark.parametrize(
    ("events", "cause", "kept"),
    [
        ([*words("a", "b"), DROP], "dropped the connection", "ab"),
        (words("a", "b"), "dropped the stream after 2 tokens", "ab"),
        ([*words("a"), HANG], "timed out", "a"),
        ([*words("a"), {"error": {"message": "out of memory"}}], "out of memory", "a"),
        ([*words("a"), {"choices": 5}], "did not answer as OpenAI's API does", "a"),
        ((429, {"error": {"message": "slow down"}}), "rate limit.*slow down", ""),
        ((401, {}), "wants a key", ""),
        ((400, {"error": {"message": "logprobs are not supported"}}), "refused.*logprobs", ""),
        ((500, "oops"), r"failed \(500", ""),
        ((307, {}), "redirects", ""),
    ],
)
def test_failures_name_their_cause_and_keep_what_arrived(fake, monkeypatch, events, cause, kept):
    monkeypatch.setenv("STOP_INSPECTOR_TIMEOUT", "1")
    with pytest.raises(InspectorError, match=cause) as failure:
        traced(fake, events)
    assert failure.value.partial.ending.text == kept
    assert "/elsewhere" not in [path for path, _, _ in fake.requests]


def test_a_server_that_is_down():
    with FakeServer() as gone:
        pass
    with pytest.raises(InspectorError, match="cannot be reached"):
        inspector.load("m", server=gone.url)


def test_what_a_server_cannot_do_is_refused_with_the_reason(fake):
    trace, model = traced(fake, [*words("a", "b"), STOP], max_tokens=2), inspector.load(fake.url)
    for wish, cause in [
        (lambda: model.trace("Hi", overrun=4), "cannot record past"),
        (lambda: model.branch(trace, 0, forbid_eos=True), "cannot branch"),
        (lambda: model.extend(trace, max_tokens=9), "cannot go on"),
        (lambda: model.score("Hi", "Yo"), "cannot score"),
        (lambda: model.trace("Hi", top_k=3), "has no top_k"),
        (lambda: model.trace("Hi", stop_tokens=[5]), "Use a stop sequence"),
        (lambda: inspector.load("m", server=fake.url, dtype="float32"), "chooses its own"),
    ]:
        with pytest.raises(InspectorError, match=cause):
            wish()
    assert model.extend(trace, max_tokens=1).ending.text == "a"


def test_a_key_goes_only_to_its_server_and_into_nothing_that_is_kept(fake, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "SECRET-of-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: SECRET-of-openai")
    with FakeServer() as other:
        monkeypatch.setenv("STOP_INSPECTOR_KEYS", f"{fake.url}=SECRET-of-ours==")
        trace = traced(fake, [*words("a"), STOP])
        traced(other, [*words("a"), STOP])
    assert "SECRET" not in str(other.requests)
    assert {headers["Authorization"] for _, headers, _ in fake.requests} == {"Bearer SECRET-of-ours=="}
    assert "SECRET-of-openai" not in str(fake.requests)
    with pytest.raises(InspectorError) as failure:
        traced(fake, (400, {"error": {"message": "SECRET-of-ours== is wrong"}}))
    told = "".join(traceback.format_exception(failure.value, limit=0))
    assert "SECRET-of-ours" not in told + caplog.text + (result_json(trace) + KINDS["trace"].html(trace)).decode()

    monkeypatch.delenv("STOP_INSPECTOR_KEYS")
    monkeypatch.setenv("OPENAI_BASE_URL", fake.url + "/v1/")
    traced(fake, [STOP])
    assert fake.requests[-1][1]["Authorization"] == "Bearer SECRET-of-openai"


@pytest.mark.parametrize(
    "url", ["http://me:SECRET@localhost", "http://localhost/v1?key=SECRET", "ftp://SECRET", "http://a:SECRET"]
)
def test_an_address_that_is_refused_is_not_repeated(url):
    with pytest.raises(InspectorError, match="address") as failure:
        ModelChoice.parse("m", url)
    assert "SECRET" not in str(failure.value)


def test_how_a_model_at_a_server_is_typed():
    assert ModelChoice.parse("@cf/llama:8b@HTTP://Host:1/v1/chat/completions").typed == "@cf/llama:8b@http://host:1/v1"
    assert ModelChoice.parse("https://host/openai/v1/") == ModelChoice("", server="https://host/openai/v1")
    assert ModelChoice.parse("./runs/a@b") == ModelChoice("./runs/a@b")


def test_requests_are_concurrent_but_bounded_and_a_failure_keeps_finished_samples(fake):
    lock, active, most = threading.Lock(), [], [0]

    def slowly(body):
        with lock:
            active.append(body)
            most[0] = max(most[0], len(active))
        time.sleep(0.1)
        with lock:
            active.pop()
        return [*words(*"a" * (body["seed"] % 5)), STOP] if len(fake.requests) < 30 else (400, {})

    fake.answer(slowly)
    model = inspector.load(fake.url)
    forecast = model.forecast("Hi", samples=16, seed=0)
    seeds = [trace.sampling.seed % 2**31 for trace in forecast.traces]
    assert [ending.tokens for ending in forecast.endings] == [seed % 5 + 1 for seed in seeds]
    assert (most[0], "approximate" in forecast.summary) == (MOST_REQUESTS, True)
    with pytest.raises(InspectorError, match="refused") as failure:
        model.forecast("Hi", samples=64)
    assert 4 <= len(failure.value.partial.endings) < 16


_VALUES = st.sampled_from([None, "", "a", "<|im_end|>", "stop", "length", -1.5, 3, math.nan, [], {}, [300], ["a"]])
_ENTRIES = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(("token", "bytes", "logprob", "id", "top_logprobs"), _VALUES)
)
_ODD = st.builds(
    lambda text, entries, finish: chunk(text, *entries, finish=finish), _VALUES, st.lists(_ENTRIES, max_size=2), _VALUES
)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_ODD | st.sampled_from([*words("a", "é"), STOP, usage(3), usage(-1)]), max_size=4))
def test_any_stream_gives_a_trace_that_can_be_kept(fake, events):
    try:
        trace = traced(fake, events, max_tokens=4)
    except InspectorError as error:
        trace = error.partial
    assert parse_result(result_json(trace), "it").ending == trace.ending
    assert inspector.verdict(trace) and isinstance(inspector.diagnose(trace), list)


def test_the_command_keeps_a_dropped_run_and_never_imports_torch(fake, tmp_path):
    fake.answer([*words("a", "b"), DROP])
    program = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules, file=sys.stderr))\n"
    program += "from inspector.cli.main import main; main()"
    arguments = ["trace", "m", "Hi", "--server", fake.url, "--json", "--save", tmp_path / "run.json"]
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (result.returncode, "dropped" in result.stderr, result.stderr.split()[-1]) == (2, True, "False")
    assert (
        json.loads(result.stdout)["ending"]["text"] == inspector.open_trace(tmp_path / "run.json").ending.text == "ab"
    )
