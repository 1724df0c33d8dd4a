"""GGUF files in a repository, fetched by the real client from a stand-in hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import huggingface_hub
import pytest
from huggingface_hub import constants

from inspector import InspectorError
from inspector.common.network import NeedsNetworkError, network
from inspector.storage.model_files import locate, models_on_disk

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "big.gguf": b"GGUF big", "q4/small[1].gguf": b"GGUF small"}
SMALL = "owner/repo/q4/small[1].gguf"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path.partition("?")[0])
        if "/resolve/" in path:
            body = FILES[path.split("/", 5)[5]]
        elif "/tree/" in path:
            entries = [{"type": "file", "path": it, "size": len(data), "oid": COMMIT} for it, data in FILES.items()]
            body = json.dumps(entries).encode()
        else:
            info = {"id": "owner/repo", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}
            body = json.dumps(info).encode()
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        settings = {"ENDPOINT": url, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": str(tmp_path)}
        for name, value in (settings | {"HF_HUB_OFFLINE": False}).items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", url)
        yield
        server.shutdown()


def test_only_the_named_file_is_downloaded_and_never_by_a_link(tmp_path):
    with network(allowed=False), pytest.raises(NeedsNetworkError):
        locate(SMALL)
    file = locate(SMALL)
    assert (file.name, file.commit, file.path.read_bytes()) == (SMALL, COMMIT, b"GGUF small")
    assert list(tmp_path.glob("*/snapshots/**/*.*")) == [file.path]
    assert models_on_disk() == [SMALL]
    with network(allowed=False):
        assert locate(SMALL) == file


@pytest.mark.parametrize("name", ["owner/repo", "owner/repo/wrong.gguf"])
def test_the_files_to_choose_from_are_listed(name):
    with pytest.raises(InspectorError) as refusal:
        locate(name)
    assert f"owner/repo/big.gguf or {SMALL}" in str(refusal.value)
