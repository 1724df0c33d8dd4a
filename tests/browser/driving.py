"""Starting the dashboard and working its widgets as a visitor would."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import psutil
from playwright.sync_api import expect

from tests.helpers import ROOT

PROGRAM = [sys.executable, "-c", "from inspector.cli.main import main; main()"]
COMMAND = [*PROGRAM, "--port"]


def launch_chromium(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@contextmanager
def serving(command=COMMAND, cwd=ROOT, health="/_stcore/health", output=subprocess.DEVNULL, port=0, **environment):
    """Runs the command with a free port as its last argument, and yields its address once it answers."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", port))
        port = probe.getsockname()[1]
    url, environment = (f"http://127.0.0.1:{port}", os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"} | environment)
    server = subprocess.Popen([*command, str(port)], cwd=cwd, env=environment, stdout=output)
    try:
        for _ in range(3000):
            assert server.poll() is None, "the server exited"
            with suppress(OSError), urlopen(url + health, timeout=5):
                break
            time.sleep(0.1)
        yield url
    finally:
        server.kill()
        server.wait()


def button(page, name):
    return page.get_by_role("button", name=name).first


def choose(page, label, text):
    box = page.get_by_role("combobox", name=label).or_(page.get_by_role("textbox", name=label))
    box.click()
    box.fill(text)
    box.press("Enter")
    box.press("Escape")


def set_number(page, label, value):
    box = page.get_by_role("spinbutton", name=label)
    box.fill(str(value))
    box.press("Enter")


def download(page, name):
    """The file that a button gives."""
    with page.expect_download() as pending:
        button(page, name).click()
    pending.value.save_as(path := pending.value.path().with_name(pending.value.suggested_filename))
    return path


def expect_verdict(page, text):
    expect(page.locator(".st-key-verdict .si-headline").first).to_contain_text(text)


def open_trace(page, path):
    page.get_by_text("Open a saved trace").click()
    page.locator("input[type=file]").set_input_files(path)


def run_hello(page, url):
    page.goto(url)
    button(page, "Run").click()
    expect_verdict(page, "The model ended its turn with <|im_end|> after 24 tokens.")


def server_of(url):
    return next(it for it in psutil.Process().children() if it.cmdline()[-1:] == [url.rpartition(":")[2]])
