"""Runs the `console` and `pycon` blocks of the README and the guide, in order, and compares what they show.

It is in this folder to share the `loras` fixture, which takes long to train.
"""

import doctest
import gzip
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from inspector.cli import terminal
from inspector.cli.main import main
from tests.helpers import ROOT
from tests.suggest.prompt_sets import REACT

BLOCK = re.compile(r"^```(console|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WIDE_ENOUGH_NOT_TO_WRAP = 250


def first_missing(shown, printed):
    """The first stretch of `shown` that was not printed in its turn. "…" stands for any text; spacing is ignored."""
    rest = " ".join(printed.split())
    for stretch in filter(None, (" ".join(it.split()) for it in shown.split("…"))):
        found = re.search(rf"(?<!\w){re.escape(stretch)}(?!\w)", rest)
        if not found:
            return stretch
        rest = rest[found.end() :]
    return None


def run_commands(block, capsys):
    status = None
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, _, shown = example.partition("\n")
        if command == "echo $?":
            assert str(status) == shown.strip(), block
            continue
        program, *arguments = shlex.split(command)
        assert program == "stop-inspector"
        with pytest.raises(SystemExit) as exit_:
            main(arguments)
        status, (printed, errors) = exit_.value.code, capsys.readouterr()
        assert status in (0, 1), f"{command}\n{errors}"
        assert first_missing(shown, printed + errors) is None, f"{command}\n{printed}"


def run_python(block):
    report = []
    session = doctest.DocTestParser().get_doctest(block, {}, "example", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(session, out=report.append)
    assert attempted and not failed, "".join(report)


@pytest.fixture
def run_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(terminal.output, "_width", WIDE_ENOUGH_NOT_TO_WRAP)

    def run(page):
        blocks = BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
        assert {kind for kind, _ in blocks} == {"console", "pycon"}
        for kind, block in blocks:
            if kind == "console":
                run_commands(block, capsys)
            else:
                run_python(block)

    return run


def write_rows(name, rows):
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))


@pytest.mark.slow
def test_the_readme_shows_what_its_examples_print(run_page):
    run_page("README.md")


@pytest.mark.slow
def test_the_guide_shows_what_its_examples_print(run_page, loras):
    from tests.gate.loras import HELD_OUT, TRAINED  # imports peft

    log = Path(shutil.copy(ROOT / "inspector" / "tutorial" / "example_log.jsonl.gz", "calls.jsonl.gz"))
    Path("call.json").write_bytes(gzip.decompress(log.read_bytes()).splitlines()[20])
    chats = ([{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in TRAINED)
    write_rows("train.jsonl", ({"messages": chat} for chat in chats))
    write_rows("held-out.jsonl", ({"prompt": q, "answer": a} for q, a in HELD_OUT))
    write_rows("react.jsonl", REACT)
    Path("bad").symlink_to(loras.bad)
    run_page("docs/guide.md")


@pytest.mark.parametrize(
    ("shown", "missing"),
    [("ends  after\n24 … cured", None), ("after 2 …", "after 2"), ("cured … ends", "ends"), ("ends 24", "ends 24")],
)
def test_shown_output_must_be_printed_whole_and_in_order(shown, missing):
    assert first_missing(shown, "It ends after 24 tokens. The fix cured it.") == missing
