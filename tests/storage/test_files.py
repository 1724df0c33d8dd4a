import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.storage.files import decode_text, write_whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "Où est le café ? Ça coûte 5 € – “très” cher.\r\n", "prompt\nGrüße, señor"])
def test_common_encodings_read_alike(text, encoding):
    assert decode_text(text.encode(encoding), "x") == text


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")))
def test_utf_8_is_never_misread(text):
    assert decode_text(text.encode(), "x") == text


@pytest.mark.parametrize(
    ("text", "encoding"), [("これは日本語の文章です。", "shift_jis"), ("Привет, как дела?", "cp1251")]
)
def test_other_locales(text, encoding):
    assert decode_text(text.encode(encoding), "x") == text


def test_what_is_not_text_is_refused():
    with pytest.raises(InspectorError, match="UTF-8"):
        decode_text(b"PK\x03\x04\x00\x00\x81\x8d\x00", "x")


def test_a_private_file_stays_private_when_written_again(tmp_path):
    (tmp_path / "run.json").touch(mode=0o600)
    write_whole(tmp_path / "run.json", b"new")
    assert ((tmp_path / "run.json").stat().st_mode & 0o777, (tmp_path / "run.json").read_bytes()) == (0o600, b"new")
