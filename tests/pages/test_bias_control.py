import pytest

from inspector.ui.inspect import workspace
from inspector.ui.inspect.form import TABS


@pytest.fixture
def page(visit, tiny_folder):
    return visit(model=str(tiny_folder), prompt="ab", max_tokens=12).press("Run")


def test_a_bias_replays_and_is_taken_back_with_no_model(page, forward_passes):
    original = page.trace
    for tab in TABS:
        assert "With eos_bias +50, the stop token" in page.set(eos_bias=50.0, tab=tab).text
    assert page.address["eos_bias"] in ("50.0", ["50.0"])
    assert (page.set(eos_bias=0.0).trace, forward_passes) == (original, [])


def test_a_sampled_run_is_generated_again_and_the_first_is_kept(page, forward_passes):
    original = page.set(temperature=1.0, seed=1).press("Run").trace
    assert page.set(eos_bias=50.0).trace.ending.tokens == 1
    forward_passes.clear()
    assert (page.set(eos_bias=0.0).trace, forward_passes) == (original, [])


def test_with_no_model_loaded_the_page_says_that_it_cannot_tell(page, monkeypatch):
    page.set(temperature=1.0, seed=1).press("Run")
    monkeypatch.setattr(workspace, "loaded_choice", lambda trace: None)
    for tab in TABS:
        assert "step 0 may take another token" in page.set(eos_bias=2.0, tab=tab).text
    assert page.press("Continue").trace.ending.finish_reason


def test_a_branch_with_another_prompt_leaves_the_notices_and_the_link_true(page):
    page.state.workspace.branch_with_prompt("Without b", "a")
    assert "another prompt than the one above: Without b" in page.settle().text
    assert ("Press Run to apply" in page.text, page.address["prompt"] in ("a", ["a"])) == (False, True)
