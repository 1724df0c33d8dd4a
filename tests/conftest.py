from functools import cache

import pytest
from hypothesis import settings

import inspector
from tests.helpers import INSTRUCT, save_tiny_model

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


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
    from inspector.backends.decoder import Decoder

    fed, feed = [], Decoder.feed

    def counting(decoder, tokens, *arguments, **options):
        before = decoder._cached
        scores = feed(decoder, tokens, *arguments, **options)
        fed.append(decoder.ids.shape[1] - before)
        return scores

    monkeypatch.setattr(Decoder, "feed", counting)
    return fed
