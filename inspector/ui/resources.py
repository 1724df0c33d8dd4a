"""What all visitors share: loaded models and tokenizers, the queue for them, and the saved runs."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import streamlit as st

from inspector.common.errors import InspectorError
from inspector.common.progress import Progress
from inspector.hosting import sharing
from inspector.hosting.gate import VISITOR_COOKIE
from inspector.hosting.queue import Queue
from inspector.storage.model_files import last_changed, locate
from inspector.storage.run_database import SavedRuns
from inspector.trace.model_choice import ModelChoice

if TYPE_CHECKING:
    from inspector.api.model import Model
    from inspector.backends.local.model_pool import Pool
    from inspector.tokenizing.vocabulary import Vocabulary

QUEUE = Queue(places=2)  # so that one long forecast does not hold everyone up
_first_use = threading.Lock()


def model_pool() -> "Pool":
    """The first call imports torch and transformers, whose lazy imports are not safe to race."""
    with _first_use:
        return _pool()


@cache
def import_ahead() -> None:
    """Once, while the first visitor is still reading the page."""
    timer = threading.Timer(1.0, model_pool)
    timer.daemon = True
    timer.start()


def pool_if_started() -> "Pool | None":
    """Never imports torch, which would stall the page."""
    return _pool() if _pool.cache_info().currsize else None


def vocabulary(name: str) -> "Vocabulary":
    name = local_name(name)
    return _vocabulary(name, last_changed(name))


def local_name(typed: str) -> str:
    """A name whose files may be read."""
    choice = sharing.permitted(ModelChoice.parse(typed))
    if choice.server:
        raise InspectorError("A server does not give out its model's files. Choose a Hugging Face name or a folder.")
    return choice.name


@contextmanager
def shared_model(choice: ModelChoice, progress: Progress) -> Iterator["Model"]:
    """The one copy of a model, loaded if need be, once it is this caller's turn."""
    sharing.permitted(choice)
    caps = terms.caps if (terms := sharing.terms()) else None
    from inspector.api.model import Model, load

    if choice.server:
        yield Model(load(**asdict(choice), progress=progress).backend, caps)
        return
    with QUEUE.turn(progress), model_pool().use(choice, progress) as backend:
        yield Model(backend, caps)


def saved_runs() -> SavedRuns:
    return SavedRuns(visitor=st.context.cookies.get(VISITOR_COOKIE, "") if sharing.terms() else None)


@cache
def _pool() -> "Pool":
    from inspector.backends.local.model_pool import Pool

    gc.freeze()  # these libraries never become garbage, and searching them would stall a rerun now and then
    return Pool()


@lru_cache(maxsize=16)
def _vocabulary(name: str, changed: int) -> "Vocabulary":
    model_pool()
    from inspector.tokenizing.vocabulary import Vocabulary

    return Vocabulary.load(locate(name))
