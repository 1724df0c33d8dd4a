import pytest

import inspector
from inspector.ui.compare.form import ANSWER, PROMPT_SET
from inspector.ui.jobs import Job
from tests.helpers import BASE, EOS, GPT2, INSTRUCT, scripted
from tests.pages.visiting import restart_server

MOVED = "The controls have changed since this result was made: "


@pytest.fixture
def compare(visit, tiny_folder):
    return visit("compare", count=2, model_0=tiny_folder, model_1=tiny_folder, temperature_1=0.5, limit=4, prompt="ab")


@pytest.fixture
def forecast(visit, tiny_folder):
    return visit("forecast", models=tiny_folder, samples=4, cap=3, prompt="ab")


def test_a_comparison_is_labelled_when_its_file_or_models_change(compare):
    assert MOVED not in compare.set(cmp_mode=PROMPT_SET).press("Run").text
    assert MOVED + "prompts." in compare.set(cmp_set_file=("set.txt", b"a\nb")).text
    assert "2 prompts from set.txt" in compare.press("Run").text
    assert MOVED + "model." in compare.set(cmp_model_0=GPT2).text
    assert MOVED not in compare.set(cmp_mode=ANSWER).text


def test_a_forecast_is_labelled_when_its_source_or_brakes_change(forecast):
    assert MOVED not in forecast.press("Run").set(fc_limit=2).text
    assert MOVED + "prompts and stop sequences." in forecast.set(fc_source="A prompt set", fc_stop=["a"]).text
    grown = forecast.press("Sample longer").state.fc_run.current().result
    assert (grown.request[0].prompts, {ending.tokens for ending in grown.endings}) == (("ab",), {6})


def test_a_swap_is_labelled_when_its_weights_change(visit, load):
    load(BASE)
    page = visit("tokenizers", tab="Swap a tokenizer", names=BASE).press("Run")
    assert ("With its own tokenizer" in page.text, MOVED in page.text) == (True, False)
    assert MOVED + "weights." in page.set(tok_weights=GPT2).text


def test_a_check_is_labelled_and_linked_as_it_was_made(visit, instruct, load):
    page = visit("check").press("Check").set(check_model=GPT2)
    assert MOVED + "model." in page.text
    restart_server()
    assert "It ends its turn with <|im_end|>" in visit("check", page.address).text


@pytest.mark.parametrize("restarts", [False, True])
def test_links_to_comparisons_and_forecasts_hold_their_results(visit, compare, forecast, restarts):
    compare.press("Run").set(cmp_stop=["a"], cmp_prompt="cd", cmp_temperature_0=2.0)
    forecast.press("Run").set(fc_temperatures=[2.0], fc_limit=2)
    if restarts:
        restart_server()
    for page, sender, key in (("compare", compare, "cmp_run_One prompt"), ("forecast", forecast, "fc_run")):
        receiver = visit(page, sender.address)
        assert receiver.state[key].current().result == sender.state[key].current().result
        assert (MOVED in sender.text, MOVED in receiver.text) == (True, False)


def test_a_run_on_an_upload_is_linked_for_as_long_as_it_is_in_memory(visit, compare):
    compare.set(cmp_mode=PROMPT_SET, cmp_set_file=("set.txt", b"a\nb")).press("Run")
    assert "2 prompts from set.txt" in visit("compare", compare.address).text
    restart_server()
    assert "no longer in memory" in visit("compare", compare.address).text


def test_every_kind_is_saved_by_name_and_reopens_from_its_link(visit, compare, forecast, instruct):
    pages = {
        ("compare", "comparison"): compare.press("Run"),
        ("forecast", "forecast"): forecast.press("Run"),
        ("check", "check"): visit("check", model=INSTRUCT).press("Check"),
        ("training", "audit"): visit("training"),
    }
    for (name, kind), page in pages.items():
        assert "Saved. The address" in page.save(kind, f"my {kind}").text
        restart_server()
        run = inspector.SavedRuns().list()[0]
        reopened = visit(name, page.address).text
        assert (run.kind, run.verdict in page.text, run.verdict in reopened, MOVED in reopened) == (
            kind,
            True,
            True,
            False,
        )
    listed = visit("saved").text
    assert all(f"my {kind}" in listed for _, kind in pages)


def test_saved_lists_every_run_however_many(visit):
    for number in range(85):
        inspector.SavedRuns().save(scripted(["a", EOS]), f"run <{number}>")
    page = visit("saved")
    shown = page.text + page.press("Older").text + page.press("Older").text
    assert [shown.count(f"run <{number}>") for number in range(85)] == [1] * 85


@pytest.fixture
def stop_at(monkeypatch):
    """Stops the next job when it reports this activity, as Cancel or a lost connection would."""

    def arrange(activity, by):
        report, pending = Job.report, [by]

        def reporting(job, reported, share):
            if activity in reported and pending:
                pending.pop()(job)
            report(job, reported, share)

        monkeypatch.setattr(Job, "report", reporting)

    return arrange


def lose_connection(job):
    answers = iter([False])
    job._is_connected, job._last_seen = lambda: next(answers, True), -1e9


def test_a_cancelled_comparison_gives_no_verdict_on_the_unfinished_model(compare, stop_at):
    stop_at("temperature 0.5: reading", Job.cancel)
    text = compare.press("Run").text
    assert ("temperature 0.5 did not finish" in text, "No output stopped" in text) == (True, False)


def test_cancelling_more_samples_names_no_limit_and_can_be_finished(forecast, stop_at):
    forecast.press("Run")
    stop_at("of 29 finished", Job.cancel)
    assert "so no limit is named" in forecast.press("Sample more").text
    assert "of 29 samples finished" in forecast.press("Finish the samples").text


@pytest.mark.parametrize(("by", "why"), [(Job.cancel, "Cancelled."), (lose_connection, "lost its connection")])
def test_a_stopped_audit_says_so_and_can_be_tried_again(visit, instruct, stop_at, by, why):
    stop_at("Audited", by)
    page = visit("training")
    assert why in page.text
    assert "8 of 10 examples" in page.press("Try again").text
