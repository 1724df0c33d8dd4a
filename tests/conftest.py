from functools import cache

import pytest
from hypothesis import settings

import inspector
from tests.fake_server import FakeServer
from tests.helpers import INSTRUCT, save_tiny_model

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """No test, and no server that one starts, touches the developer's saved runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOP_INSPECTOR_DATA", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def load():
    return cache(lambda name: inspector.load(name, device="cpu"))


@pytest.fixture(scope="session")
def instruct(load):
    return load(INSTRUCT)


@pytest.fixture(scope="session")
def hello(instruct):
    return instruct.trace("Say hello.", overrun=12)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=96)


@pytest.fixture(scope="session")
def tiny(load, tiny_folder):
    return load(tiny_folder)


@pytest.fixture
def forward_passes(monkeypatch):
    """The number of tokens fed in each call to any model."""
    from inspector.backends.local.decoder import Decoder

    fed, feed = [], Decoder.feed

    def counting(decoder, tokens, *arguments, **options):
        before = decoder._cached
        scores = feed(decoder, tokens, *arguments, **options)
        fed.append(decoder.ids.shape[1] - before)
        return scores

    monkeypatch.setattr(Decoder, "feed", counting)
    return fed


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    from tests.engines.llama_server import find_llama_server, serving_gguf, write_gguf

    if not find_llama_server():
        pytest.skip("llama-server is not on PATH; conda-forge's llama.cpp package has it")
    model = write_gguf(INSTRUCT, tmp_path_factory.mktemp("gguf") / "model.gguf")
    with serving_gguf(model) as url:
        yield url
    model.unlink()


@pytest.fixture
def fake():
    with FakeServer() as server:
        yield server
