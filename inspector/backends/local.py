"""The generation loop for a model on this machine."""

import copy
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from inspector.backends.checkpoint import Checkpoint
from inspector.backends.decoder import Decoder
from inspector.backends.placement import Placement
from inspector.backends.prepack import prepack
from inspector.backends.sampler import Sampler
from inspector.backends.scoring import record_steps
from inspector.backends.weights import load_weights
from inspector.core.errors import InspectorError, gist
from inspector.core.progress import Progress
from inspector.core.recording import Recording

_KEPT_CACHES = 4
_KEPT_CACHE_BYTES = 512 * 2**20


class LocalBackend:
    """Safe to share: callers take turns step by step, and no state of one run reaches another."""

    def __init__(self, checkpoint: Checkpoint, placement: Placement, progress: Progress) -> None:
        self.placement = placement
        self.vocabulary = checkpoint.vocabulary
        self.network = load_weights(checkpoint, placement, progress)
        text_config = self.network.config.get_text_config(decoder=True)
        self.info = checkpoint.describe(text_config.vocab_size, placement.dtype, str(placement.device))
        self.prepacked = prepack(self.network)
        self._turn = threading.Lock()
        self._kept: list[Decoder] = []

    def with_tokenizer_of(self, checkpoint: Checkpoint) -> "LocalBackend":
        """The same copy of the weights behind another tokenizer."""
        twin = copy.copy(self)
        twin.vocabulary = checkpoint.vocabulary
        twin.info = checkpoint.describe(self.info.vocab_size, self.placement.dtype, str(self.placement.device))
        return twin

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        """Add steps to the rows until each is done, yielding after every step. Stop iterating to cancel.

        The rows must share their settings and their number of steps; prompts, seeds and brakes may differ.
        """
        rows = [row for row in rows if not row.done]
        if not rows:
            return
        with self._my_turn():
            decoder, scores = self._resume(rows[0]) or self._prefill(rows)
        sampler = Sampler(rows[0].start, self.network.generation_config, decoder.lead, self.placement.device)
        try:
            while True:
                with self._my_turn():
                    choice = sampler.choose(decoder.ids, scores, rows)
                    record_steps(scores, choice, rows, self.vocabulary)
                yield
                running = [index for index, row in enumerate(rows) if not row.done]
                if not running:
                    break
                rows = [rows[index] for index in running]
                with self._my_turn():
                    decoder.select(running)
                    scores = decoder.feed([[choice.tokens[index]] for index in running])[:, -1]
        except GeneratorExit:
            pass  # cancelled between steps, so the cache is sound and worth keeping
        self._keep(decoder)

    def _prefill(self, rows: Sequence[Recording]) -> tuple[Decoder, Tensor]:
        """Run each distinct prompt once, then fan out to the rows that share it."""
        keys = [(tuple(row.start.prompt.ids), tuple(row.ids)) for row in rows]
        place = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        decoder = Decoder(self.network, [list(prompt) for prompt, _ in place])
        scores = decoder.feed([list(generated) for _, generated in place])[:, -1]
        copies = [place[key] for key in keys]
        decoder.select(copies)
        return decoder, scores[copies]

    def _resume(self, row: Recording) -> tuple[Decoder, Tensor] | None:
        """Go on from a kept cache. A fresh run never does: its rounding must not depend on earlier visitors."""
        wanted, prompt = row.ids, row.start.prompt.ids
        usable = [kept for kept in self._kept if wanted and kept.prompts == [prompt]]
        if not usable:
            return None
        decoder = max(usable, key=lambda kept: _shared_length(kept.generated, wanted))
        if decoder.generated != wanted[:-1] and not decoder.can_rewind():
            return None
        shared = _shared_length(decoder.generated, wanted[:-1])
        self._kept.remove(decoder)
        decoder.rewind(shared)
        return decoder, decoder.feed([wanted[shared:]])[:, -1]

    def _keep(self, decoder: Decoder) -> None:
        with self._turn:
            if len(decoder.prompts) == 1:
                self._kept.append(decoder)
            while len(self._kept) > _KEPT_CACHES or sum(kept.size for kept in self._kept) > _KEPT_CACHE_BYTES:
                del self._kept[0]

    @contextmanager
    def _my_turn(self) -> Iterator[None]:
        try:
            with self._turn, torch.inference_mode():
                yield
        except (RuntimeError, MemoryError, IndexError) as error:
            if "memory" in f"{type(error).__name__} {error}".lower():
                raise InspectorError(f"{self.info.name} ran out of memory. Shorten the prompt or the run.") from error
            raise InspectorError(f"{self.info.name} failed while generating: {gist(error)}") from error


def _shared_length(a: list[int], b: list[int]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
