from hypothesis import given
from hypothesis import strategies as st

from inspector import sweep
from tests.helpers import EOS, scripted


def test_each_sequence_alone_and_together():
    rows = sweep(scripted(["a", "b", "c", EOS], stop=["c", "b"], max_tokens=1))
    assert [(row.label, row.cut_up_to, row.outcome) for row in rows] == [
        ("no stop sequence", 3, "“<eos>” ends it after 4 tokens"),
        ("“c”", 2, "“c” ends it after 3 tokens"),
        ("“b”", 1, "“b” ends it after 2 tokens"),
        ("all together", 1, "“b” ends it after 2 tokens"),
    ]


@given(
    st.lists(st.sampled_from(["a", "b", "ab", EOS]), max_size=8),
    st.lists(st.text("ab", min_size=1, max_size=3), max_size=3),
    st.sampled_from([None, 8]),
)
def test_a_row_holds_for_every_limit(pieces, stop, context_size):
    trace = scripted(pieces, stop=stop, context_size=context_size)
    for row in sweep(trace):
        for limit in range(1, 12):
            ending = trace.replay(stop=row.stop, max_tokens=limit)
            assert (
                (ending.reason, ending.tokens) == ("max_tokens", limit)
                if limit <= row.cut_up_to
                else ending == row.ending
            )
