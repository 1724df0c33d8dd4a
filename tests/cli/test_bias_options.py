import json

import inspector


def test_a_bias_is_replayed_saved_and_taken_back(run, hello, tmp_path):
    plain, pushed = tmp_path / "plain.json", tmp_path / "pushed.json"
    hello.save(plain)
    shown = run("replay", plain, "--eos-bias", 0.45, "--sweep", "--engines", "--save", pushed).out
    assert "With eos_bias +0.45, the stop token <|im_end|> ended the output after 18 tokens." in shown
    assert "+0.45 ends it at step 17" in shown
    assert json.loads(run("replay", pushed, "--eos-bias", 0, "--json").out)["ending"]["tokens"] == 24


def test_a_trace_that_cannot_tell_its_first_step_is_shown_and_exported(run, tiny_folder, tmp_path):
    saved = tmp_path / "trace.json"
    penalties = ("--frequency-penalty", -0.5, "--length-penalty-start", 2, "--length-penalty-factor", 1.1)
    run("trace", tiny_folder, "ab", "--temperature", 1, "--max-tokens", 4, *penalties, "--save", saved)
    assert "This trace cannot tell" in run("replay", saved, "--eos-bias", -2, "--sweep", "--engines").out
    trace = inspector.open_trace(saved)
    for name in ("out.html", "out.csv", "out.md", "out.json"):
        trace.with_brakes(trace.brakes_with(None, None, None, -2)).save(tmp_path / name)
    assert inspector.open_trace(tmp_path / "out.json").replay(eos_bias=0) == trace.ending
    report = (tmp_path / "out.md").read_text()
    assert all(flag in report for flag in ("--eos-bias", "--frequency-penalty", "--length-penalty-factor"))
    assert json.loads(run("extend", saved, "--eos-bias", 90, "--json").out)["ending"]["tokens"] == 1


def test_why_names_the_parts_of_the_prompt(run, tiny_folder):
    command = ("trace", tiny_folder, "ab cd. Fe dc.", "--max-tokens", 3, "--why")
    assert "Why here?" in run(*command).out
    assert json.loads(run(*command, "--json").out)["why"]["parts"]
