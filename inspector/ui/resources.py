"""What all visitors share: loaded models and tokenizers."""

import threading
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from inspector.tokenizing.model_files import last_changed, locate

if TYPE_CHECKING:
    from inspector.backends.pool import Pool
    from inspector.tokenizing.vocabulary import Vocabulary

_first_use = threading.Lock()


def model_pool() -> "Pool":
    """The first call imports torch and transformers, whose lazy imports are not safe to race."""
    with _first_use:
        return _pool()


def pool_if_started() -> "Pool | None":
    """Never imports torch, which would stall the page."""
    return _pool() if _pool.cache_info().currsize else None


def vocabulary(name: str) -> "Vocabulary":
    return _vocabulary(name, last_changed(name))


@cache
def _pool() -> "Pool":
    from inspector.backends.pool import Pool

    return Pool()


@lru_cache(maxsize=16)
def _vocabulary(name: str, changed: int) -> "Vocabulary":
    model_pool()
    from inspector.tokenizing.vocabulary import Vocabulary

    return Vocabulary.load(locate(name))
