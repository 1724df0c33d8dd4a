"""Suggested settings on the Compare, Logs and Saved pages."""

from inspector.api.saved_runs import SavedRuns
from inspector.ui.compare.form import PROMPT_SET


def test_compare_suggests_applies_and_saves(visit, tiny_folder):
    page = visit("compare", mode=PROMPT_SET, count=2, model_0=tiny_folder, model_1=tiny_folder, limit=6)
    page.set(cmp_set_file=("set.txt", b"ab\ncd\nef\ngh")).press("Run").press("Which settings?")
    result = page.state.cmp_suggest_job.result
    assert result.summary in page.set(cmp_limit=2, cmp_stop=["zz"]).text
    best = result.suggestions[0]
    assert (page.press("Apply").state.cmp_limit, len(page.state.cmp_stop)) == (best.max_tokens, len(best.stop))
    page.app.text_input(key="suggestion_name").set_value("mine")
    page.press("Save suggestion")
    (saved,) = SavedRuns().list()
    assert result.basis in visit("saved").set(**{f"open_{saved.id}": True}).text


def test_a_logs_suggestion_stays_out_of_the_link(visit):
    page = visit("logs")
    address = page.address
    page.state["log_tabs"] = "Which settings?"
    page.rerun().state.log_suggest_job.wait(60)
    assert page.set(log_tabs="Which settings?").state.log_suggest_job.result.summary in page.text
    assert page.address == address
