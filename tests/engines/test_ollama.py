import json
import random
from collections import Counter

import pytest

import inspector
from inspector import InspectorError
from inspector.tokenizing.modelfile import read_modelfile, shown_modelfile
from inspector.trace.verdict import verdict
from inspector.tutorial.small_models import INSTRUCT
from tests.engines.cases import random_brakes
from tests.engines.llama_server import write_gguf
from tests.engines.ollama_server import find_ollama, serving_ollama

pytestmark = pytest.mark.slow

HELLO = [{"role": "user", "content": "Say hello."}]
NEXT_TURN = "<|im_start|>system\nBe brief.<|im_end|>\n"
GREEDY = {"temperature": 0, "repeat_penalty": 1}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    if not find_ollama():
        pytest.skip("ollama is not on PATH; conda-forge's ollama package has it")
    folder = tmp_path_factory.mktemp("ollama")
    write_gguf(INSTRUCT, folder / "model.gguf")
    with serving_ollama(folder) as server:
        server.create("plain", "FROM ./model.gguf\nPARAMETER num_thread 1\n")
        server.create("cut", 'FROM plain\nPARAMETER stop " so"\nPARAMETER temperature 1.7\nPARAMETER top_k 7\n')
        yield server


@pytest.fixture(scope="module")
def plain(ollama):
    return inspector.load(f"plain@{ollama.url}")


@pytest.fixture(scope="module")
def cut(ollama):
    return inspector.load(f"cut@{ollama.url}/v1")


@pytest.mark.parametrize("prompt", ["def add(a, b):\n", "您是一生！您是一生！您是一生！"])
def test_a_raw_prompt_gives_the_tokens_of_transformers(plain, instruct, prompt):
    theirs, ours = (model.trace(prompt, chat=False, max_tokens=12) for model in (plain, instruct))
    assert [step.bytes for step in theirs.steps] == [step.bytes for step in ours.steps]
    assert theirs.ending == ours.ending


def test_eos_is_eos(plain):
    trace = plain.trace("Reply with one word: yes or no?")
    assert trace.ending.reason == "stop_token"
    own = plain.ask_server(trace)
    assert (own.agrees, own.tokens) == (True, trace.ending.tokens)


def test_a_modelfiles_stop_is_named_and_can_be_dropped(ollama, cut):
    trace = cut.trace(HELLO)
    reply = ollama.post("/api/chat", model="cut", messages=HELLO, options=GREEDY)
    assert (trace.ending.text, trace.ending.tokens) == (reply["message"]["content"], reply["eval_count"])
    assert verdict(trace).startswith("The model's own stop sequence “ so”")
    assert "modelfile_stop" in [finding.code for finding in inspector.diagnose(trace)]
    assert cut.info.recommended == {"temperature": 1.7, "top_k": 7, "top_p": 0.9, "repetition_penalty": 1.1}
    for options in ({"extra_body": {"options": {"stop": []}}}, {"stop": ["zzz"]}):
        without = cut.trace(HELLO, max_tokens=8, **options)
        assert without.ending.text.startswith(trace.ending.text + " so")
        assert cut.ask_server(without).agrees


def test_pasted_settings_reproduce_the_run(ollama, cut, instruct):
    def pasted(trace):
        body = json.loads(inspector.settings_for(trace, "ollama").code)
        return ollama.post("/api/chat", model="cut", messages=HELLO, **body)["message"]["content"]

    runs = [{}, {"max_tokens": 2}, {"stop": [" here"]}, {"max_tokens": 8, "extra_body": {"options": {"stop": []}}}]
    traces = [cut.trace(HELLO, **options) for options in [*runs, {"temperature": 0.9, "seed": 3, "max_tokens": 8}]]
    assert [pasted(trace) for trace in traces] == [trace.ending.text for trace in traces]
    assert pasted(instruct.trace(HELLO, max_tokens=9)) == traces[0].ending.text


def test_the_profile_agrees_with_a_real_server(ollama, instruct):
    prompts = [("Reply with one word: yes or no?", True), ("🙂 終 🙂 終 🙂 終 🙂 終", False), (NEXT_TURN, False)]
    traces = [instruct.trace(prompt, chat=chat, max_tokens=8) for prompt, chat in prompts]
    rng, seen = random.Random(0), Counter()
    for _ in range(40):
        trace = rng.choice(traces)
        brakes = random_brakes(rng, trace)
        options = GREEDY | {"num_predict": brakes["max_tokens"], "stop": brakes["stop"]}
        reply = ollama.post("/api/generate", model="plain", prompt=trace.prompt.text, raw=True, options=options)
        ending = trace.replay(**brakes, engine="ollama")
        expected = (reply["response"], reply["eval_count"], reply["done_reason"])
        assert (ending.text, ending.tokens, ending.engine_reason) == expected, (trace.prompt.text, brakes)
        seen[ending.reason] += 1
        seen["unlike ours"] += ending.text != trace.replay(**brakes).text
    assert min(seen[kind] for kind in ("stop_token", "stop_sequence", "max_tokens", "unlike ours")) >= 1


def test_compare_and_forecast(plain, cut):
    comparison = inspector.compare([plain, cut], ["Say hello."], max_tokens=8)
    assert [batch.traces[0].ending.reason for batch in comparison.batches] == ["max_tokens", "stop_sequence"]
    [batch] = plain.forecast("Say hello.", samples=4, max_tokens=5, seed=1).batches
    assert len(batch.finished) == 4
    assert len({trace.ending.text for trace in batch.traces.values()}) > 1


def test_a_format_is_obeyed_and_a_refusal_is_quoted(ollama, plain):
    schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"enum": ["left"]}}}
    assert json.loads(plain.trace("Say hello.", response_format=schema).ending.text) == "left"
    with pytest.raises(InspectorError, match="does not support thinking"):
        plain.trace("Say hello.", reasoning_effort="low")
    with pytest.raises(InspectorError, match=r"has no model absent.*plain:latest"):
        inspector.load(f"absent@{ollama.url}")


def test_thinking_and_a_tool_call_are_read_as_ollama_parses_them(ollama):
    thought = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
    call = '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}'
    calls = "{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}" + call + "{{ end }}</tool_call>{{ end }}"
    template = "{{ if .Tools }}{{ end }}{{ range .Messages }}" + thought + "{{ .Content }}" + calls + "{{ end }}"
    # The model neither thinks nor calls tools, but with no turn markers it goes on with a pattern.
    model = inspector.load(ollama.create("parsed", f'FROM plain\nTEMPLATE """{template}"""'))
    trace = model.trace("\n<think>Hm so</think>Yes." * 4 + "\n", reasoning_effort="low", max_tokens=11)
    assert (trace.turn.reasoning, trace.turn.answer) == ("Hm so", "Yes.")
    pattern = '\n<tool_call>{"name": "f", "arguments": {"x": 1}}</tool_call>' * 3
    trace = model.trace(pattern, tools=[{"type": "function", "function": {"name": "f"}}], max_tokens=24)
    assert [(call.name, call.arguments) for call in trace.turn.tool_calls] == [("f", '{"x": 1}')]
    assert (trace.ending.text, trace.ending.tokens) == (model.ask_server(trace).text, 24)


def test_check_reads_a_modelfile_as_ollama_does(ollama):
    lines = ["# A comment", "from plain", 'template """{{ .Prompt }}"\n{{ .Response }}<|im_end|>"""']
    stops = ['"\\n"', "'a'", '"a "b" c "', '"""\n\n"""', "x # y", '"終\t"']
    name = ollama.create("odd", "\n".join([*lines, *(f"Parameter stop {stop}" for stop in stops)]))
    ours, theirs = (
        read_modelfile(ollama.folder / "odd.Modelfile"),
        shown_modelfile(ollama.post("/api/show", model="odd")),
    )
    assert (ours.template, ours.stop) == (theirs.template, theirs.stop)
    assert {finding.code for finding in inspector.check(name).findings} == {"stop_cuts_answers", "stop_miswritten"}

    healthy = inspector.check(f"plain@{ollama.url}")
    assert (healthy.findings, healthy.turn_end, healthy.engines) == ([], ["<|im_end|>"], {"ollama": True})
    bare = inspector.check(ollama.create("bare", "FROM plain\nTEMPLATE {{ .Prompt }}"))
    assert [finding.code for finding in bare.findings] == ["template_missing"]


def test_nothing_is_dropped_from_a_full_context_unless_asked(plain):
    def run(repeats, **extra):
        return plain.trace(
            "1 2 3 " * repeats, chat=False, max_tokens=12, extra_body={"options": {"num_ctx": 32}} | extra
        )

    with pytest.raises(InspectorError, match="does not fit Ollama's context"):
        run(100)
    assert "full after 24 tokens of prompt and 9 of output" in verdict(run(4))
    assert run(4, shift=True).ending.reason == "max_tokens"
