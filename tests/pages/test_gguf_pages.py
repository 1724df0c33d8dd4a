"""A GGUF file in the pages' model boxes."""

import pytest

from inspector.hosting import sharing
from inspector.ui import resources
from tests.engines.tiny_gguf import write_tiny


@pytest.fixture
def no_template(tmp_path):
    return str(write_tiny(tmp_path / "bare.gguf", changes={"tokenizer.chat_template": None}))


def test_compare_says_how_two_files_differ(visit, tmp_path, no_template):
    whole = write_tiny(tmp_path / "whole.gguf")
    page = visit("compare", count=2, model_0=whole, model_1=no_template).press("Run")
    assert "bare.gguf has no chat template. Plain text goes in raw" in page.text
    assert "bare.gguf differs from whole.gguf in its template." in page.text


def test_a_shared_dashboard_reads_only_the_files_that_its_host_listed(monkeypatch, no_template):
    monkeypatch.setattr(sharing, "_terms", sharing.Terms.of(["other.gguf"]))
    assert resources.model_notes(no_template) == []
    monkeypatch.setattr(sharing, "_terms", sharing.Terms.of([no_template]))
    assert len(resources.model_notes(no_template)) == 1
