import re
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
from playwright.sync_api import expect

import inspector
from inspector.trace.steps import Alternative, StopScore
from tests.browser.driving import button, choose, download, expect_verdict, open_trace, run_hello, serving, set_number
from tests.helpers import BASE, EOS, ROOT, scripted

pytestmark = pytest.mark.slow


def test_ribbon_chart_and_scores_share_one_step(page, dashboard):
    run_hello(page, dashboard)
    heading, selected = page.locator(".si-step"), page.locator(".si-selected")
    expect(heading).to_contain_text("Step 23")
    page.locator(".st-key-ribbon .si-token").first.click()
    expect(heading).to_contain_text("EOS rank 2,140")
    page.keyboard.press("ArrowRight")
    expect(heading).to_contain_text("EOS rank 134")
    expect(selected).to_have_text("!")

    point = page.locator(".st-key-linked_chart .scatterlayer .point").nth(17).bounding_box()
    page.mouse.click(point["x"] + 2, point["y"] + 30)
    expect(selected).to_have_text(" What")
    chart = page.locator(".st-key-linked_chart")
    cursor = chart.evaluate("box => parseFloat(getComputedStyle(box, '::after').left)")
    assert chart.bounding_box()["x"] + cursor == pytest.approx(point["x"] + point["width"] / 2, abs=2)
    assert chart.bounding_box()["y"] + chart.bounding_box()["height"] < 900


def test_a_stop_sequence_moves_the_ending_and_a_higher_limit_generates_more(page, dashboard):
    page.goto(dashboard)
    choose(page, "Model", BASE)
    set_number(page, "max_tokens", 20)
    page.get_by_role("textbox", name="Prompt").fill("Q: What is 2 + 2?\nA:")
    button(page, "Run").click()
    expect_verdict(page, "max_tokens cut the output after 20 tokens")
    set_number(page, "max_tokens", 50)
    expect_verdict(page, "max_tokens cut the output after 50 tokens")

    page.locator(".st-key-ribbon .si-token").nth(1).click()
    expect(page.locator(".si-chosen")).to_contain_text("4")
    choose(page, "Stop sequences", r"\n")
    expect_verdict(page, r"The stop sequence “\n” ended the output after 3 tokens.")
    assert page.locator(".si-text").first.text_content() == " 4"
    expect(page.locator(".st-key-ribbon .si-token:not(.si-unsent)")).to_have_count(3)


def test_problems_keep_the_last_trace(page, dashboard):
    run_hello(page, dashboard)
    choose(page, "Stop tokens", "<|eot_id|>")
    expect(page.get_by_role("alert")).to_contain_text("not a token in the vocabulary")
    choose(page, "Model", "google-bert/bert-base-uncased")
    button(page, "Run").click()
    expect(page.get_by_role("alert").first).to_contain_text("cannot generate text")
    open_trace(page, __file__)
    expect(page.get_by_role("alert").first).to_contain_text("damaged")
    expect_verdict(page, "after 24 tokens")


def test_a_cancelled_run_keeps_its_tokens_and_can_go_on(page, dashboard):
    page.goto(dashboard)
    choose(page, "Model", BASE)
    set_number(page, "max_tokens", 4000)
    page.get_by_role("textbox", name="Prompt").fill("1, 2, 3,")
    button(page, "Run").click()
    expect(page.locator(".st-key-live_ribbon .si-token").nth(5)).to_be_visible()
    button(page, "Cancel").click()
    expect_verdict(page, "The run was cancelled after")
    recorded = page.locator(".st-key-ribbon .si-token").count()
    button(page, "Continue").click()
    expect(page.locator(".st-key-live_ribbon .si-token").nth(recorded + 2)).to_be_attached()
    button(page, "Cancel").click()


def test_a_download_opens_on_a_cold_server_whose_first_request_is_the_pages_link(page, dashboard, tmp_path):
    run_hello(page, dashboard)
    page.get_by_role("tab", name="Export").click()
    download(page, "Trace as JSON").rename(tmp_path / "run.json")
    assert inspector.open_trace(tmp_path / "run.json").ending.tokens == 24

    plain = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.port"]
    with serving(plain, HF_HOME=str(tmp_path), HF_HUB_OFFLINE="1") as cold:
        page.goto(cold + "/inspect")
        open_trace(page, tmp_path / "run.json")
        expect_verdict(page, "after 24 tokens")
        set_number(page, "max_tokens", 3)
        expect(page.locator(".si-text").first).to_have_text("Hello! I")
        page.get_by_text("Show special tokens").click()
        set_number(page, "max_tokens", 30)
        expect(page.locator(".si-text").first).to_contain_text("mind?<|im_end|>")


@pytest.mark.parametrize("text", ["<img src=x>", "**a**", "$x$", ":red[a] -> &lt;"])
def test_output_appears_as_typed(page, dashboard, tmp_path, text):
    trace = scripted(["so ", text, "!", text + "?", EOS], text, stop=[text + "?"])
    scores = {"top": (Alternative(4, text, 1.0, -0.1),), "stops": {0: StopScore(5, -3.0)}}
    replace(trace, steps=tuple(replace(step, **scores) for step in trace.steps)).save(tmp_path / "run.json")
    page.goto(dashboard)
    open_trace(page, tmp_path / "run.json")
    expect_verdict(page, text)
    for place in (".st-key-ribbon", ".si-text", ".si-panel", ".annotation-text"):
        expect(page.locator(place).first).to_contain_text(text)
    point = page.locator(".scatterlayer .point").nth(1).bounding_box()
    page.mouse.move(point["x"] + 2, point["y"] + 2)
    expect(page.locator(".hoverlayer")).to_contain_text(text)
    for tab in page.get_by_role("tab").all():
        tab.click()
        expect(page.get_by_role("tabpanel")).to_contain_text(re.compile(r"\w"))
        assert page.locator("[data-testid=stMain] img, .katex").count() == 0


def test_an_installed_wheel_serves_the_dashboard_on_loopback_only(page, tmp_path):
    site, pip = tmp_path / "site", [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", site, ROOT], check=True)
    assert (site / "inspector" / "dashboard" / "app.py").exists()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with serving([site / "bin" / "stop-inspector", "--port"], tmp_path, PYTHONPATH=str(site)) as url:
        run_hello(page, url)
        sockets = [it for child in psutil.Process().children() for it in child.net_connections()]
        assert {it.laddr.ip for it in sockets if url.endswith(f":{it.laddr.port}")} == {"127.0.0.1"}
    assert [address for address in requests if not address.startswith((url, "blob:", "data:"))] == []
