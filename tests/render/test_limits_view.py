from inspector.analysis.length_curve import Limit
from inspector.render.limits_view import limits_html

KNOWN, FEW, CUT = Limit(0.9, 30, 25, 40), Limit(0.99, needs="more samples"), Limit(0.9, needs="longer samples")


def test_a_column_stays_while_one_row_knows_it():
    html = limits_html([""], [["a"], ["b"]], [[KNOWN, FEW], [CUT, FEW]])
    assert "<th>Limit for 90%</th>" in html
    assert "<td>30 (25–40)</td>" in html
    assert "<td>unknown: too many samples were cut</td>" in html
    assert "Limit for 99%" not in html
    assert "for 99% (needs 299 samples)." in html


def test_a_table_of_unknowns_becomes_one_sentence():
    html = limits_html([], [[]], [[CUT, FEW]])
    assert "<table" not in html
    assert "for 90% (too many samples were cut: let them run longer); for 99% (needs 299 samples)." in html


def test_known_limits_need_no_sentence():
    assert "not known" not in limits_html([], [[]], [[KNOWN]])
