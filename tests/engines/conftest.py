import pytest

from tests.browser.driving import serving
from tests.engines.llama_server import find_llama_server, write_gguf
from tests.helpers import INSTRUCT


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    if not (program := find_llama_server()):
        pytest.skip("llama-server is not on PATH; conda-forge's llama.cpp package has it")
    model = write_gguf(INSTRUCT, tmp_path_factory.mktemp("gguf") / "model.gguf")
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    command = [
        program,
        "--model",
        model,
        "--ctx-size",
        "2048",
        *exact,
        "--log-disable",
        "--host",
        "127.0.0.1",
        "--port",
    ]
    with serving(command, health="/health") as url:
        yield url
    model.unlink()
