"""A request must come back unchanged from the widgets, from a link and from a file."""

import json
from urllib.parse import parse_qs, urlencode

from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.api.result_files import parse_result, result_json
from inspector.common.wording import is_id
from inspector.storage import result_file
from inspector.trace.model_choice import ModelChoice
from inspector.trace.request import Edit, Request, RequestedBrakes
from inspector.trace.settings import SAMPLING_RANGES, Sampling
from inspector.ui.inspect import form

TEXT = st.text('ab 1\n\t\r\\n&=%+#"終🙂', min_size=1, max_size=8)
WORD = st.text("ab/-.1", min_size=1, max_size=6)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
PARTS = st.lists(st.fixed_dictionaries({"type": st.just("text"), "text": TEXT}), max_size=2)
MESSAGE = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["system", "user", "assistant", "tool", "developer", "JSON"]),
        "content": TEXT | st.just("") | st.none() | PARTS,
    },
    optional={"tool_calls": DATA, "tool_call_id": TEXT},
)
CHATS = st.lists(MESSAGE, min_size=1, max_size=4) | st.builds(lambda it, n: [it] * n, MESSAGE, st.integers(63, 68))
MODELS = st.builds(
    ModelChoice,
    WORD,
    revision=st.none() | WORD,
    dtype=st.sampled_from([None, "float32", "bfloat16", "float16"]),
    tokenizer=st.none() | WORD,
    server=st.sampled_from([None, "http://localhost:8080/v1"]),
    speedups=st.booleans(),
)
SAMPLING = st.builds(
    Sampling,
    **{
        name: st.just(getattr(Sampling(), name)) | (st.integers if isinstance(low, int) else st.floats)(low, high)
        for name, (low, high) in SAMPLING_RANGES.items()
    },
)
TOKENS = st.integers(0, 10**6) | TEXT.filter(lambda it: not is_id(it))
BRAKES = st.builds(
    RequestedBrakes,
    own_stop_tokens=st.booleans(),
    stop_tokens=st.lists(TOKENS, max_size=3, unique=True).map(tuple),
    stop=st.lists(TEXT, max_size=3).map(tuple),
    max_tokens=st.integers(1, 65_536),
)
EDITS = st.lists(st.builds(Edit, st.integers(0, 65_535), st.none() | st.integers(0, 10**6)), max_size=3, unique=True)
SHARED = {"model": MODELS, "sampling": SAMPLING, "brakes": BRAKES, "edits": EDITS.map(tuple)}
SHARED |= {"alternatives": st.integers(0, 100), "overrun": st.integers(0, 99)}
REQUESTS = st.builds(Request, prompt=TEXT, chat=st.just(False), template_args=st.just({}), **SHARED) | st.builds(
    Request,
    prompt=TEXT | CHATS,
    chat=st.sampled_from([None, True]),
    template_args=st.dictionaries(st.just("tools") | TEXT, DATA, max_size=2),
    **SHARED,
)


@given(REQUESTS)
def test_through_widgets_then_a_link_then_a_file(request):
    link = form.link()
    fields = link.defaults() | form.fields_of(request)
    assert form.request_of(fields) == request
    given, invalid = link.parse(parse_qs(urlencode(link.parameters(fields), doseq=True), keep_blank_values=True))
    linked = form.request_of(link.defaults() | given)
    assert (linked, invalid) == (request, [])
    assert result_file.restore(Request, json.loads(result_file.dump(linked)), "it") == request


@settings(max_examples=40)
@given(
    st.sampled_from(["ab", "é a", [{"role": "user", "content": [{"type": "text", "text": "a"}]}]]),
    st.sampled_from([0, 0.9]),
    st.sampled_from([None, [], ["</s>", "a"], ["<0x2E>", 7]]),
    st.lists(
        st.builds(Edit, st.integers(0, 9), st.none() | st.integers(3, 200)), max_size=2, unique_by=lambda it: it.step
    ),
    st.integers(1, 12),
)
def test_a_stored_traces_request_makes_it_again(tiny, prompt, temperature, stop_tokens, edits, limit):
    template = {} if isinstance(prompt, str) else {"chat_template": "{{ messages[0].content[0].text }}"}
    request = Request(model=tiny.choice, edits=tuple(edits), overrun=3, template_args=template)
    trace = tiny.run(request.changed(prompt, temperature=temperature, stop_tokens=stop_tokens, max_tokens=12))
    trace = trace.with_brakes(trace.brakes_with(None, None, limit))
    stored = parse_result(result_json(trace), "it").request
    again = tiny.run(form.request_of(form.link().defaults() | form.fields_of(stored)))
    assert (again.request, again.ending, set(again.edits)) == (trace.request, trace.ending, set(edits))
    assert [step.token_id for step in again.steps] == [step.token_id for step in trace.steps]
