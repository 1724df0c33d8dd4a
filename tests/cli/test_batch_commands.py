import json

from tests.helpers import FLAN


def test_compare_over_a_file(run, tiny_folder, tmp_path):
    (tmp_path / "prompts.txt").write_text(
        "translate English to German: The house is small.\ntranslate English to German: I am hungry."
    )
    options = ["--prompts", tmp_path / "prompts.txt", "--max-tokens", 12]
    models = json.loads(run("compare", FLAN, tiny_folder, *options, "--json", "--save", tmp_path / "rows.csv").out)[
        "models"
    ]
    assert [model["endings"]["stop_token"]["value"] for model in models] == [1, 0]
    assert len((tmp_path / "rows.csv").read_bytes().split(b"\r\n")) == 6


def test_a_failed_model_is_reported_after_the_others(run, tiny_folder):
    result = run("compare", "./no/such/model", tiny_folder, "--max-tokens", 3)
    assert (result.status, "no folder" in result.err, "Mean length" in result.out) == (2, True, True)


def test_compare_scores_an_answer(run):
    assert "would stop at the true end" in run("compare", FLAN, "--prompt", "Is ice cold?", "--answer", "yes").out


def test_forecast(run, tiny_folder):
    options = ["forecast", tiny_folder, "ab", "--samples", 30, "--max-tokens", 5, "--seed", 0]
    document = json.loads(run(*options, "--json").out)
    assert (len(document["endings"]), document["limits"][0]["needs"]) == (30, "longer samples")
    assert "too many samples were cut" in run(*options).out
