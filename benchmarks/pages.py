"""The dashboard in Chromium, beside an almost empty Streamlit app. Times run from input to the next paint."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

import inspector
from benchmarks.timing import Result, seconds
from inspector.tutorial.small_models import GPT2, INSTRUCT
from inspector.ui.inspect.form import OVERRUN
from tests.browser.driving import button, launch_chromium, open_trace, serving

_EMPTY_APP = """
import streamlit as st
st.text(f"after {st.number_input('max_tokens', value=1)} tokens")
"""
_PAGES = {
    "Inspect": ("", "Why did the output end"),
    "Compare": ("compare", "Which model or setting stops better"),
    "Logs": ("logs", "Why did these calls end"),
    "Forecast": ("forecast", "What should max_tokens be"),
    "Tokenizers": ("tokenizers", "How far does one limit"),
    "Check model": ("check", "Will this model stop"),
    "Training data": ("training", "Does this data teach"),
    "Tour": ("tour", "A model never sees text"),
    "Saved": ("saved", "Saved runs"),
}
_RESULTS = {"Tokenizers": ("tokenizers", "re-encoded"), "Training data": ("training", "reaches the loss")}
_SHOWS = "([selector, text]) => [...document.querySelectorAll(selector)].some((it) => it.textContent.includes(text))"
_UNTIL_PAINTED = f"""async (wanted) => {{
    while (!({_SHOWS})(wanted)) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return ((window.paintedAt = performance.now()) - window.lastInput) / 1000;
}}"""
_NOTE_INPUTS = """for (const kind of ["keydown", "click"])
    addEventListener(kind, () => (window.lastInput = performance.now()), true)"""


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "empty.py").write_text(_EMPTY_APP)
        command = [sys.executable, "-m", "streamlit", "run", "empty.py", "--browser.gatherUsageStats=false"]
        with (
            serving(STOP_INSPECTOR_DATA=folder) as ours,
            serving([*command, "--server.address=127.0.0.1", "--server.port"], folder) as empty,
        ):
            browser = launch_chromium(playwright)
            _open(browser, f"{ours}/tour", _PAGES["Tour"][1]).context.close()  # so that the server has its libraries
            for what, pages in (("First paint", _PAGES), ("Open to result", _RESULTS)):
                for name, (path, text) in pages.items():
                    yield _first_paint(browser, f"{what}: {name}", f"{ours}/{path}", text, empty)
            yield from _interactions(browser, ours, empty, Path(folder, "run.json"))
            yield from _runs(browser, ours)


def _first_paint(browser: Browser, name: str, url: str, text: str, empty: str) -> Result:
    def paint(address: str, expected: str) -> float:
        """By the page's own clock, so that opening and closing the tab are not counted."""
        page = _open(browser, address, expected)
        with page.context:
            return float(page.evaluate("window.paintedAt")) / 1000

    ours, baseline = zip(*[(paint(url, text), paint(empty, "after 1")) for _ in range(5)], strict=True)
    return Result(name, median(ours), "empty app", median(baseline))


def _interactions(browser: Browser, ours: str, empty: str, saved: Path) -> Iterator[Result]:
    trace = inspector.load(GPT2).trace("Once", max_tokens=500, min_tokens=500, temperature=1, seed=0)
    baseline = _open(browser, empty, "after 1")
    for repeats in (1, 4):
        steps, model = trace.steps * repeats, replace(trace.model, context_size=None)
        replace(trace, steps=steps, model=model).save(saved)
        page = _open(browser, ours, "Why did the output end")
        open_trace(page, saved)
        page.locator(".scatterlayer").first.wait_for()
        limits = range(300, 490, 9)
        turns = [
            (_set_limit(page, it, ".si-headline"), _set_limit(baseline, it, "[data-testid=stText]")) for it in limits
        ]
        brake, rerun = map(median, zip(*turns, strict=True))
        yield Result(f"Move a brake, {len(steps):,} tokens", brake, "empty app's rerun", rerun)
        click = median(_click_token(page, step) for step in limits)
        yield Result(f"Click a token, {len(steps):,} tokens", click, "empty app's rerun", rerun)
        page.context.close()


def _runs(browser: Browser, ours: str) -> Iterator[Result]:
    """From pressing Run to the finished result, beside the same work through the API. The model is loaded."""
    model, long = inspector.load(INSTRUCT), dict[str, Any](max_tokens=500, min_tokens=500, temperature=0.8, seed=0)
    inspect = partial(model.trace, "Say hello.", overrun=OVERRUN)
    cases: dict[str, tuple[str, str, str, Callable[[], object]]] = {
        "Inspect, 24 tokens": ("", "[data-testid=stMain]", "The model ended", inspect),
        "Inspect, 500 tokens": (
            f"?{urlencode(long)}",
            ".st-key-verdict",
            "cut the",
            lambda: inspect(**long),
        ),
        "Compare, 16 prompts twice": (
            f"compare?mode=A+prompt+set&count=2&model_1={INSTRUCT}",
            "[data-testid=stMain]:not(:has([data-testid=stProgress]))",
            "Mean length",
            lambda: inspector.compare([model, model], max_tokens=64),
        ),
        "Forecast, 64 samples": (
            "forecast",
            "[data-testid=stMain]",
            "Choose a sample",
            lambda: model.forecast("Say hello.", max_tokens=96, temperature=0.8, seed=0),
        ),
    }

    def press_run(path: str, selector: str, text: str) -> float:
        page = _open(browser, f"{ours}/{path}", "Run")
        page.wait_for_timeout(1500)
        button(page, "Run").click()
        with page.context:
            # Looking at every frame would take a core away from the model.
            page.wait_for_function(_SHOWS, arg=[selector, text], polling=100, timeout=120_000)
            return float(page.evaluate(_UNTIL_PAINTED, [selector, text]))

    press_run(*cases["Inspect, 24 tokens"][:3])
    for work, (path, selector, text, through_api) in cases.items():
        on_page = press_run(path, selector, text)
        model.trace("Say hello.")  # lets the closed tab finish going away
        yield Result(f"Run: {work}", on_page, "the API", seconds(through_api))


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
