import time

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose, expect_verdict, run_hello, server_of, set_number
from tests.helpers import GPT2

pytestmark = pytest.mark.slow

ENDLESS = "/?max_tokens=7000&min_tokens=7000&temperature=1.0"
# `fill` inserts line by line, which takes Chromium minutes for a novel.
PASTE = """(box, text) => {
    Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(box, text);
    box.dispatchEvent(new Event("input", { bubbles: true }));
}"""


def start_endless_run(page, dashboard):
    page.goto(dashboard + ENDLESS)
    button(page, "Run").click()
    expect(page.locator(".st-key-live_ribbon .si-token").nth(3)).to_be_visible()


def wait_until_idle(dashboard):
    server, deadline = server_of(dashboard), time.monotonic() + 30
    while server.cpu_percent(1) > 20:
        assert time.monotonic() < deadline, "the server is still generating"


def test_changing_model_in_mid_run_and_pressing_run_twice(page, dashboard):
    start_endless_run(page, dashboard)
    choose(page, "Model", GPT2)
    set_number(page, "max_tokens", 9)
    button(page, "Run").dblclick()
    expect_verdict(page, GPT2)
    expect_verdict(page, "after 9 tokens")
    wait_until_idle(dashboard)


def test_a_reload_runs_again_and_a_closed_tab_stops_its_run(page, dashboard):
    other = page.context.new_page()
    start_endless_run(other, dashboard)
    other.reload()
    expect(other.locator(".st-key-live_ribbon .si-token").nth(3)).to_be_visible()
    other.close()
    wait_until_idle(dashboard)


def test_a_pasted_novel_is_refused_and_the_last_trace_stays(page, dashboard):
    run_hello(page, dashboard)
    for times, cause in ((20_000, "The prompt is too long"), (70_000, "the limit is 2,000,000")):
        box = page.get_by_role("textbox", name="Prompt")
        box.focus()
        box.evaluate(PASTE, ("It was a dark and stormy night. " * 20 + "\n") * (times // 20))
        button(page, "Run").click()
        expect(page.get_by_role("alert")).to_contain_text(cause)
    expect_verdict(page, "after 24 tokens")
    expect(page.get_by_role("note")).to_contain_text("changed since this result was made: prompt")


def test_a_limit_typed_just_before_run_outlasts_a_slow_connection(page, dashboard):
    connections, late = [], []

    def connect(browser_end):
        connections.append((browser_end, browser_end.connect_to_server()))

    page.route_web_socket("**/_stcore/stream", connect)
    page.goto(dashboard)
    expect(page.get_by_role("slider")).to_be_attached()
    browser_end, server_end = connections[0]
    server_end.on_message(lambda message: late.append(message))
    set_number(page, "max_tokens", 5)
    page.wait_for_timeout(1000)
    button(page, "Run").click()  # the slider has not yet heard of the new limit
    page.wait_for_timeout(1000)
    for message in late:
        browser_end.send(message)
    server_end.on_message(lambda message: browser_end.send(message))
    expect_verdict(page, "tokens")
    assert "after 5 tokens" in page.locator(".st-key-verdict").text_content()
    for limit in (4, 3):
        page.get_by_role("slider").press("ArrowLeft")
        expect_verdict(page, f"after {limit} tokens")
    expect(page.get_by_role("spinbutton", name="max_tokens")).to_have_value("3")
