import re
from urllib.parse import parse_qsl, urlencode

import pytest
from playwright.sync_api import expect

import inspector
from tests.browser.driving import button, choose, download, expect_verdict, run_hello, serving, set_number
from tests.fake_server import DROP, chunk, words
from tests.helpers import EOS, INSTRUCT, scripted

pytestmark = pytest.mark.slow


def reopen(page, pattern):
    """As another visitor would: a reload starts a new session."""
    expect(page).to_have_url(re.compile(pattern))
    page.reload()


def test_a_copied_link_brings_back_a_sampled_run(page, dashboard):
    page.goto(dashboard + "/inspect?temperature=1.5&max_tokens=12&top_k=many&system=Be+brief.")
    expect(page.get_by_text("cannot be used, so the default applies")).to_be_visible()
    page.get_by_role("textbox", name="Prompt").fill("a & b = 100% #終?\n")
    choose(page, "Stop sequences", r" \n")
    button(page, "Run").click()
    page.get_by_role("tab", name="Prompt as").click()
    expect(page.locator(".st-key-prompt_ribbon")).to_contain_text("Be brief.")
    before = [page.locator(it).text_content() for it in (".st-key-verdict", ".st-key-ribbon", ".st-key-prompt_ribbon")]
    reopen(page, "(?=.*seed=)(?=.*tab=)")
    for place, text in zip((".st-key-verdict", ".st-key-ribbon", ".st-key-prompt_ribbon"), before, strict=True):
        expect(page.locator(place)).to_have_text(text)


@pytest.mark.parametrize(
    ("link", "shown"),
    [
        (f"compare?count=2&model_1={INSTRUCT}&temperature_1=0.5&limit=3&run=1", "temperature 0.5"),
        ("forecast?samples=3&cap=2&temperatures=0.55&run=1", "0 of 3"),
        ("tokenizers?text=one+two+three&limit=2&names=openai-community%2Fgpt2", "max_tokens"),
        ("check?model=openai-community%2Fgpt2&run=1", "<|endoftext|>"),
        ("training?length=500", "10 of 10"),
    ],
)
def test_every_page_follows_its_link_and_keeps_it(page, dashboard, instruct, link, shown):
    page.goto(f"{dashboard}/{link}")
    expect(page.locator(".si-card, .si-table, .si-headline").filter(has_text=shown).first).to_be_visible()
    kept, given = (dict(parse_qsl(address.partition("?")[2])) for address in (page.url, link))
    assert kept | {"run": ""} == given | {"run": ""}


def test_a_link_alone_downloads_nothing_and_contacts_no_server(page, fake, tmp_path):
    fake.answer([*words("a", "b"), chunk("", finish="stop")])
    at_server = f"m@{fake.url}"
    with serving(HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=fake.url) as url:
        for path in ("?run=1", "compare?run=1", "forecast?run=1", "check?run=1", f"compare?run=1&model_0={at_server}"):
            page.goto(f"{url}/{path}")
            expect(page.get_by_role("alert").first).to_contain_text("a link alone never")
        for path in ("tokenizers", "training", "tour"):
            page.goto(f"{url}/{path}")
            expect(button(page, "Download")).to_be_visible()
        page.goto(f"{url}/?{urlencode({'model': at_server, 'run': 1})}")
        expect(page.get_by_role("alert")).to_contain_text("Press Run")
        assert fake.requests == []

        button(page, "Run").click()
        expect_verdict(page, "after about 3 tokens")
        page.locator(".st-key-ribbon .si-token").first.click()
        expect(page.locator(".si-step")).to_contain_text("EOS below rank 2")
        fake.answer([*words("kept"), DROP])
        button(page, "Run").click()
        expect(page.get_by_role("alert")).to_contain_text("dropped")
        expect(page.locator(".si-text").first).to_have_text("kept")
        choose(page, "Model", "m@http://me:SECRET@localhost")
        expect(page).not_to_have_url(re.compile("model="))

        page.goto(url + "/training")
        button(page, "Download").click()
        expect(page.get_by_role("alert")).to_be_visible()
        assert INSTRUCT in fake.requests[-1][0]


def test_pages_work_on_a_real_server(page, dashboard, llama_server):
    page.goto(f"{dashboard}/?model={llama_server}&stop=+help&tab=Engines")
    button(page, "Run").click()
    expect_verdict(page, "after 7 tokens")
    expect(page.get_by_text("cannot branch")).to_have_count(0)
    button(page, "Ask the server").click()
    expect(page.get_by_text("The server agrees")).to_be_visible()
    page.goto(f"{dashboard}/compare?count=2&model_1={llama_server}")
    button(page, "Run").click()
    expect(page.locator(".si-card").filter(has_text="after 8 tokens")).to_have_count(2)
    page.goto(f"{dashboard}/forecast?models={llama_server}&samples=5&cap=2")
    button(page, "Run").click()
    button(page, "Sample longer, to 4").click()
    expect(button(page, "Sample longer, to 8")).to_be_visible()


def test_stop_tokens_outlast_a_run_on_a_server_that_goes_by_another_name(page, dashboard, llama_server):
    page.goto(f"{dashboard}/?model=nickname@{llama_server}&max_tokens=3")
    button(page, "Run").click()
    expect_verdict(page, "after 3 tokens")
    set_number(page, "max_tokens", 6)  # recorded past the ending, so no run is needed
    expect_verdict(page, "after 6 tokens")

    page.goto(f"{dashboard}/?model=nickname@{llama_server}&max_tokens=3&tab=Prompt+as+the+model+saw+it")
    button(page, "Run").click()
    expect_verdict(page, "after 3 tokens")
    choose(page, "Stop tokens", "!")
    expect_verdict(page, "after 2 tokens")
    page.get_by_role("textbox", name="Prompt").fill("Say hi.")
    button(page, "Run").click()
    expect(page.get_by_role("group", name="Prompt tokens")).to_contain_text("Say hi.")
    expect_verdict(page, "after 2 tokens")


def test_a_run_is_saved_linked_listed_and_deleted(page, dashboard):
    run_hello(page, dashboard)
    page.get_by_role("tab", name="Save and export").click()
    page.get_by_role("textbox", name="Name").fill("**my** <b>run")
    button(page, "Save run").click()
    expect(page).to_have_url(re.compile("saved="))
    set_number(page, "max_tokens", 5)
    reopen(page, "max_tokens=5")
    expect_verdict(page, "after 5 tokens")
    link = page.url

    page.get_by_role("link", name="Saved").click()
    expect(page.get_by_text("**my** <b>run")).to_be_visible()
    page.get_by_role("link", name="Open").first.click()
    expect_verdict(page, "after 24 tokens")
    page.get_by_role("link", name="Saved").click()
    button(page, "Delete").click()
    button(page, "Delete for good").click()
    expect(page.get_by_text("None yet")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("no saved run")


def open_offline(page, path):
    page.context.set_offline(True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    expect(page.locator("#chart .scatterlayer")).not_to_have_count(0)
    assert requests == [path.as_uri()]


def test_an_exported_trace_is_interactive_with_the_network_off(page, dashboard):
    run_hello(page, dashboard)
    page.get_by_role("tab", name="Save and export").click()
    open_offline(page, download(page, "Page as HTML"))
    expect(page.locator(".si-headline")).to_contain_text("after 24 tokens")
    page.locator(".si-token").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".si-step")).to_contain_text("EOS rank 134")
    point = page.locator(".scatterlayer .point").nth(17).bounding_box()
    page.mouse.click(point["x"] + 2, point["y"] + 30)
    expect(page.locator(".si-selected")).to_have_text(" What")


@pytest.mark.parametrize("prompts", [["Say hello."], ["Say hello.", "Who wrote Hamlet?"]])
def test_an_exported_comparison_opens_each_trace(page, instruct, tiny, tmp_path, prompts):
    results = inspector.compare([instruct, tiny], prompts, max_tokens=9)
    inspector.export_html(results, tmp_path / "both.html")
    open_offline(page, tmp_path / "both.html")
    expect(page.locator("#overview-chart .legendtext")).not_to_have_count(0)
    page.locator("[data-trace]").last.click()
    expect(page.locator("#above")).to_contain_text(f"· {tiny.info.choice.label}")
    expect(page.locator(".si-token")).to_have_count(len(results[1].traces[len(prompts) - 1].steps))


def test_output_stays_text_in_an_export(page, tmp_path):
    text = "</script><!--<img src=x onerror=alert(1)>"
    scripted([text, "!", EOS], text, stop=[text + "?"]).save(tmp_path / "run.html")
    open_offline(page, tmp_path / "run.html")
    expect(page.locator(".si-text")).to_have_text([text + "!", text])
    assert page.locator("img").count() == 0
