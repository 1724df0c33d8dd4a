import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.analysis.length_curve import LengthCurve
from inspector.analysis.logs.tallies import MOST_GROUPS, OTHERS
from inspector.analysis.logs.timeline import Timeline
from inspector.calls.call import Outcome
from inspector.common.progress import Cancelled
from tests.logs.rows import cut, row, write_log

LOOP = "I am not sure what you mean. " * 12


@pytest.fixture
def read(tmp_path):
    return lambda rows, **options: inspector.read_logs(write_log(tmp_path / "calls.jsonl", rows), **options)


def test_outcomes_are_counted_by_model_and_field_and_bad_rows_by_line(read):
    rows = [row(team="a"), cut(model="n", team="a"), "{broken", row(team="b"), row("Hi", "odd_reason")]
    report = read(rows, by="team")
    assert (report.calls, report.counts) == (4, {"finished": 2, "max_tokens": 1, "unknown": 1})
    assert report.models["n"].counts == {"max_tokens": 1}
    assert {name: it.calls for name, it in report.groups["team"].items()} == {"a": 2, "b": 1, "(not given)": 1}
    assert [it.place.line for it in report.bad_rows] == [3]
    assert report.unknown_reasons == {"odd_reason": 1}
    assert report.summary.startswith("2 of 4 calls (50.0%) did not finish: 1 ended for an unknown reason and 1 cut")


def test_a_finding_has_its_count_cost_and_lines(read):
    report = read([row(), cut(limit=30), cut(limit=70), row("")], ignore="empty_answer")
    (finding,) = report.document()["findings"]
    assert (finding["code"], finding["count"], finding["wasted_tokens"]) == ("cut_off", 2, 100)
    assert [example["line"] for example in finding["examples"]] == [2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_the_limit_is_within_five_percent_under_mixed_caps(read, seed):
    chance = random.Random(seed)
    lengths = [round(chance.lognormvariate(5, 0.6)) for _ in range(12_000)]
    caps = [chance.choice([128, 256, 512, 1024, 4096]) for _ in lengths]
    rows = [row(tokens=n, limit=cap) if n <= cap else cut(limit=cap) for n, cap in zip(lengths, caps, strict=True)]
    report = read([*rows, *[cut(LOOP, limit=4096), cut("Yes.\nUser: " + LOOP, limit=4096)] * 300])
    assert report.runaways == 600
    for limit in report.limits:
        assert limit.tokens == pytest.approx(sorted(lengths)[int(limit.share * len(lengths))], rel=0.05)


def test_no_limit_is_named_past_what_the_log_shows(read):
    report = read([row()] * 50 + [cut()] * 50)
    assert [limit.needs for limit in report.limits] == ["longer samples"] * 3
    assert "max_tokens of" not in report.summary
    assert "unknown" in report.with_limit(101)
    assert report.with_limit(10).endswith("It would have cut 50 calls that finished, and saved 5,000 tokens.")


@given(st.lists(st.integers(1, 30), min_size=1), st.integers(1, 40))
def test_with_nothing_cut_the_curve_is_the_plain_share(lengths, limit):
    share = LengthCurve(Counter(lengths), {}).share_cut(limit).value
    assert share == pytest.approx(sum(length > limit for length in lengths) / len(lengths))


def test_a_stop_sequence_shows_its_harm_as_well_as_its_saving(read):
    report = read([row("One.\nTwo.", tokens=9), cut("Paris.\nUser: And"), row("One.\n"), row()], stop="\n")
    assert (report.stop_effect.calls, report.stop_effect.healthy) == (3, 1)
    assert "1 of them had finished with no fault, and would lose text (line 1)." in report.with_stops


@given(st.lists(st.integers(1_700_000_000, 1_800_000_000), max_size=200))
def test_a_timeline_keeps_every_call_in_few_periods(times):
    timeline = Timeline()
    for time in times:
        timeline.add(time, Outcome.FINISHED)
    expected = Counter(time // timeline.seconds * timeline.seconds for time in times)
    assert {start: counts["finished"] for start, counts in timeline.periods.items()} == expected
    assert len(timeline.periods) <= 60


def test_a_field_with_a_value_for_each_row_does_not_grow_the_report(read):
    groups = read([row(id=str(n)) for n in range(500)], by="id").groups["id"]
    assert (len(groups), groups[OTHERS].calls) == (MOST_GROUPS + 1, 500 - MOST_GROUPS)


def test_a_cancelled_read_says_that_it_is_partial(read):
    def cancel(listed, call):
        if listed.line == 2:
            raise Cancelled

    report = read([row()] * 5, on_call=cancel)
    assert (report.status, report.calls) == ("cancelled", 2)
    assert report.summary.startswith("Only part of the log was read.")


def test_a_missing_second_file_keeps_the_first(tmp_path):
    report = inspector.read_logs([write_log(tmp_path / "a.jsonl", [row()]), tmp_path / "b.jsonl"])
    assert (report.status, report.calls) == ("failed", 1)
    assert "b.jsonl" in report.problem


def test_a_log_with_no_call_names_the_cause(read):
    with pytest.raises(InspectorError, match=r"No call could be read from 1 row.*--field"):
        read([{"foo": 1}])


def test_a_report_is_saved_and_exported(read, tmp_path):
    report = read([row(model="<b>m</b>", timestamp=1_800_000_000), cut(timestamp=1_800_000_900), "{"], stop="\n")
    report.save(tmp_path / "report.json")
    assert inspector.open_result(tmp_path / "report.json").document() == report.document()
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;m" in page
    assert str(tmp_path) not in page


def test_reading_on_several_cores_gives_the_same_report(tmp_path, monkeypatch):
    chance = random.Random(0)
    kinds = [row, cut, lambda **it: cut(LOOP, **it), lambda **it: row("Hi", "odd", **it), lambda **it: "{"]
    rows = [chance.choice(kinds)(model=chance.choice("abc"), timestamp=1.8e9 + 97 * n, id=n % 7) for n in range(900)]
    log = write_log(tmp_path / "calls.jsonl", rows)
    alone = inspector.read_logs(log, by="id", stop="quiet").document()
    monkeypatch.setattr("inspector.api.logs.stripe_count", lambda file: 3)
    assert inspector.read_logs(log, by="id", stop="quiet").document() == alone


def test_a_group_that_one_process_could_not_name_has_no_partial_count(tmp_path, monkeypatch):
    rows = [row(id="often" if n % 2 or n > 900 else n) for n in range(1000)]
    monkeypatch.setattr("inspector.api.logs.stripe_count", lambda file: 2)
    groups = inspector.read_logs(write_log(tmp_path / "calls.jsonl", rows), by="id").groups["id"]
    assert "often" not in groups
    assert sum(group.calls for group in groups.values()) == 1000
