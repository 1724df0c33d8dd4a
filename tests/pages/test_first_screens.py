import pytest

from inspector.common.network import network_allowed
from inspector.ui import check_page
from inspector.ui.compare import welcome as compare_welcome
from inspector.ui.forecast import welcome as forecast_welcome
from tests.pages.visiting import restart_server

EXAMPLES = {"compare": compare_welcome.EXAMPLES, "forecast": forecast_welcome.EXAMPLES, "check": check_page.EXAMPLES}


def test_the_first_screen_names_four_problems_and_says_what_a_brake_is(visit):
    page = visit()
    for words in ("a response or a log", "rambles or is cut off", "fine-tune or release", "Teach me", "**brakes**"):
        assert words in page.text


@pytest.mark.parametrize(("name", "example"), [(name, it) for name, examples in EXAMPLES.items() for it in examples])
def test_an_example_fills_the_controls_and_starts_with_the_network_off(visit, monkeypatch, name, example):
    started = []
    start = "inspector.ui.check_page.start" if name == "check" else f"inspector.ui.{name}.runs.start"
    monkeypatch.setattr(start, lambda *_: started.append(network_allowed()))
    page = visit(name).press(example.title)
    prefix = {"compare": "cmp_", "forecast": "fc_", "check": "check_"}[name]
    assert ({key: page.state[prefix + key] for key in example.fields}, started) == (example.fields, [False])


def test_a_link_to_a_biased_comparison_runs_it_biased(visit, tiny_folder):
    def settings(page):
        requests = page.state["cmp_run_One prompt"].current().result.request
        return [(it.settings.brakes.eos_bias, it.settings.sampling.presence_penalty) for it in requests]

    page = visit("compare", count=2, model_0=tiny_folder, model_1=tiny_folder, prompt="ab", limit=6)
    page.set(cmp_eos_bias_1=50.0, cmp_presence_penalty_0=0.5).press("Run")
    assert "With eos_bias +50, the stop token" in page.text
    restart_server()
    other = visit("compare", page.address)
    assert settings(other) == settings(page) == [(0, 0.5), (50, 0)]
    assert "was made: eos_bias" in other.set(cmp_eos_bias_1=0.0).text
    assert other.address["eos_bias_1"] in ("50.0", ["50.0"])


def test_anthropics_word_is_under_engines_and_not_in_the_verdict(visit, tiny_folder):
    page = visit(model=str(tiny_folder), prompt="ab", max_tokens=2, min_tokens=2).press("Run")
    assert ("finish_reason: length" in page.text, "Anthropic" in page.text) == (True, False)
    assert "stop_reason: max_tokens" in page.set(tab="Engines").text
