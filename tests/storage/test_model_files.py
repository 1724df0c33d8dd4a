"""The hub's refusals come from a stand-in on loopback, through the real client."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from inspector import InspectorError
from inspector.common.network import NeedsNetworkError, network
from inspector.storage.model_files import locate, models_on_disk
from tests.helpers import INSTRUCT, ROOT

LOCATE = """
import sys
from inspector import InspectorError
from inspector.storage.model_files import locate
try:
    print(locate(sys.argv[1]).has("config.json"))
except InspectorError as error:
    print(error)
"""


class Refusals(BaseHTTPRequestHandler):
    def do_GET(self):
        gated = "gated" in self.path
        self.send_response(403 if gated else 404)
        self.send_header("X-Error-Code", "GatedRepo" if gated else "RepoNotFound")
        self.end_headers()

    def log_message(self, *arguments):
        pass


def locate_at(port, name):
    environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{port}"}
    command = [sys.executable, "-c", LOCATE, name]
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "cause"), [("org/gated", "is gated"), ("org/unknown", "neither a folder nor a model")]
)
def test_refusals_are_explained(name, cause):
    with HTTPServer(("127.0.0.1", 0), Refusals) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        message = locate_at(server.server_port, name)
        server.shutdown()
    assert cause in message


def test_without_the_hub_only_cached_models_are_found(instruct):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        port = unanswered.getsockname()[1]
        assert "unreachable" in locate_at(port, "org/model")
        assert locate_at(port, INSTRUCT) == "True\n"


def test_the_hub_gives_the_size_of_the_weights(instruct):
    files = locate(INSTRUCT)
    assert files.remote
    assert files.weight_bytes() == (files.folder / "model.safetensors").stat().st_size


def test_cached_models_are_listed(instruct):
    assert INSTRUCT in models_on_disk()


@pytest.mark.parametrize(
    ("name", "cause"),
    [(" ", "Name a model"), ("./no/such/folder", "no folder"), (__file__, "is a file"), ("a\0" * 300, "no folder")],
    ids=["blank", "missing", "file", "junk"],
)
def test_bad_names_are_explained(name, cause):
    with pytest.raises(InspectorError, match=cause):
        locate(name)


def test_a_link_does_not_look_at_another_machines_share():
    with network(allowed=False), pytest.raises(NeedsNetworkError):
        locate(r"\\host\share")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_during_a_download_gives_a_message(tmp_path):
    program = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))\n"
    program += "from inspector.cli.main import main; main()"
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", program, "tokenize", "a", "--tokenizer", "openai-community/gpt2"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "could not be downloaded" in result.stderr and "File too large" in result.stderr


def test_the_sampled_hash_is_the_one_that_stored_traces_hold(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(bytes(range(251)) * 3000)
    (tmp_path / "adapter_model.bin").write_bytes(bytes(range(251)) * 7)
    assert locate(tmp_path).sampled_hash() == "d08fd150f75fb131"
