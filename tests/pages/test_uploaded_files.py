"""What the pages make of a visitor's own files."""

import json
import re

import pytest

from inspector.ui.compare.form import PROMPT_SET
from inspector.ui.forecast.form import SOURCES
from inspector.ui.training import results
from tests.helpers import GPT2

POLISH = "Jaka jest najdłuższa rzeka na świecie?"


def jsonl(*texts):
    return "data.jsonl", "\n\n".join(json.dumps({"text": text}) for text in texts).encode()


@pytest.mark.parametrize(
    ("page", "mode"), [("compare", {"cmp_mode": PROMPT_SET}), ("forecast", {"fc_source": SOURCES[1]})]
)
def test_a_prompt_file_shows_its_column_prompts_and_encoding(visit, page, mode):
    visitor = visit(page).set(**mode)
    upload = next(it for it in visitor.app.file_uploader if it.label.startswith("Your own prompts"))
    upload.upload("a.csv", f"id,user_message,category\n1,{POLISH},question".encode("cp1250"))
    assert "looks like its header" in visitor.rerun().text
    next(box for box in visitor.app.text_input if box.label == "Column").set_value("user_message")
    assert all(part in visitor.rerun().text for part in ("column “user_message”", POLISH, "Windows-1250"))
    next(box for box in visitor.app.text_input if box.label == "Encoding").set_value("utf-8")
    assert "line 2: byte 0xB3" in visitor.rerun().text


def test_next_goes_through_the_chosen_kind_by_line(visit):
    visitor = visit("training", tokenizer=GPT2).set(audit_file=jsonl("a", "b " * 99, "c", "d " * 99))

    def line():
        box = next(box for box in visitor.app.number_input if box.label == "Line")
        assert f"Line {box.value}," in visitor.text
        return box.value

    assert ("See line 3, line 7." in visitor.text, line()) == (True, 3)
    assert [visitor.press("Next cut row") and line() for _ in range(2)] == [7, 3]
    visitor.set(audit_length=500)
    assert [line(), visitor.press("Next ok row") and line()] == [1, 3]
    assert "no row at or after 8" in visitor.set(audit_row_number=8).text


@pytest.mark.parametrize("limit", [2, 8500, 8999])
def test_the_ribbon_opens_at_the_cut_however_long_the_row(visit, monkeypatch, limit):
    drawn = []
    monkeypatch.setattr(results, "ribbon", lambda cells, key, label, opens_at: drawn.append((cells, opens_at[1])))
    visit("training", tokenizer=GPT2, length=limit).set(audit_file=jsonl(" a" * (limit - 1) + " last" + " b" * 600))
    cells, index = drawn[-1]
    assert (cells[index].text, len(cells[index].marks), cells[index].kept, cells[index + 1].kept) == (
        " last",
        1,
        None,
        0,
    )


def test_an_audit_names_its_encoding_and_takes_another(visit):
    visitor = visit("training", tokenizer=GPT2).set(audit_file=("a.csv", f"text\n{POLISH}".encode("cp1250")))
    assert "Decoded as Windows-1250" in visitor.text
    assert "Decoded as iso8859-2" in visitor.set(audit_encoding="latin2").text


def test_a_file_is_one_document_and_every_separator_can_be_reached(visit):
    story = ("Once upon a time.\r\n\r\n" * 300).encode()
    visitor = visit("tokenizers").set(tok_tab="Build a tokenizer")

    def separators_shown():
        return len(re.findall(re.escape("<|endoftext|>"), visitor.text.partition("They teach a model EOS.")[2]))

    visitor.set(tok_files=[("a.txt", story), ("b.txt", POLISH.encode("cp1250"))])
    assert ("2 documents, 1 separator." in visitor.text, separators_shown()) == (True, 1)
    assert "b.txt: Decoded as Windows-1250" in visitor.text
    visitor.set(tok_files=[("a.txt", story)] * 14)
    assert separators_shown() == 10
    next(box for box in visitor.app.number_input if box.label == "Start after separator").set_value(10)
    assert visitor.rerun() and separators_shown() == 3
    assert "c.txt is empty" in visitor.set(tok_files=[("c.txt", b" ")]).text
    assert "5 documents" in visitor.press("Forget the files").text
