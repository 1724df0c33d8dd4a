import re
import sys
from contextlib import ExitStack, contextmanager
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import inspector
from tests.browser.driving import PROGRAM, button, expect_verdict, run_hello, server_of, serving, set_number
from tests.helpers import GPT2, INSTRUCT, ROOT, scripted

pytestmark = pytest.mark.slow

STREAMLIT = [sys.executable, "-m", "streamlit", "run"]
PAGES = [path.stem for path in (ROOT / "pages").glob("*.py")]


@contextmanager
def hosting(command, tmp_path, **environment):
    """Yields the address, and the query of the access link as the host's terminal shows it."""
    with (tmp_path / "terminal").open("w") as terminal, serving(command, output=terminal, **environment) as url:
        yield url, re.search(r"\?access=\S+", (tmp_path / "terminal").read_text())[0]


@pytest.mark.parametrize(
    "command",
    [
        [*PROGRAM, "--share", "--address", "127.0.0.1", "--port"],
        [*STREAMLIT, "app.py", "--server.address", "0.0.0.0", "--server.port"],
        [sys.executable, "-m", "uvicorn", "app:app", "--host", "0.0.0.0", "--no-access-log", "--port"],
    ],
    ids=["share", "streamlit", "uvicorn"],
)
def test_without_the_link_there_is_nothing_however_it_was_started(page, tmp_path, command):
    with hosting(command, tmp_path) as (url, access):
        for path in [*PAGES, "", "?access=", "?access=wrong", "?access=%C3%A9", "media/a.json", "_stcore/host-config"]:
            with pytest.raises(HTTPError, match="403"):
                urlopen(f"{url}/{path}")
        with pytest.raises(InvalidStatus, match="403"):
            connect(url.replace("http", "ws") + "/_stcore/stream", subprotocols=["streamlit"], proxy=None)

        # Under a name other than 127.0.0.1, as through a tunnel.
        tunnel = url.replace("127.0.0.1", "team.localhost")
        page.goto(f"{tunnel}/forecast{access}&samples=7")
        expect(page.get_by_role("spinbutton", name="Samples")).to_have_value("7")
        assert page.url == f"{tunnel}/forecast?samples=7"
        page.reload()
        expect(page.get_by_text("What should max_tokens be?")).to_be_visible()


def test_a_page_run_by_itself_beyond_loopback_shows_nothing(page):
    with serving([*STREAMLIT, "pages/saved.py", "--server.address", "0.0.0.0", "--server.port"]) as url:
        page.goto(url)
        expect(page.get_by_text("Other machines can reach this server")).to_be_visible()
        expect(page.get_by_text("Saved runs")).to_have_count(0)


def test_visitors_get_only_what_the_host_listed(page, fake, tmp_path, tiny_folder):
    private = inspector.SavedRuns(tmp_path).save(scripted(["a"]), "the host's own")
    command = [*PROGRAM, "--share", "--address", "127.0.0.1", "--model", INSTRUCT, "--max-tokens", "50", "--port"]
    with hosting(command, tmp_path, STOP_INSPECTOR_DATA=str(tmp_path)) as (url, access):
        assert f"scenes of the tour that need HuggingFaceTB/SmolLM2-135M, {GPT2}" in (tmp_path / "terminal").read_text()
        page.goto(f"{url}/tour{access}&scene=8")
        expect(page.locator(".si-headline")).to_contain_text("after 64 tokens")
        page.goto(url + access)
        set_number(page, "max_tokens", 51)
        button(page, "Run").click()
        expect(page.get_by_role("alert")).to_contain_text("allows at most 50 tokens")
        for path, action in [
            (f"?model={GPT2}", "Run"),
            (f"?tokenizer={tiny_folder}", "Run"),
            (f"?model={fake.url}", "Run"),
            (f"check?model={tiny_folder}", "Check"),
            (f"forecast?models={GPT2}", "Run"),
            (f"tokenizers?names={GPT2}", None),
            (f"training?tokenizer={tiny_folder}", None),
            ("training", "Fine-tune twice"),
            ("tour?scene=5", None),
        ]:
            page.goto(f"{url}/{path}")
            if action:
                button(page, action).click()
            expect(page.get_by_role("alert").first).to_contain_text("The host has not listed")
        page.goto(f"{url}/?saved={private}")
        expect(page.get_by_role("alert")).to_contain_text("no saved run")
    assert fake.requests == []


def test_everyone_opens_a_saved_run_and_only_its_maker_deletes_it(browser, page, tmp_path):
    command = [*PROGRAM, "--share", "--address", "127.0.0.1", "--model", INSTRUCT, "--port"]
    with hosting(command, tmp_path, STOP_INSPECTOR_DATA=str(tmp_path)) as (url, access), browser.new_page() as other:
        run_hello(page, f"{url}/{access}&tab=Save+and+export")
        page.get_by_role("textbox", name="Name").fill("for the team")
        button(page, "Save run").click()
        expect(page).to_have_url(re.compile("saved="))
        for visitor in (page, other):
            visitor.goto(f"{url}/saved{access}")
            expect(visitor.get_by_role("link", name="Open")).to_be_visible()
        expect(button(page, "Delete")).to_be_visible()
        expect(button(other, "Delete")).to_have_count(0)
        other.get_by_role("link", name="Open").click()
        expect_verdict(other, "after 24 tokens")
        button(page, "Delete").click()
        button(page, "Delete for good").click()
        expect(page.get_by_text("None yet")).to_be_visible()


def test_eight_visitors_at_once_share_one_copy_and_get_their_own_traces(browser, instruct, tmp_path):
    runs = [{"temperature": 0.9, "seed": n, "max_tokens": 40, "min_tokens": 40} for n in range(8)]
    prompts = [f"Tell me about the secret word{n}." for n in range(8)]
    alone = [instruct.trace(prompt, **run) for prompt, run in zip(prompts, runs, strict=True)]
    command = [*PROGRAM, "--share", "--address", "127.0.0.1", "--model", INSTRUCT, "--port"]
    with hosting(command, tmp_path) as (url, access), ExitStack() as contexts:
        pages = [contexts.enter_context(browser.new_context()).new_page() for _ in runs]
        for page, prompt, run in zip(pages, prompts, runs, strict=True):
            page.goto(url + access + "".join(f"&{name}={value}" for name, value in run.items()))
            page.get_by_role("textbox", name="Prompt").fill(prompt)
        for page in pages:
            button(page, "Run").dispatch_event("click")
        expect(pages[-1].get_by_text(re.compile(r"You are number \d in the queue"))).to_be_visible()
        for number, (page, trace) in enumerate(zip(pages, alone, strict=True)):
            expect_verdict(page, f"seed {number}")
            assert page.locator(".si-text").first.text_content() == trace.ending.text
            assert set(re.findall(r"secret word(\d)", page.content())) == {str(number)}
        assert server_of(url).memory_info().rss < 4 * instruct.backend.placement.size
