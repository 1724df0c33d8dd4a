"""Foreign text in a report, read back by a real CommonMark parser with GitHub's tables."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from inspector.common.wording import inert, one_line
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.render import markdown_text as md
from inspector.render.command_lines import Script, shell_word
from inspector.render.markdown_layout import Example, Report, written
from inspector.trace.result import Result, Status

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"|`\\\n\r\t *_~#$@<>&-+=:!.()[]“”\x1b\u202e\u00a0a1é",
    *("```", "~~~", "\n\n", "    ", "1. ", "1)", "\\|", "---", "<b>", "<img src=x>", "<!--", "&amp;", "[a](b)"),
    *("![a](b)", "[a]: b", "[^1]", "@octocat", "#1", "GH-1", "a/b#2", "$x^2$", "$$", ":smile:", "- [ ] ", "[!NOTE]"),
    *("https://example.com", "www.example.com", "a@example.com", "a5c3785ed8d6", "max_tokens", "0.5"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
# What GitHub acts on in text, outside code, after parsing.
LIVE_ON_GITHUB = re.compile(r"[@#$\[<]|:\w+:|://|www\.|\.com|\bGH-\d|\ba5c3785ed8d6\b")


def report_with(text):
    script = Script(caveats=[text])
    script.add("trace", [text], {})
    report = Report(
        title=f"Of {text}",
        verdict=f"{text} ends",
        notes=[f"{text} note"],
        table=[[text, "b"], ["c", text]],
        findings=[Finding.of(rules.INVENTED_TURN, text, text, text)],
        examples=[Example(f"{text} given", f"{text}.")],
        script=Script(script.lines, [f"{text} caveat"]),
    )
    return PARSER.parse(written(report, Result(status=Status.FAILED, problem=text)))


def read(token):
    return "".join(child.content for child in token.children)


@settings(max_examples=500)
@given(TEXTS)
def test_no_text_changes_a_reports_structure_or_stays_live(text):
    tokens = report_with(text)
    assert [it.type for it in tokens] == [it.type for it in report_with("plain")]
    parts = [child for token in tokens for child in token.children or ()]
    assert {it.type for it in parts} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert [it.type for it in parts].count("strong_open") == 2
    assert not [it.content for it in parts if it.type == "text" and LIVE_ON_GITHUB.search(it.content)]


@settings(max_examples=500)
@given(TEXTS)
def test_text_reads_the_same_once_rendered(text):
    words = one_line(text).split()
    cell = [it for it in PARSER.parse(md.table([["a"], [text]])) if it.type == "inline"][-1]
    assert read(cell).split() == words
    assert " ".join(read(it) for it in PARSER.parse(md.inline(text)) if it.children).split() == words
    assert [it.content for it in PARSER.parse(md.block(text))] == [inert(text) + "\n"]


def test_our_own_sentences_stay_prose():
    sentence = "SmolLM2-135M-Instruct was cut by max_tokens on 3 of 1,000 prompts (0.3%), and that's all."
    assert md.inline(sentence) == sentence


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@settings(max_examples=15)
@given(st.lists(st.lists(st.sampled_from([*PIECES, "'", '"', "$(echo a)"])).map("".join), min_size=10, max_size=20))
def test_a_shell_reads_each_word_back(words):
    line = " ".join(map(shell_word, words))
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True).stdout
    assert printed.decode().split("\0")[:-1] == words
    assert one_line(line) == line
