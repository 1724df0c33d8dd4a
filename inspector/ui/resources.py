"""What all visitors share: loaded models and tokenizers, the queue for them, and the saved runs."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from inspector.api.model import Model, load_choice
from inspector.api.saved_runs import SavedRuns
from inspector.backends.registry import runs_in_process
from inspector.common.errors import InspectorError
from inspector.common.network import network
from inspector.common.progress import Progress, cancellable, silent
from inspector.hosting import sharing
from inspector.hosting.gate import VISITOR_COOKIE
from inspector.hosting.queue import Queue
from inspector.storage.model_files import gguf_on_disk, last_changed, locate
from inspector.trace.model_choice import ModelChoice
from inspector.trace.trace import Trace

if TYPE_CHECKING:
    from inspector.backends.local.model_pool import Pool
    from inspector.tokenizing.vocabulary import Vocabulary

QUEUE = Queue(places=2)  # so that one long forecast does not hold everyone up
_first_use = threading.Lock()


def import_libraries() -> None:
    """Call this before using torch or transformers on any thread: their lazy imports are not safe to race."""
    with _first_use:
        _pool()


@cache
def import_ahead() -> None:
    """Once, while the first visitor is still reading the page."""
    timer = threading.Timer(1.0, import_libraries)
    timer.daemon = True
    timer.start()


def loaded_choice(trace: Trace) -> ModelChoice | None:
    """How to ask for the model that made this trace, if it is loaded. Never imports torch, which would stall a page."""
    return _pool().choice_of(trace.model) if _pool.cache_info().currsize else None


def find_token_if_loaded(trace: Trace, token: int | str) -> int:
    """A loaded model knows every spelling, and a trace alone only those that occur in it."""
    if (choice := loaded_choice(trace)) is None:
        return trace.find_token(token)
    with _pool().use(choice, silent) as backend:
        return backend.find_token(token).token_id


def vocabulary(name: str) -> "Vocabulary":
    name = local_name(name)
    return _vocabulary(name, last_changed(name))


def model_notes(typed: str) -> list[str]:
    """What to say beside a model's name. Nothing is downloaded, and a fault is left for the run to report."""
    try:
        with network(allowed=False):
            name = local_name(typed)
            return _gguf_notes(name, file.path, last_changed(str(file.path))) if (file := gguf_on_disk(name)) else []
    except InspectorError:
        return []


def local_name(typed: str) -> str:
    """A name whose files may be read."""
    choice = sharing.permitted(ModelChoice.parse(typed))
    if not runs_in_process(choice):
        raise InspectorError(
            "A server does not give out its model's files. Choose a Hugging Face name, a folder or a GGUF file."
        )
    return choice.name


@contextmanager
def shared_model(choice: ModelChoice, progress: Progress) -> Iterator[Model]:
    """The one copy of a model, loaded if need be, once it is this caller's turn."""
    sharing.permitted(choice)
    caps = terms.caps if (terms := sharing.terms()) else None
    if not runs_in_process(choice):
        model = Model(load_choice(choice, progress).backend, caps, choice)
        with cancellable(lambda: progress(f"Waiting for {choice.server}", None)):
            yield model
        return
    import_libraries()
    with QUEUE.turn(progress), _pool().use(choice, progress) as backend:
        yield Model(backend, caps, choice)


def saved_runs() -> SavedRuns:
    return SavedRuns(visitor=st.context.cookies.get(VISITOR_COOKIE, "") if sharing.terms() else None)


@cache
def _pool() -> "Pool":
    from inspector.backends.local.model_pool import Pool

    gc.freeze()  # these libraries never become garbage, and scanning them would stall a rerun now and then
    return Pool()


@lru_cache(maxsize=16)
def _gguf_notes(name: str, path: Path, changed: int) -> list[str]:
    from inspector.tokenizing.gguf_notes import gguf_notes

    return gguf_notes(path, ModelChoice(name).label)


@lru_cache(maxsize=16)
def _vocabulary(name: str, changed: int) -> "Vocabulary":
    import_libraries()
    from inspector.tokenizing.vocabulary import Vocabulary

    return Vocabulary.load(locate(name))
