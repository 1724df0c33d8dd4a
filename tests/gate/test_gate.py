from dataclasses import replace

import pytest

import inspector
from inspector import InspectorError, Status
from inspector.analysis.gate.gate_result import Gate
from inspector.analysis.gate.prompt_pairs import PromptPair
from inspector.common.progress import Cancelled
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.trace.batch import Batch, BatchRequest
from tests.helpers import EOS, OTHER, scripted


def words(count):
    return [f" {chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(count)]


def answer(*pieces, **brakes):
    return scripted(pieces, "Hi", **{"max_tokens": 64} | brakes)


GOOD = answer(*words(20), ".", EOS)
LOOP = answer(*[" no", " way"] * 32)
ERROR = Finding.of(rules.TURN_END_NOT_STOP, "The turn end is no stop token.", "", "")


def gate_of(old, new, **fields):
    def batch(label, traces):
        request = BatchRequest(label=label, settings=traces[0].request, prompts=("Hi",) * len(traces))
        return Batch(request=request, traces=dict(enumerate(traces)))

    return replace(Gate.of([batch("old", old), batch("new", new)]), **fields)


@pytest.mark.parametrize(
    ("candidate", "change", "faults"),
    [
        (GOOD, "alike", ()),
        (answer(*words(512)), "worse", ("runaway",)),
        (answer(" Yes", ".", "\n", "User", ":", " Thanks", EOS), "worse", ("runaway",)),
        (LOOP, "worse", ("loop",)),
        (answer(" ", EOS), "worse", ("empty",)),
        (answer(*words(2), EOS), "worse", ("early stop",)),
        (answer(" Here", " it", " is", ":", EOS), "worse", ("early stop",)),
        (answer(" Yes", ".", "<|", "im_end", "|>", EOS), "worse", ("leaked marker",)),
        (scripted([" Yes", ".", OTHER, EOS], OTHER), "worse", ("leaked marker",)),
        (answer(" Yes", ".", OTHER, EOS), "shorter", ()),
        (answer(*words(300), ".", EOS), "longer", ()),
        (answer(" Paris", EOS), "shorter", ()),
        (answer(*words(64)), "undecided", ()),
    ],
)
def test_each_fault_is_told_from_a_change_of_length(candidate, change, faults):
    pair = PromptPair.of(0, GOOD, candidate)
    assert (pair.change, pair.candidate.faults, pair.baseline.faults) == (change, faults, ())
    assert PromptPair.of(0, candidate, GOOD).baseline.faults == faults


def test_a_side_is_not_judged_past_where_the_other_was_followed():
    late_loop = answer(*words(100), *[" no", " way"] * 20)
    assert PromptPair.of(0, answer(*words(64)), late_loop).candidate.faults == ()
    assert PromptPair.of(0, GOOD, late_loop).candidate.faults == ("loop",)


def test_two_answers_part_where_their_text_does():
    assert PromptPair.of(0, GOOD, answer(*words(512))).parted_at == 20
    assert PromptPair.of(0, answer(" a", "b", " c", EOS), answer(" ab", " d", EOS)).parted_at == 1


def test_verdicts():
    assert gate_of([GOOD] * 16, [GOOD] * 16).verdict == "pass"
    assert gate_of([GOOD] * 16, [answer(*words(300), ".", EOS)] * 16).verdict == "pass"
    assert gate_of([GOOD] * 16, [LOOP] * 4 + [GOOD] * 12).verdict == "regressed"
    unsure = gate_of([GOOD] * 16, [LOOP] + [GOOD] * 15)
    assert unsure.verdict == "inconclusive"
    assert f"about {unsure.prompts_needed} prompts would settle it" in unsure.summary


def test_models_that_never_stop_do_not_pass_for_being_alike():
    gate = gate_of([answer(*words(512))] * 16, [answer(*words(512))] * 16)
    assert (gate.verdict, gate.prompts_needed) == ("inconclusive", None)


def test_only_a_new_error_from_check_is_a_regression():
    def verdict(old, new):
        return gate_of([GOOD] * 16, [GOOD] * 16, baseline_errors=old, candidate_errors=new).verdict

    assert [verdict(old, (ERROR,)) for old in ((), (ERROR,), None)] == ["regressed", "pass", "inconclusive"]


def test_a_saved_baseline_gives_the_prompts_and_settings_and_is_not_run(tiny, tmp_path, forward_passes):
    live = inspector.gate(tiny, tiny, ["ab", "cd"], max_tokens=4, temperature=0.9)
    both = len(forward_passes)
    assert [pair.change for pair in live.pairs] == ["alike", "alike"]
    live.save(saved := tmp_path / "gate.json")
    forward_passes.clear()
    assert inspector.gate(tiny, saved).document() == live.document()
    assert len(forward_passes) <= both / 2 + 1
    with pytest.raises(InspectorError, match="other max_tokens and prompts"):
        inspector.gate(tiny, saved, ["ef"], max_tokens=5, temperature=0.9)


def test_a_saved_result_that_cannot_be_paired_is_refused(tiny):
    for result, cause in (
        (tiny.trace("ab", max_tokens=1), "holds no answers"),
        (inspector.compare([tiny, "./none"], ["ab"], max_tokens=1), "by its label"),
        (inspector.compare([tiny], ["ab"], max_tokens=1, temperature=1), "without a seed"),
    ):
        with pytest.raises(InspectorError, match=cause):
            inspector.gate(tiny, result)


def test_a_gate_cancelled_past_the_limit_is_partial(tiny):
    def cancel(activity, share):
        if "(candidate), past the limit" in activity:
            raise Cancelled

    gate = inspector.gate(tiny, tiny, ["ab"], max_tokens=2, progress=cancel)
    assert (gate.status, gate.verdict) == (Status.CANCELLED, "inconclusive")
    assert "Partial result" in gate.summary
