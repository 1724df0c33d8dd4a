"""A real Ollama on loopback, with its models in a temporary folder. Nothing is pulled."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.request import Request, urlopen

from tests.helpers import ROOT


def find_ollama():
    return shutil.which("ollama", path=f"{ROOT / '.ollama' / 'bin'}{os.pathsep}{os.environ['PATH']}")


class RealOllama:
    def __init__(self, folder, port):
        self.folder, self.url = folder, f"http://127.0.0.1:{port}"
        own = {"OLLAMA_NO_CLOUD": "1", "OLLAMA_HOST": self.url, "OLLAMA_MODELS": str(folder / "models")}
        self.environment = os.environ | own | {"HOME": str(folder)}

    def create(self, name, modelfile):
        path = self.folder / f"{name}.Modelfile"
        path.write_text(modelfile, "utf-8")
        subprocess.run(
            [find_ollama(), "create", name, "-f", path], env=self.environment, check=True, capture_output=True
        )
        return f"{name}@{self.url}"

    def post(self, path, **body):
        with urlopen(Request(self.url + path, json.dumps(body | {"stream": False}).encode()), timeout=120) as response:
            return json.load(response)


@contextmanager
def serving_ollama(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        ollama = RealOllama(folder, probe.getsockname()[1])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen([find_ollama(), "serve"], env=ollama.environment, start_new_session=True, **quiet)
    try:
        for _ in range(600):
            assert server.poll() is None, "Ollama exited"
            with suppress(OSError), urlopen(ollama.url + "/api/version", timeout=5):
                break
            time.sleep(0.1)
        yield ollama
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # its runners too
        server.wait()
