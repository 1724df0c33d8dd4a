"""Results as a notebook shows them."""

from html.parser import HTMLParser

import pytest

import inspector
from tests.helpers import ROOT, scripted

MARKUP = "'></iframe></script><img src=x>&amp;"


def test_a_trace_is_one_small_frame(hello):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(scripted([MARKUP, "<eos>"], MARKUP)._repr_html_())
    ((tag, attributes),) = tags
    assert tag == "iframe" and "<img" not in attributes["srcdoc"]
    assert len(hello._repr_html_().encode()) < 300_000


@pytest.mark.slow
def test_outputs_are_clicked_apart_and_follow_the_theme(tiny):
    from playwright.sync_api import expect, sync_playwright

    from tests.browser.driving import launch_chromium

    results = [
        tiny.trace("ab", max_tokens=6),
        scripted([MARKUP, "b", "<eos>"]),
        inspector.compare([tiny, tiny], "ab", max_tokens=6),
        inspector.compare([tiny], ["ab", "cd"], max_tokens=6),
        tiny.forecast("ab", samples=4, max_tokens=6),
    ]
    with sync_playwright() as playwright:
        page, faults = launch_chromium(playwright).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: faults.append(request.url))
        page.set_content("<body style='color:#eee'>" + "".join(result._repr_html_() for result in results))
        frames = [page.frame_locator("iframe").nth(n) for n in range(len(results))]
        frames[0].locator("#tokens .si-token").nth(1).click()
        expect(frames[0].locator(".si-step strong")).to_have_text("Step 1")
        expect(frames[1].locator(".si-step strong")).to_have_text("Step 2")
        expect(frames[1].locator("#tokens .si-token").first).to_have_text(MARKUP)
        expect(frames[0].locator("html")).to_have_css("color-scheme", "dark")
        for frame in frames[2:]:
            expect(frame.locator("#overview-chart .si-legend")).to_be_visible()
        assert not faults


@pytest.mark.slow
def test_the_example_notebook_runs():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, resources={"metadata": {"path": ROOT}}).execute()
    results = [it.data for cell in notebook.cells for it in cell.get("outputs", ()) if "execution_count" in it]
    pages = [data["text/html"] for data in results if "text/html" in data]
    assert len(pages) == 3 and all(len(page) < 300_000 for page in pages)
    assert "The model ended its turn" in pages[0] and "max_tokens cut the output after 8 tokens" in pages[1]
