"""Findings that depend on the parts of a turn, and the trial of their fixes."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import inspector
from inspector import InspectorError, diagnose
from inspector.api.try_fix import try_fix
from inspector.cli.analysis_report import print_findings
from inspector.findings.finding import Fix
from inspector.findings.trace.fix_replay import moves_brakes_only, under_fix
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.capabilities import Capabilities
from inspector.trace.model_info import ModelInfo
from inspector.trace.settings import Brakes
from inspector.trace.steps import Step, StopScore
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace
from inspector.ui.finding_cards import fix_label
from tests.fake_server import usage
from tests.findings.test_trace_rules import faults, found
from tests.helpers import BASE, EOS, GPT2, OTHER, TURN_END, scripted, sentencepiece_tokenizer


def chat(prompt, output, ends, also_stops=(), **brakes):
    """A reply to "Hi". Pieces are separated by "·", and those in angle brackets are special tokens."""
    ids = {}

    def fields(piece):
        return {"token_id": ids.setdefault(piece, len(ids)), "bytes": piece.encode(), "special": piece[0] == "<"}

    candidates = tuple(Token(**fields(piece)) for piece in (*ends, *also_stops))
    every, unlikely = tuple(ids.values()), {token_id: StopScore(99, -9.0) for token_id in ids.values()}
    sources = {"default": every, "generation_config": every, "template": every[: len(ends)]}
    steps = [Step(**fields(piece), stops=unlikely) for piece in output.split("·")]
    return Trace(
        model=ModelInfo(name="chat", vocab_size=999, has_template=True, stop_sources=sources),
        prompt=Prompt(
            tokens=tuple(Token(**fields(piece)) for piece in prompt.split("·")),
            messages=({"role": "user", "content": "Hi"},),
        ),
        steps=tuple(replace(it, stops=it.stops | {it.token_id: StopScore(1, 0.0)}) for it in steps),
        candidates=candidates,
        brakes=Brakes(**brakes),
    )


HARMONY = "<|start|>·user·<|message|>·Hi·<|end|>·<|start|>·assistant"
THOUGHT = "<|channel|>·analysis·<|message|>·Easy·<|end|>·<|start|>·assistant·<|channel|>·final·<|message|>·9·<|return|>"
WIDE = "<｜User｜>·Hi·<｜Assistant｜>"


def test_a_stop_token_that_only_closes_the_reasoning_is_removed():
    assert diagnose(chat(HARMONY, THOUGHT, ["<|return|>"])) == []
    trace = chat(HARMONY, THOUGHT, ["<|return|>"], ["<|end|>"])
    [finding] = diagnose(trace)
    assert (finding.code, finding.fix.outcome) == ("stop_inside_reasoning", "ends after 12 tokens, at 9")
    assert diagnose(under_fix(trace, finding.fix)) == []


@pytest.mark.parametrize("output", [" to·=user·<|message|>", " to·=user·<|message|>·Hey·<|return|>", THOUGHT])
def test_a_stop_sequence_in_the_replys_header_is_removed_and_not_made_a_stop_token(output):
    [finding] = diagnose(chat(HARMONY, output, ["<|return|>"], stop=("<|message|>",)))
    assert finding.fix.settings == {"stop": []}


def test_a_roles_marker_may_be_both_the_cue_and_a_stop_token():
    prompt = "<|user|>·Hi·<|end|>·"
    assert faults(chat(prompt + "<|assistant|>·\n", "Hey·<|end|>", ["<|end|>"], ["<|assistant|>"])) == []
    assert faults(chat(prompt + "\n", "Hey·<|end|>", ["<|end|>"], ["<|assistant|>"])) == ["prompt_ends_with_eos"]


def test_a_tool_call_has_an_end_of_its_own():
    def call(arguments):
        return chat("Hi·<|eot_id|>·go", f"<|python_tag|>·{arguments}·<|eom_id|>", ["<|eot_id|>"], ["<|eom_id|>"])

    assert faults(call('{"name": "f", "parameters": {"a": 1}}')) == []
    assert faults(call('{"name": "f", "parameters": {"a": ')) == ["structure_cut"]


def test_the_templates_own_user_header_is_an_invented_turn():
    trace = chat(WIDE, "Hey·<｜User｜>·more·<eos>", ["<eos>"])
    assert found(trace)["invented_turn"].fix.outcome == "ends after 2 tokens, at Hey"
    assert faults(under_fix(trace, found(trace)["invented_turn"].fix)) == []


def test_a_stop_sequence_that_looks_like_a_special_token():
    finding = found(chat(WIDE, "Hey·<｜User｜>·more·<eos>", ["<eos>"], stop=("<|User|>",)))["stop_nearly_matched"]
    assert ("<｜User｜>" in finding.title, finding.fix.outcome) == (True, "ends after 2 tokens, at Hey")


def test_a_stop_token_that_looks_like_a_real_one():
    tokenizer = sentencepiece_tokenizer()
    tokenizer.add_tokens(["<｜User｜>"], special_tokens=True)
    vocabulary = Vocabulary(tokenizer, "wide")
    for typed, advice in (("<|User|>", "Did you mean “<｜User｜>”"), ("<|Bot|>", "Use it as a stop sequence")):
        with pytest.raises(InspectorError, match=advice):
            vocabulary.find_token(typed, vocabulary.size)


CALL = ["<tool_call>", '{"name": "f", "arguments": {"a": ', "1", "}", "}", "</tool_call>", EOS]
PONDERING = ["<think>", *"abcdefghijklmnopqrst", "</think>", "So", " it"]


@pytest.mark.parametrize(
    ("pieces", "brakes", "expected"),
    [
        (['{"a": {"b": 1', "}", "}", EOS], {"stop": ["}"]}, ["structure_cut"]),
        (['{"a": {"b": 1', "}", "}", "\n", EOS], {"stop": ["\n"]}, []),
        (['{"a": ', "1"], {"max_tokens": 2}, ["cut_off", "structure_cut"]),
        (["```py\n", "a", "\n\n", "b", "\n```", EOS], {"stop": ["\n\n"]}, ["structure_cut"]),
        (["```py\n", "a", "\n```", EOS], {"stop": ["\n```"]}, []),
        (["<think>", '{"a": ', "</think>", "No.", EOS], {}, []),
        (CALL, {}, []),
        (CALL, {"stop": ["</tool_call>"]}, []),
        (CALL, {"stop": ["}"]}, ["structure_cut"]),
        (CALL, {"max_tokens": 3}, ["cut_off", "structure_cut"]),
        (PONDERING, {"max_tokens": 24}, ["budget_spent_reasoning"]),
        (["Action: a", "\n", "Observation", ":", " b"], {"max_tokens": 5}, ["invented_turn"]),
        (["Action: a", "\n", "Observation", ":", " b"], {"stop": ["\nObservation:"]}, []),
        (["<think>", "a\nUser: b", "</think>", "c", EOS], {}, []),
        ([it for n in range(9) for it in (f"{n}.", " I am", " sorry.\n")], {"max_tokens": 27}, ["repetition_loop"]),
    ],
)
def test_scripted_turns(pieces, brakes, expected):
    assert faults(scripted(pieces, "Q", **brakes)) == expected


def calling(*arguments):
    return [{"tool_calls": [{"index": 0, "function": {"name": "save", "arguments": it}}]} for it in arguments]


@pytest.mark.parametrize(
    ("deltas", "finish", "tokens", "hidden", "expected"),
    [
        (calling('{"a":', '"b', '"}'), "tool_calls", 9, 0, []),
        (
            calling('{"a":', '"b', *"cdefghijklmnop"),
            "tool_calls",
            16,
            0,
            ["cut_off", "structure_cut", "reason_contradicted"],
        ),
        ([{"content": "So"}, {"content": " it"}], "length", 16, 14, ["budget_spent_reasoning"]),
        ([{"content": it} for it in "abcdefghijklmn"], "length", 16, 2, ["cut_off"]),
        ([{"content": "So"}], "stop", 15, 13, []),
    ],
)
def test_a_servers_turn(fake, deltas, finish, tokens, hidden, expected):
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    counts = usage(tokens)
    counts["usage"]["completion_tokens_details"] = {"reasoning_tokens": hidden}
    ending = {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    fake.routes["/v1/chat/completions"] = [*events, ending, counts]
    assert faults(inspector.load("m", server=fake.url).trace("Hi", max_tokens=16, alternatives=0)) == expected


def test_greedy_decoding_is_blamed_only_if_the_checkpoint_recommends_sampling():
    def loop(generation_settings, **sampling):
        trace = scripted(["la"] * 30, max_tokens=30, sampling=sampling)
        return diagnose(replace(trace, model=replace(trace.model, generation_settings=generation_settings)))[0]

    samples = {"do_sample": True, "temperature": 0.6}
    assert ("Greedy" in loop(samples).evidence, loop(samples).fix.settings) == (True, {"temperature": 0.6, "top_k": 50})
    assert "Greedy" not in loop({}).evidence + loop(samples, temperature=0.6).evidence


@pytest.mark.parametrize(
    ("trace", "code"),
    [
        (scripted([TURN_END, "a", EOS], sources={"template": (2,)}), "turn_end_not_stop"),
        (scripted(["Yes", " sir", EOS], stop=["yes"]), "stop_nearly_matched"),
        (scripted(['{"a": "', "End", '"}', EOS], stop=["END"]), "stop_nearly_matched"),
        (scripted(["The token ", "<|im", "_end|>", " ends a turn.", EOS]), "stop_spelled_as_text"),
        (scripted(["la"] * 30, max_tokens=30, sampling={"repetition_penalty": 1.3}), "repetition_loop"),
        (scripted([" ", " ", EOS], sampling={"min_tokens": 2}), "empty_answer"),
        (scripted([f"{n} " for n in range(600)], max_tokens=9), "cut_off"),
    ],
)
def test_a_fix_that_would_harm_or_has_already_failed_is_not_offered(trace, code):
    assert found(trace)[code].fix is None


def test_a_server_is_not_asked_to_go_past_its_own_stop_token():
    trace = chat(HARMONY, THOUGHT.partition("·<|start|>")[0], ["<|return|>"], ["<|end|>"])
    served = replace(trace, model=replace(trace.model, capabilities=Capabilities(continues=False)))
    assert (diagnose(trace)[0].fix.outcome, diagnose(served)[0].fix) == (None, None)


PIECES = ["Paris", " is", ".", " ", "\n", "END", "end", '{"a": ', "1", "}", "```\n", "\nUser:", "\nQ:", "Action: a"]
PIECES += ["\nObservation:", "<|im", "_end|>", "<think>", "</think>", "<tool_call>", "</tool_call>", TURN_END, OTHER]


@settings(derandomize=True, max_examples=600, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=12),
    st.sampled_from(["", "Q: Why?\nA:", "Why<think>"]),
    st.lists(st.sampled_from(["END", "}", "\n", r"\n", "paris", "user:", TURN_END, OTHER]), max_size=2),
    st.sampled_from([None, (0, 1), (0, 2), (1,)]),
    st.integers(1, 14),
)
def test_no_offered_fix_empties_an_answer_or_raises_an_error(pieces, prompt, stop, stop_tokens, limit):
    brakes = {"stop": stop, "stop_tokens": stop_tokens, "max_tokens": limit}
    trace = scripted([*pieces, EOS], prompt, sources={"template": (2,)}, **brakes)

    def errors(run):
        return {finding.code for finding in diagnose(run) if finding.severity == "error"}

    for fix in (finding.fix for finding in diagnose(trace) if finding.fix and moves_brakes_only(finding.fix)):
        fixed = under_fix(trace, fix)
        assert errors(fixed) <= errors(trace)
        if fixed.ending.reason == "unrecorded":
            assert fix.outcome is None
        else:
            assert fixed.turn.answer.strip() or fixed.turn.tool_calls
            assert f"after {fixed.ending.length}" in fix.outcome


def test_the_terminal_shows_the_outcome(capsys):
    print_findings(diagnose(scripted(["It is", " Paris", ".", EOS], max_tokens=2)))
    assert "Set max_tokens to 4: ends after 4 tokens, at It is Paris." in capsys.readouterr().out


@pytest.mark.parametrize("text", ["![x](http://localhost/x.png)", "`` **b** `", "<b>:red[x]</b> $x$ \\"])
def test_model_text_in_a_label_stays_text(text):
    [line] = MarkdownIt().parseInline(fix_label(Fix(f"Add “{text}”", outcome=f"at {text}")))
    parts = [("text", "Add "), ("code_inline", f"“{text}”"), ("text", ": "), ("code_inline", f"at {text}")]
    assert [(part.type, part.content) for part in line.children] == parts


def test_a_base_model_given_a_question(load, instruct):
    base, question = load(BASE), "What is the capital of France?"
    trace = base.trace(question, max_tokens=24)
    trial = try_fix(base, trace, found(trace)["base_model_prompt"])
    assert (trial.cured, "Paris" in trial.trace.ending.text, faults(trial.trace)) == (True, True, [])
    assert "base_model_prompt" in found(base.trace("User: Hi\nAssistant:", max_tokens=24))
    assert "base_model_prompt" not in found(base.trace("Once upon a time", max_tokens=24))
    assert "base_model_prompt" not in found(instruct.trace("Why is the sky blue?", max_tokens=24))


def test_a_fix_that_fails_is_not_offered_again(load):
    gpt2 = load(GPT2)
    trace = gpt2.trace("Once upon a time", max_tokens=4)
    finding = replace(found(trace)["cut_off"], fix=Fix("Continue", run_on=4))
    trial = try_fix(gpt2, trace, finding)
    assert (trial.cured, [(it.code, it.fix) for it in trial.findings]) == (False, [("cut_off", None)])
    with pytest.raises(InspectorError, match="no fix to try"):
        try_fix(gpt2, trace, trial.findings[0])
