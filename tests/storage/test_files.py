import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.storage.files import choose_encoding, decode_text, encoding_note, write_whole


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["é", "Où est le café ? Ça coûte 5 € – “très” cher.\r\n", "prompt\nGrüße, señor"])
def test_common_encodings_read_alike(text, encoding):
    assert decode_text(text.encode(encoding), "x") == text


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")))
def test_utf_8_is_never_misread(text):
    assert decode_text(text.encode(), "x") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("これは日本語の文章です。", "shift_jis"),
        ("Привет, как дела?", "cp1251"),
        ("한국의 수도는 어디입니까?", "cp949"),
        ("中国的首都是哪里？", "gbk"),
        ("請問台灣最高的山是哪一座？", "big5"),
        ("Jaka jest najdłuższa rzeka na świecie?", "cp1250"),
        ("Které město je největší v České republice?", "cp1250"),
        ("Melyik a legnagyobb tó a Földön, és miből áll?", "cp1250"),
        ("Ποια είναι η πρωτεύουσα της Ελλάδας;", "cp1253"),
        ("Türkiye'nin başkenti neresidir? Açıklayın.", "cp1254"),
        ("It’s a “test”", "cp1252"),
        ("Não sei, ¿qué año?", "cp1252"),
        pytest.param("An English line.\n" * 20_000 + "It’s the café.", "cp1252", id="late accent"),
    ],
)
def test_other_locales_are_read_and_named(text, encoding):
    assert decode_text(text.encode(encoding), "x") == text
    assert encoding_note(choose_encoding(text.encode(encoding))).startswith("Decoded as")
    assert encoding_note(choose_encoding(text.encode())) == ""


def test_a_named_encoding_settles_what_is_too_short_to_detect():
    assert decode_text("Perché è così?".encode("cp1252"), "x", " Windows-1252 ") == "Perché è così?"
    assert decode_text(b"C:\\", "x", "shift-jis") == "C:\\"
    assert decode_text("é".encode("utf-8-sig"), "x", "UTF8") == "é"


def test_a_stray_byte_is_found_when_utf_8_is_named():
    with pytest.raises(InspectorError, match="x, line 2: byte 0x92 is not utf-8"):
        decode_text("Où ?\n".encode() + b"It\x92s", "x", "utf-8")


@pytest.mark.parametrize("name", ["klingon", "hex", "punycode", "a\0", "\udc80"])
def test_what_is_no_encoding_is_refused(name):
    with pytest.raises(InspectorError, match="no encoding called"):
        decode_text(b"a", "x", name)


def test_what_is_not_text_is_refused():
    with pytest.raises(InspectorError, match="UTF-8"):
        decode_text(b"PK\x03\x04\x00\x00\x81\x8d\x00", "x")


def test_a_private_file_stays_private_when_written_again(tmp_path):
    (tmp_path / "run.json").touch(mode=0o600)
    write_whole(tmp_path / "run.json", b"new")
    assert ((tmp_path / "run.json").stat().st_mode & 0o777, (tmp_path / "run.json").read_bytes()) == (0o600, b"new")
