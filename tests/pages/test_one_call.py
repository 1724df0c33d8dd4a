import json

from inspector import SavedRuns, explain
from inspector.tutorial.example_call import example_call
from inspector.ui import recent_results
from tests.helpers import INSTRUCT

KEY = "Zq81xVt0secret77Lm"
ASKED = {"messages": [{"role": "user", "content": "Private words"}], "max_tokens": 2, "stop": ["END"], "top_p": 0.5}
CUT = {"choices": [{"message": {"content": "One"}, "finish_reason": "length"}]}
COMMAND = f"curl localhost -H 'x-api-key: {KEY}' -d '{json.dumps(ASKED)}'"


def test_it_opens_on_a_cut_call(visit):
    visitor = visit("logs", view="one")
    assert "The token limit cut the output" in visitor.text
    assert json.loads(visitor.app.code[0].value) == explain(example_call()).corrected_request


def test_a_key_leaves_the_box_even_if_the_text_cannot_be_explained(visit):
    visitor = visit("logs", view="one").set(pasted_call=COMMAND)
    assert "never run" in visitor.text
    assert KEY not in visitor.app.text_area(key="pasted_call").value + visitor.text
    assert "The token limit" not in visitor.text


def test_a_call_runs_in_inspect_and_reaches_no_link_or_shared_memory(visit):
    held = set(recent_results._results)
    visitor = visit("logs", view="one").set(pasted_call=f"{COMMAND}\n{json.dumps(CUT)}")
    visitor.press("Run it here", settle=False)
    visitor.app.switch_page("pages/inspect.py")  # the harness forgets a page that the script switched to
    assert "filled from the call" in visitor.settle().text
    assert visitor.address == {}
    request = visitor.press("Run").trace.request
    assert (request.model.name, request.prompt, request.sampling.top_p) == (INSTRUCT, "Private words", 0.5)
    assert (request.brakes.max_tokens, request.brakes.stop) == (2, ("END",))
    assert (visitor.address, set(recent_results._results)) == ({}, held)


def test_a_saved_explanation_opens_on_the_saved_page(visit):
    run_id = SavedRuns().save(explain(CUT, ASKED), "cut")
    visitor = visit("saved").set(**{f"open_{run_id}": True})
    assert "Corrected request" in visitor.text
