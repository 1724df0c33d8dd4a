"""Each finding, on a run that must raise it and on a near twin that must not."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import diagnose
from inspector.trace.capabilities import Capabilities
from inspector.trace.patterns import near_misses, repeating_tail
from inspector.trace.result import Status
from tests.helpers import BASE, EOS, FLAN, GPT2, INSTRUCT, OTHER, TURN_END, scripted


def found(trace):
    return {finding.code: finding for finding in diagnose(trace)}


def faults(trace):
    return [finding.code for finding in diagnose(trace) if finding.severity != "note"]


def under(trace, stop=None, stop_tokens=None, max_tokens=None):
    return trace.with_brakes(trace.brakes_with(stop, stop_tokens, max_tokens))


def test_an_encoder_decoder_run_is_healthy_although_its_prompt_ends_with_eos(load):
    assert diagnose(load(FLAN).trace("translate English to German: Good morning.")) == []


def test_near_misses_are_marked_and_not_raised(hello):
    assert (near_misses(hello), diagnose(hello)) == ([17], [])


def test_turn_end_not_a_stop_token(hello):
    wrong = under(hello, stop_tokens=["<|endoftext|>"], max_tokens=32)
    assert faults(wrong) == ["turn_end_not_stop", "special_token_leak"]
    finding = found(wrong)["turn_end_not_stop"]
    assert (finding.step, finding.severity) == (23, "error")
    assert diagnose(under(wrong, **finding.fix.settings)) == []


def test_a_cut_answer_says_how_many_more_tokens_it_needed(instruct):
    short = instruct.trace("Say hello.", max_tokens=10)
    assert found(short)["cut_off"].fix.run_on
    finding = found(instruct.run_on(short))["cut_off"]
    assert "needed 14 more tokens" in finding.evidence
    assert diagnose(instruct.extend(short, **finding.fix.settings)) == []


def test_a_loop_is_not_called_a_cut_answer(load):
    gpt2, prompt = load(GPT2), "The capital of India is"
    trace = gpt2.trace(prompt, max_tokens=48)
    assert faults(trace) == ["repetition_loop"]
    assert "every 8 tokens" in found(trace)["repetition_loop"].evidence
    assert "repetition_loop" not in found(gpt2.trace(prompt, max_tokens=48, **diagnose(trace)[0].fix.settings))


def test_repetition_that_ends_by_itself_is_no_loop():
    assert faults(scripted(["la"] * 30 + [EOS], max_tokens=25)) == ["cut_off"]


@given(st.integers(0, 9), st.integers(1, 12), st.integers(16, 20), st.integers(0, 5))
def test_a_loops_start_and_period_are_exact(start, period, repeats, partial):
    ids = [*range(100, 100 + start), *(n % period for n in range(period * repeats + partial))]
    assert repeating_tail(ids)[:2] == (start, period)
    assert repeating_tail([*ids, -1]) is None


def test_a_full_context(load):
    assert faults(load(GPT2).trace(" one two three four" * 255)) == ["context_full"]


@pytest.mark.parametrize(
    ("pieces", "prompt", "brakes", "expected"),
    [
        (["<think>", "so", "then"], "Q", {"max_tokens": 3}, ["budget_spent_reasoning"]),
        (["so", "then"], "Q<think>\n", {"max_tokens": 2}, ["budget_spent_reasoning"]),
        (["so", "</think>", "A"], "Q<think>\n", {"max_tokens": 3}, ["cut_off"]),
        (["so", "then"], "What is <think> for?", {"max_tokens": 2}, ["cut_off"]),
        (["<think>", "so", "END"], "Q", {"stop": ["END"]}, ["stop_inside_reasoning"]),
        (["<think>", "so", EOS], "Q", {}, ["stop_inside_reasoning"]),
        (["<think>", "so", "</think>", "A", "END"], "Q", {"stop": ["END"]}, []),
        ([EOS], "Q", {}, ["empty_answer"]),
        (["a", "<|im", "_end", "|>", EOS], "Q", {}, ["stop_spelled_as_text"]),
        (["a", "<|end_of", "_sentence|>", EOS], "Q", {}, ["stop_spelled_as_text"]),
        (["<s>", "old", "</", "s>", EOS], "Q", {}, []),
        (["a", OTHER, "b"], "Q", {"max_tokens": 3}, ["special_token_leak", "cut_off"]),
        (["a", OTHER, "b", EOS], "Q", {}, []),
        (["a", TURN_END], "Q", {"stop": [TURN_END]}, ["stop_spells_special"]),
        (["pi is 3", ".", "14", EOS], "Q", {"stop": [". "]}, []),
        (["my", " friend", EOS], "Q", {"stop": ["END"]}, []),
        (["a", "\n", "b", EOS], "Q", {"stop": [r"\n"]}, ["stop_nearly_matched"]),
        (["a", "\r\n", "\r\n", "b", EOS], "Q", {"stop": ["\n\n"]}, ["stop_nearly_matched"]),
        (["a", " Q", " :", EOS], "Q", {"stop": ["Q:"]}, ["stop_nearly_matched"]),
        (["a", EOS], "Q", {"stop": [" "]}, []),
    ],
)
def test_scripted_runs(pieces, prompt, brakes, expected):
    assert faults(scripted(pieces, prompt, **brakes)) == expected


def test_notes_on_where_a_stop_sequence_falls(hello):
    assert list(found(under(hello, stop=["quest"]))) == ["stop_inside_token"]
    assert list(found(under(hello, stop=["questions"]))) == []
    assert "stop_cut_in_half" in found(under(hello, stop=["here to stay"], max_tokens=6))
    assert "stop_cut_in_half" not in found(under(hello, stop=["here to stay"], max_tokens=7))


@pytest.mark.parametrize(("stop", "code"), [("Hello", "stop_emptied_answer"), ("what's", "stop_nearly_matched")])
def test_a_stop_sequence_fault_is_cured_by_its_fix(hello, stop, code):
    trace = under(hello, stop=[stop])
    assert faults(trace) == [code]
    assert faults(under(trace, **found(trace)[code].fix.settings)) == []


@pytest.mark.parametrize(
    ("settings", "culprit"),
    [
        ({"min_tokens": 30, "max_tokens": 30}, "min_tokens"),
        ({"repetition_penalty": 1.5, "max_tokens": 60}, "repetition_penalty"),
        ({"temperature": 1, "top_k": 1}, "top_k"),
        ({"temperature": 1, "top_p": 0.1}, "top_p"),
        ({"temperature": 1, "min_p": 0.99}, "min_p"),
    ],
)
def test_the_setting_that_held_eos_back_is_named(instruct, settings, culprit):
    finding = found(instruct.trace("Say hello.", seed=0, **settings))["eos_held_back"]
    assert (list(finding.fix.settings), culprit in finding.title) == ([culprit], True)
    assert finding.severity == ("note" if "temperature" in settings else "warning")


def test_a_high_temperature_is_named(instruct):
    messages = [{"role": "user", "content": "What is 2 + 2?"}, {"role": "assistant", "content": "2 + 2 is 4."}]
    trace = instruct.trace(messages, temperature=5, seed=0, max_tokens=1)
    assert "temperature 5 held it back" in found(trace)["eos_held_back"].title


def test_a_setting_that_changed_nothing_is_not_blamed(instruct):
    assert diagnose(instruct.trace("Say hello.", min_tokens=20)) == []


def test_base_weights_under_a_chat_template(instruct):
    prompt = "Describe the sea in three short sentences."
    dressed = inspector.load(BASE, tokenizer=INSTRUCT)
    assert "turn_end_untrained" in found(dressed.trace(prompt, max_tokens=64))
    assert "turn_end_untrained" not in found(instruct.trace("Write a long story.", max_tokens=64))


@pytest.mark.parametrize(
    ("name", "prompt", "code"),
    [
        (GPT2, "The capital of India is ", "trailing_space"),
        (GPT2, "The capital of India is<|endoftext|>", "prompt_ends_with_eos"),
        (INSTRUCT, "Say hello.", "template_not_used"),
        (None, "<s>ab", "bos_twice"),
    ],
)
def test_a_prompt_fault_is_cured_by_its_fix(load, tiny, name, prompt, code):
    model, request = load(name) if name else tiny, {"prompt": prompt, "chat": False, "max_tokens": 1}
    finding = found(model.trace(**request))[code]
    assert faults(model.trace(**request | finding.fix.settings)) == ["cut_off"]


def test_another_models_markup_in_the_prompt(load, instruct):
    prompt = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert "foreign_stop_in_prompt" in found(load(GPT2).trace(prompt, max_tokens=1))
    assert faults(instruct.trace(prompt, chat=False, max_tokens=1)) == ["cut_off"]


def test_indentation_and_a_lone_document_marker_are_fine(load):
    for prompt in ("def f():\n    ", "<|endoftext|>"):
        assert faults(load(GPT2).trace(prompt, max_tokens=1)) == ["cut_off"]


def test_a_trace_without_steps_has_no_findings(hello):
    assert diagnose(replace(hello, steps=())) == []


def test_ignored_codes_are_left_out():
    trace = scripted(["a", OTHER, "b"], "Q", max_tokens=3)
    assert [finding.code for finding in diagnose(trace, ignore=["cut_off"])] == ["special_token_leak"]
    assert diagnose(trace, ignore="cut_off") == diagnose(trace, ignore=["cut_off"])


def test_a_failed_run_says_why():
    [finding] = diagnose(replace(scripted(["a", "b", "c"]), status=Status.FAILED, problem="The server answered 500."))
    assert (finding.code, finding.severity, finding.evidence) == ("run_failed", "error", "The server answered 500.")


@pytest.mark.parametrize("status", [Status.CANCELLED, Status.UNKNOWN])
def test_a_run_is_unfinished_only_if_it_has_no_ending(status):
    assert faults(replace(scripted(["a", "b"]), status=status)) == ["run_unfinished"]
    assert faults(replace(scripted([]), status=status)) == ["run_unfinished"]
    assert faults(replace(scripted(["a", EOS]), status=status)) == []


@pytest.mark.parametrize(
    ("trace", "code", "needs"),
    [
        (scripted(["a", "b"], max_tokens=2), "cut_off", {"continues", "model"}),
        (scripted(["a", "b", EOS], max_tokens=2), "cut_off", set()),
        (scripted([EOS]), "empty_answer", {"sampling", "model"}),
        (scripted(["la"] * 30, max_tokens=30), "repetition_loop", {"sampling", "model"}),
        (scripted(["a", EOS], "Q "), "trailing_space", {"model"}),
        (scripted(["END"], stop=["END"]), "stop_emptied_answer", {"model"}),
        (scripted(["END", "a", EOS], stop=["END"]), "stop_emptied_answer", set()),
    ],
)
def test_a_fix_is_offered_only_if_the_back_end_can_carry_it_out(trace, code, needs):
    def fix_with(capabilities):
        return found(replace(trace, model=replace(trace.model, capabilities=capabilities)))[code].fix

    lacks = {
        "continues": Capabilities(continues=False),
        "name": Capabilities(reloads=False),  # a wrapped model is still at hand
        "model": Capabilities(reloads=False, continues=False),
        "sampling": Capabilities(sampling=("temperature",)),
    }
    assert {name for name, capabilities in lacks.items() if fix_with(capabilities) is None} == needs
