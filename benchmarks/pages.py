"""The dashboard in Chromium, beside an almost empty Streamlit app. Times run from input to the next paint."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page, sync_playwright

import inspector
from benchmarks.models import GPT2
from benchmarks.timing import Result, race
from tests.browser.driving import launch_chromium, open_trace, serving

_EMPTY_APP = """
import streamlit as st
st.text(f"after {st.number_input('max_tokens', value=1)} tokens")
"""
_PAGES = {"Inspect": ("", "Why did the output end")}
_UNTIL_PAINTED = """async ([selector, text]) => {
    const shows = () => [...document.querySelectorAll(selector)].some((it) => it.textContent.includes(text));
    while (!shows()) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - window.lastInput) / 1000;
}"""
_NOTE_INPUTS = """for (const kind of ["keydown", "click"])
    addEventListener(kind, () => (window.lastInput = performance.now()), true)"""


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "empty.py").write_text(_EMPTY_APP)
        command = [sys.executable, "-m", "streamlit", "run", "empty.py", "--browser.gatherUsageStats=false"]
        with serving() as ours, serving([*command, "--server.address=127.0.0.1", "--server.port"], folder) as empty:
            browser = launch_chromium(playwright)
            for name, (path, text) in _PAGES.items():
                yield _first_paint(browser, name, f"{ours}/{path}", text, empty)
            yield from _interactions(browser, ours, empty, Path(folder, "run.json"))


def _first_paint(browser: Browser, name: str, url: str, text: str, empty: str) -> Result:
    def paint(address: str, expected: str) -> None:
        _open(browser, address, expected).context.close()

    return race(
        f"First paint: {name}", lambda: paint(url, text), "empty app", lambda: paint(empty, "after 1"), rounds=5
    )


def _interactions(browser: Browser, ours: str, empty: str, saved: Path) -> Iterator[Result]:
    trace = inspector.load(GPT2).trace("Once", max_tokens=500, min_tokens=500, temperature=1, seed=0)
    baseline = _open(browser, empty, "after 1")
    for repeats in (1, 4):
        steps, model = trace.steps * repeats, replace(trace.model, context_size=None)
        replace(trace, steps=steps, model=model).save(saved)
        page = _open(browser, ours, "Why did the output end")
        open_trace(page, saved)
        page.locator(".scatterlayer").first.wait_for()
        limits = range(300, 490, 21)
        rerun = median(_set_limit(baseline, limit, "[data-testid=stText]") for limit in limits)
        brake = median(_set_limit(page, limit, ".si-headline") for limit in limits)
        yield Result(f"Move a brake, {len(steps):,} tokens", brake, "empty app's rerun", rerun)
        click = median(_click_token(page, step) for step in limits)
        yield Result(f"Click a token, {len(steps):,} tokens", click, "empty app's rerun", rerun)
        page.context.close()


def _open(browser: Browser, url: str, text: str) -> Page:
    page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    page.add_init_script(_NOTE_INPUTS)
    page.goto(url)
    page.evaluate(_UNTIL_PAINTED, ["[data-testid=stMain]", text])
    return page


def _set_limit(page: Page, limit: int, selector: str) -> float:
    box = page.get_by_role("spinbutton", name="max_tokens")
    box.fill(str(limit))
    page.wait_for_timeout(600)
    box.press("Enter")
    return float(page.evaluate(_UNTIL_PAINTED, [selector, f"after {limit} tokens"]))


def _click_token(page: Page, step: int) -> float:
    page.locator(".st-key-ribbon .si-token").nth(step).click()
    return float(page.evaluate(_UNTIL_PAINTED, [".si-step", f"Step {step}"]))
