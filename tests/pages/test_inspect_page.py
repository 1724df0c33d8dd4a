import shutil
import threading
from dataclasses import replace

import pytest

import inspector
from inspector.api.result_files import result_json
from inspector.backends.local.local_backend import LocalBackend
from inspector.storage.model_files import locate
from inspector.ui.inspect.form import OWN_STOP_TOKENS as OWN
from inspector.ui.recent_results import hold
from tests.fake_server import DROP, words
from tests.helpers import GPT2, INSTRUCT, ROOT, ids_of
from tests.pages.visiting import restart_server

CAPITAL = "What is the capital of France?"
SAVE_TAB = "Save and export"


@pytest.fixture
def ran(visit, instruct):
    return visit(prompt=CAPITAL, tab=SAVE_TAB).press("Run")


def branched(page):
    page.state.workspace.branch(7, None)
    return page.settle()


def test_a_branch_survives_adding_and_removing_a_stop_token(ran):
    before = branched(ran).trace
    assert before.ending.tokens > 8
    ran.set(stop_tokens=[OWN, "<|endoftext|>"])
    assert (ran.trace.edits, ran.trace.stop_ids, ran.trace.ending.text) == (before.edits, (2, 0), before.ending.text)
    ran.set(stop_tokens=[OWN])
    assert ([it.name for it in ran.state.workspace.branches], ran.trace) == (["Original", "no EOS at 7"], before)


@pytest.mark.parametrize("restarts", [False, True])
def test_the_address_holds_the_result_and_not_the_controls(ran, visit, restarts):
    shown = branched(ran).set(temperature=1.5, model=GPT2, prompt="Other").trace
    assert "changed since this result was made: model, prompt and temperature" in ran.text
    if restarts:
        restart_server()
    receiver = visit(query=ran.address)
    assert (ids_of(receiver.trace), receiver.trace.request) == (ids_of(shown), shown.request)
    assert "changed since" not in receiver.text + ran.press("Undo the changes").text


def test_an_uploaded_branch_survives_a_reload(visit, instruct, hello):
    branch = instruct.branch(hello, 2, "?", max_tokens=9)
    page = visit().set(upload_open=True)
    page.app.file_uploader(key="trace_upload").upload("run.json", result_json(branch))
    assert page.settle().trace == branch
    restart_server()
    assert ids_of(visit(query=page.address).trace) == ids_of(branch)


def test_a_saved_run_and_its_fix_repeat_the_same_experiment(visit, instruct):
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}
    chat = [{"role": "user", "content": "Hi"}, call, {"role": "tool", "content": "4", "tool_call_id": "a"}]
    chat += [{"role": "user", "content": "What is 2 + 2?"}, {"role": "assistant", "content": "2 + 2 is 4."}]
    model = inspector.load(INSTRUCT, dtype="bfloat16", revision=locate(INSTRUCT).commit)
    trace = model.trace(chat, max_tokens=2, min_tokens=2, overrun=16)
    page = visit(saved=inspector.SavedRuns().save(trace, "it"))
    assert page.press("Run").trace.request == trace.request
    cured = page.set(dtype="auto").press("Run with min_tokens 0").trace
    assert (cured.request, cured.model.dtype) == (trace.request.changed(min_tokens=0), "bfloat16")


def test_a_stop_token_added_after_choosing_another_model_applies(ran, load):
    load(GPT2)
    trace = ran.set(model=GPT2, stop_tokens=[OWN, "\\n"]).press("Run").trace
    assert (trace.model.name, trace.stop_ids, trace.ending.matched) == (GPT2, (50256, 198), "\n")


def test_stop_tokens_edited_during_a_run_apply(visit, instruct, monkeypatch):
    edited, generate = threading.Event(), LocalBackend.generate
    monkeypatch.setattr(LocalBackend, "generate", lambda *it: edited.wait(60) and generate(*it))
    page = visit(prompt=CAPITAL).press("Run", settle=False)
    page.state.stop_tokens = [OWN, " is"]
    assert "Cancel" in page.rerun().buttons
    edited.set()
    assert page.settle().trace.ending.text == "The capital of France"


def test_one_invalid_stop_token_leaves_the_other_brakes_working(ran):
    ran.set(stop_tokens=[OWN, "<|nope|>"], max_tokens=3)
    assert ("not a token" in ran.text, ran.trace.ending.tokens) == (True, 3)


def test_saved_is_said_only_while_it_is_true(ran):
    assert "Give the run a name" in ran.save("trace", " ").text
    assert "Saved. The address" in ran.save("trace", "mine").save("trace", "mine").text
    (run,) = inspector.SavedRuns().list()
    assert "Saved. The" not in ran.set(max_tokens=3).text
    assert "Saved. The" in ran.set(max_tokens=128).text
    inspector.SavedRuns().delete(run.id)
    assert ("Saved. The" in ran.rerun().text, "saved" in ran.address) == (False, False)


def test_a_servers_failure_stays_with_its_trace(visit, fake):
    fake.answer([*words("a", "b", "c"), DROP])
    page = visit(model=f"m@{fake.url}", tab=SAVE_TAB).press("Run").save("trace", "dropped")
    reopened = visit(saved=inspector.SavedRuns().list()[0].id)
    assert reopened.trace == page.trace
    assert all(it in reopened.text for it in ("The run failed after 3 tokens", "dropped the connection"))
    assert "Nothing looks wrong" not in reopened.text


def test_a_model_that_was_not_kept_is_not_offered_to_go_on(visit, instruct):
    trace = instruct.trace(CAPITAL, max_tokens=3)
    unkept = replace(trace.model.capabilities, reloads=False, continues=False)
    trace = replace(trace, model=replace(trace.model, name="a fine-tune", capabilities=unkept), requested_model=None)
    page = visit(result=hold(trace))
    offered = page.buttons + page.set(max_tokens=9).buttons
    assert [label for label in offered if label.startswith(("Continue", "Run again"))] == []
    assert (page.state.model, "result" in page.address) == (INSTRUCT, True)
    restart_server()
    assert "no longer in memory" in visit(query=page.address).text


def test_a_link_whose_settings_were_edited_makes_their_run(ran, visit):
    assert visit(query=ran.address, prompt="Say hello.").trace.ending.tokens == 24


def test_a_link_never_supplies_a_template(visit, instruct):
    page = visit(template_args='{"chat_\\u0074emplate": "{{ 1 }}"}', run=1)
    assert (page.trace, page.state.template_args, "template_args" in page.app.toast[0].value) == (None, "", True)


def test_links_of_the_first_release(visit, instruct, tmp_path):
    query = (
        "prompt=Say+hello.&system=Be+brief.&turns=1&content_0=Hi&stop_tokens=%3C%7Cendoftext%7C%3E&max_tokens=5&run=1"
    )
    trace = visit(query=query).trace
    assert (trace.stop_ids, trace.ending.tokens, len(trace.prompt.messages)) == ((0,), 5, 3)
    assert visit(query="stop_tokens=&max_tokens=2&run=1").trace.stop_ids == ()

    shutil.copy(ROOT / "tests" / "storage" / "released" / "runs-v1.sqlite", tmp_path / "runs.sqlite")
    saved = inspector.SavedRuns().list()[-1].id
    page = visit(query=f"saved={saved}&stop_tokens=%3C%7Cim_end%7C%3E&stop=&max_tokens=4&tab=Engines")
    assert (page.trace.ending.tokens, page.trace.brakes.stop, page.trace.brakes.stop_tokens) == (4, (), None)
    assert (page.state.dtype, page.state.tab, "changed since" in page.text) == ("bfloat16", "Engines", False)
