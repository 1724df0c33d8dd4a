"""The Compare page with a baseline, with a set of finished answers, and its Copy button."""

from dataclasses import replace

import pytest

import inspector
from inspector.api.saved_runs import SavedRuns
from inspector.ui import save_panel
from inspector.ui.compare.form import ANSWER, PROMPT_SET
from tests.helpers import save_tiny_model
from tests.pages.visiting import restart_server

PROMPTS = ("set.txt", b"ab\ncd\nef")
UNFOLLOWED = "This run had no baseline"


@pytest.fixture
def page(visit, tiny_folder):
    visitor = visit("compare", mode=PROMPT_SET, count=2, model_0=tiny_folder, model_1=tiny_folder, limit=4)
    return visitor.set(cmp_set_file=PROMPTS)


def gate_on(page, baseline=0, candidate=1):
    return page.state.cmp_gates._made[baseline, candidate].shown


def test_the_verdict_is_the_commands(page, tiny_folder, tmp_path):
    other = save_tiny_model(tmp_path / "other", max_position_embeddings=96, initializer_range=0.5)
    page.set(cmp_model_1=str(other), cmp_baseline=1).press("Run")
    labels = {"label": "other", "baseline_label": tiny_folder.name}
    expected = inspector.gate(other, tiny_folder, ["ab", "cd", "ef"], max_tokens=4, **labels)
    assert (gate_on(page).document(), expected.summary in page.text) == (expected.document(), True)
    assert gate_on(page).candidate_errors == expected.candidate_errors is not None
    assert UNFOLLOWED not in page.text


def test_a_baseline_marked_afterwards_says_what_a_run_would_settle(page):
    assert "stops worse" not in page.press("Run").text
    assert "did not follow the 6 answers" in page.set(cmp_baseline=2).text
    assert gate_on(page, 1, 0).baseline.request.label.endswith("(2)")
    assert UNFOLLOWED not in page.press("Run").text
    assert "stops worse" not in page.set(cmp_baseline=0).text


@pytest.mark.parametrize("seed", [None, 5])
def test_sampled_sides_share_a_seed(page, seed):
    page.set(cmp_temperature_0=1.0, cmp_temperature_1=0.5, cmp_seed_0=seed, cmp_seed_1=7).press("Run")
    assert "has no verdict" in page.set(cmp_baseline=1).text
    assert "The two sides differ in temperature" in page.press("Run").text
    assert len({trace.sampling.seed for batch in gate_on(page).batches for trace in batch.traces.values()}) == 1
    assert "The controls have changed" not in page.text


def test_a_link_keeps_the_baseline_and_a_saved_gate_its_margin(visit, page, tiny, tmp_path):
    page.set(cmp_baseline=2).press("Run")
    assert gate_on(visit("compare", page.address), 1, 0).summary == gate_on(page, 1, 0).summary
    assert "Saved. The address" in page.save("gate", "mine").text
    restart_server()
    assert gate_on(visit("compare", page.address)).summary == gate_on(page, 1, 0).summary
    wide = replace(inspector.gate(tiny, tiny, "ab", max_tokens=4), margin=0.9)
    opened = visit("compare", saved=SavedRuns().save(wide, "wide"))
    assert (gate_on(opened).margin, wide.summary in opened.text, "saved" in opened.address) == (0.9, True, True)


def test_removing_the_baselines_model_unmarks_it(page):
    assert page.set(cmp_count=3).set(cmp_baseline=3).press("Remove").state.cmp_baseline == 0


@pytest.mark.parametrize(("step", "selected"), [("2", 2), ("999", 3), ("x", 3)])
def test_inspect_opens_at_a_linked_step(visit, tiny, step, selected):
    saved = SavedRuns().save(tiny.trace("ab", max_tokens=4), "run")
    assert visit(saved=saved, step=step).state.workspace.focus[1] == selected


def test_a_set_of_finished_answers_is_scored(visit, page, tiny):
    page.set(cmp_mode=ANSWER, cmp_answers_file=("set.csv", b"prompt,answer\nab,cd\nef,gh")).press("Run")
    expected = inspector.compare([tiny], ["ab", "ef"], answers=["cd", "gh"])
    assert all(figure in page.text for figure in expected[0].figures.values())
    assert "would stop just at the end of 0 of 2 answers" in visit("compare", page.address).text
    assert "goes on, EOS" in page.app.dataframe[0].value.iloc[1, 1]
    assert "needs a header" in page.set(cmp_answers_file=("set.csv", b"a,b\nc,d")).text
    assert "The controls have changed" in page.text


def test_the_report_is_written_only_when_it_is_asked_for(page, monkeypatch):
    copied = []
    monkeypatch.setattr(save_panel, "copy_text", lambda text, key: copied.append(text))
    page.set(cmp_baseline=1).press("Run")
    assert not copied
    page.press("Copy as Markdown")
    assert copied == [gate_on(page).markdown()]
