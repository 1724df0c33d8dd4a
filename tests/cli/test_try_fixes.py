import json

from tests.helpers import INSTRUCT


def test_a_fix_that_needs_the_model_is_run_only_on_request(run):
    command = ["trace", INSTRUCT, "Say hello.", "--max-tokens", 5]
    assert "Fix, not tried. Continue" in run(*command).out
    tried = run(*command, "--try-fixes").out
    assert "✓ With more room it ends by itself, after 24 tokens." in tried
    assert "not tried" not in tried
    assert [it["cured"] for it in json.loads(run(*command, "--try-fixes", "--json").out)["fix_trials"]] == [True]
