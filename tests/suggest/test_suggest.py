import json
import random

import pytest

import inspector
from inspector import InspectorError
from inspector.analysis.suggest.choosing import cut_under
from inspector.analysis.suggest.outputs import trace_output
from inspector.api import suggest as api
from inspector.cli.main import main
from inspector.trace.unlabelled_examples import invented_example

QUESTIONS = [f"Q: One?\nA: 1\n\nQ: Number {n}?\nA:" for n in range(20)]


@pytest.fixture
def log(tmp_path):
    """Writes a log of completions, or with `message` of chats, at four characters a token."""

    def write(answers, prompts=QUESTIONS, reason="length", message=None):
        rows = []
        for answer, prompt in zip(answers, prompts, strict=False):
            request, choice, kind = {"prompt": prompt}, {"text": answer}, "text_completion"
            if message is not None:
                request, kind = {"messages": [{"role": "user", "content": prompt}]}, "chat.completion"
                choice = {"message": {"role": "assistant", "content": answer, **message}}
            response = {"object": kind, "model": "m", "choices": [choice | {"index": 0, "finish_reason": reason}]}
            response["usage"] = {"completion_tokens": len(answer) // 4 + 1}
            rows.append(json.dumps({"request": request | {"model": "m"}, "response": response}))
        (path := tmp_path / "log.jsonl").write_text("\n".join(rows))
        return path

    return write


def run_on(own):
    return [
        f"{own}\n\nQ: And what else is there to know about the number {n}, if anything at all?\nA: No"
        for n in range(20)
    ]


def test_a_label_is_preferred_and_the_guess_shows_its_damage(log):
    result = inspector.suggest(log=log(run_on(" It is\nthis one.")))
    best, guess = result.suggestions[0], result.guesses[0]
    assert (best.stop, best.damaged, best.answers, guess.stop, guess.damaged) == (("\nQ:",), 0, 10, ("\n",), 10)
    assert best.example.kept == " It is\nthis one.\n" and "stop=['\\nQ:']" in best.settings["openai"].code


def test_damage_in_the_held_out_half_is_told_and_changes_no_choice(log):
    plain = [f'{{"a": {n}}}\nSo much for that, and now for something completely different' for n in range(20)]
    before = inspector.suggest(log=log(plain), expect_json=True).suggestions[0]
    held_out = int(before.example.place.split()[1]) - 1
    plain[held_out] = plain[held_out].replace("{", "{\n")
    result = inspector.suggest(log=log(plain), expect_json=True)
    assert (result.suggestions[0].stop, result.suggestions[0].damaged, before.damaged) == (before.stop, 1, 0)
    assert "but damages 1 of 10" in result.summary


def test_an_answer_that_was_never_intact_is_neither_damaged_nor_a_saving(log):
    result = inspector.suggest(log=log(run_on(" 7")[:10] + run_on(" seven")[10:]), must_match=r"\A\s*\d+\s*\Z")
    best = result.suggestions[0]
    assert (result.never_intact, best.damaged) == (10, 0) and 0 < best.intact < best.answers
    assert best.tokens_saved <= best.intact * best.tokens / best.answers


def test_fenced_json_is_cut_at_the_closing_fence(log):
    answer = 'Here:\n\n```json\n{\n  "a": {"b": 1}\n}\n```\n\nThis object has one key, whose value is another object.'
    result = inspector.suggest(log=log([answer] * 20, reason="stop", message={}), expect_json=True)
    assert (result.suggestions[0].stop, result.suggestions[0].intact) == (("\n```\n",), 10)


def test_a_numbered_observation_is_matched_without_its_number(log):
    prompts = [f"Question: Why {n}?\nThought {n}:" for n in range(20)]
    answers = [f" Look.\nAction {n}: search[it]\nObservation {n}: It is so, and always was." for n in range(20)]
    best = inspector.suggest(log=log(answers, prompts)).suggestions[0]
    assert (best.stop, best.damaged) == (("\nObservation",), 0)


def test_a_healthy_chat_model_needs_no_stop_sequence(log):
    result = inspector.suggest(log=log(["Yes.\n\nNote: it depends."] * 20, reason="stop", message={}))
    assert (result.suggestions[0].stop, result.suggestions[0].tokens_saved) == ((), 0)
    assert result.summary.startswith("No stop sequence helps: every answer ends by itself.")


@pytest.mark.parametrize(
    "part",
    [
        {"reasoning_content": "First\n\nsecond"},
        {"tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{\n\n}"}}]},
    ],
)
def test_a_stop_inside_reasoning_or_a_tool_call_is_damage(log, part):
    answers = ["Yes.\n\nAnd there is a great deal more to be said about it."] * 20
    assert inspector.suggest(log=log(answers, reason="stop", message={}), must_match="Yes").suggestions[0].stop
    result = inspector.suggest(log=log(answers, reason="stop", message=part), must_match="Yes")
    assert (result.suggestions[0].stop, result.guesses[0].damaged) == ((), 10)


def test_a_sequence_that_transformers_would_match_into_the_prompt_is_dropped(log):
    answers = ["Answer: yes\nAnswer: and a great deal more, which goes on and on and on for a very long time"] * 20
    result = inspector.suggest(log=log(answers, [f"Is it {n}?\n" for n in range(20)]), must_match="yes")
    assert result.disputed == ("\nAnswer:",) and result.suggestions[0].stop == ("\n",)


def test_too_few_different_prompts(log):
    result = inspector.suggest(log=log(run_on(" 7"), QUESTIONS[:2] * 10))
    assert not result.suggestions and result.summary.startswith("Too few prompts")


def test_a_large_log_is_sampled_the_same_way_each_time(log, monkeypatch):
    monkeypatch.setattr(api, "MOST_CALLS", 8)
    result = inspector.suggest(log=(path := log(run_on(" 7"))))
    assert result == inspector.suggest(inspector.read_logs(path)) and "sample of 8 of the 20" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"must_match": "("}, "not a regular expression"),
        ({"must_match": "(a{9999}){9999}"}, "repeats multiply"),
        ({"must_match": "a", "expect_json": True}, "not both"),
        ({"model": "other"}, "It has calls to “m”"),
        ({"max_tokens": 5}, "leave out max_tokens"),
    ],
)
def test_bad_input(log, options, message):
    with pytest.raises(InspectorError, match=message):
        inspector.suggest(log=log(run_on(" 7")), **options)


def test_the_command(log, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["suggest", "--log", str(log(run_on(" It is\nthis one."))), "--json"])
    best = json.loads(capsys.readouterr().out)["suggestions"][0]
    assert (best["stop"], best["damaged"]) == (["\nQ:"], 0) and best["tokens_saved"] > 0 < best["max_tokens"]


@pytest.mark.parametrize(
    ("prompt", "answer", "end"),
    [
        ("hot -> cold\nbig -> small\nup ->", " down\n\nThe first two", 5),
        ("1 + 1 = 2\n2 + 2 = 4\n3 + 3 =", " 6\n4 + 4 = 8", 2),
        ("a = 1\nb = 2\nc =", " [\n  3,\n]", None),
        ("Some text.\nMore text.\nup ->", " down\nleft -> right", None),
        ("Text: a\nJSON: 1\nText: b\nJSON:", " 2\nJSON: 3", 2),
        ("Q: a\nThought: b\nQ: c\nThought:", " d\nThought: e", None),
    ],
)
def test_examples_without_a_new_label(prompt, answer, end):
    assert invented_example(answer, prompt) == end


def test_combining_single_cuts_equals_one_replay_of_them_all(tiny):
    draws = random.Random(0)
    for seed in range(8):
        trace = tiny.trace("ab", max_tokens=24, temperature=1.0, seed=seed, alternatives=1)
        output = trace_output(trace, "")
        pieces = [output.text[n : n + size] for n in range(len(output.text)) for size in (1, 2, 3)]
        pieces = [piece for piece in pieces if piece.isascii()] or ["x"]
        for _ in range(20):
            stops, limit = draws.choices(pieces, k=3), draws.randint(1, 24)
            ending = trace.replay(stop=stops, max_tokens=limit)
            assert cut_under(output, stops, limit) == (ending.tokens, len(ending.text))
