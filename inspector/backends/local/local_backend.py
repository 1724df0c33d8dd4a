"""The generation loop for a model on this machine."""

import copy
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from inspector.backends.local.batching import batches
from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.decoder import Decoder
from inspector.backends.local.memory import release_freed_memory
from inspector.backends.local.placement import Placement
from inspector.backends.local.sampler import Choice, Sampler
from inspector.backends.local.speedups.chunked_prefill import allows_any_split
from inspector.backends.local.speedups.fused_layers import take_shortcuts
from inspector.backends.local.speedups.packed_weights import prepack
from inspector.backends.local.speedups.prompt_lookup import Guesser
from inspector.backends.local.step_scoring import record_steps
from inspector.common.errors import InspectorError, gist
from inspector.tokenizing.prompt_encoding import encoded_prompt
from inspector.trace.recording import Recording
from inspector.trace.settings import Sampling
from inspector.trace.stream import shared_length
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt

_SCORED_AT_ONCE = 512
_READ_AT_ONCE = 1_024
_ROWS_IN_CPU_CACHE = 8
_KEPT_CACHES = 4
_KEPT_CACHE_BYTES = 512 * 2**20


class LocalBackend:
    """Safe to share: callers take turns step by step, and no state of one run reaches another."""

    def __init__(self, checkpoint: Checkpoint, placement: Placement, network: Any) -> None:
        self.placement = placement
        self.vocabulary = checkpoint.vocabulary
        self.network = network
        text_config = self.network.config.get_text_config(decoder=True)
        self.info = checkpoint.describe(text_config.vocab_size, placement.dtype, str(placement.device))
        self._turn = threading.RLock()  # reentrant, because a dropped generator may be closed at any point
        self._kept: list[Decoder] = []
        with self._my_turn():
            prepack(network, lambda: Decoder(network, [[0, 0]]).feed([[]]))
            take_shortcuts(network)
            self.any_split = allows_any_split(network)
            release_freed_memory()

    def with_tokenizer_of(self, checkpoint: Checkpoint) -> "LocalBackend":
        """The same copy of the weights behind another tokenizer."""
        twin = copy.copy(self)
        twin.vocabulary = checkpoint.vocabulary
        twin.info = checkpoint.describe(self.info.id_limit, self.placement.dtype, str(self.placement.device))
        return twin

    def encode(self, prompt: Prompt) -> Prompt:
        return encoded_prompt(self.vocabulary, prompt)

    def find_token(self, token: int | str) -> Token:
        return self.vocabulary.token(self.vocabulary.find_token(token, self.info.id_limit))

    def check(self, sampling: Sampling) -> None:
        """Every setting applies here."""

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        for batch in batches([row for row in rows if not row.done], self.network):
            yield from self._generate_batch(batch)

    def score(self, row: Recording, ids: list[int]) -> None:
        """Record these tokens as if they had been generated, a pass of the model for every few hundred."""
        with self._my_turn():
            decoder = Decoder(self.network, [row.start.prompt.ids])
        for start in range(0, len(ids), _SCORED_AT_ONCE):
            given = ids[start : start + _SCORED_AT_ONCE]
            with self._my_turn():
                scores = decoder.feed([ids[max(start - 1, 0) : start + len(given) - 1]], len(given))[0]
                record_steps(scores, Choice.given(given, row), [row] * len(given), self.vocabulary)

    def _generate_batch(self, rows: list[Recording]) -> Iterator[None]:
        is_alone = len(rows) == 1
        with self._my_turn():
            resumed = self._resume(rows[0]) if is_alone else None
        decoder, scores = resumed or (yield from self._prefill(rows))
        sampler = Sampler(rows[0].start, self.network.generation_config, decoder.lead, self.placement.device)
        try:
            self._record(decoder.ids, scores, rows, sampler)
            yield
            while len(running := _running(rows)) > 1:
                rows = [rows[index] for index in running]
                with self._my_turn():
                    decoder.select(running)
                    scores = decoder.feed([[row.steps[-1].token_id] for row in rows])[:, -1]
                self._record(decoder.ids, scores, rows, sampler)
                yield
            if running:
                with self._my_turn():
                    decoder.select(running)
                yield from self._generate_alone(decoder, rows[running[0]], sampler)
        except GeneratorExit:
            self._keep(decoder, is_alone)  # cancelled between steps, so the cache is sound
            raise
        self._keep(decoder, is_alone)

    def _generate_alone(self, decoder: Decoder, row: Recording, sampler: Sampler) -> Iterator[None]:
        """One row leaves the processor waiting on memory, so the spare work goes into checking guesses."""
        guesser, ids = Guesser(), row.start.prompt.ids + row.ids
        while not row.done:
            guesses = guesser.guess(ids)[: row.most_to_come - 1] if self.any_split else []
            guesses = guesses if guesses and decoder.can_rewind(ahead=1 + len(guesses)) else []
            with self._my_turn():
                scores = decoder.feed([[ids[-1], *guesses]], scored=1 + len(guesses))
            for position, guess in enumerate([*guesses, None]):
                self._record(decoder.ids[:, : decoder.lead + len(row.steps)], scores[:, position], [row], sampler)
                ids.append(row.steps[-1].token_id)
                if row.done or ids[-1] != guess:
                    break
            if guesses:
                guesser.learn(all_right=guess is None)
                decoder.rewind(len(row.steps) - 1)
            yield

    def _record(self, history: Tensor, scores: Tensor, rows: list[Recording], sampler: Sampler) -> None:
        # A few rows' scores stay in a CPU's cache through all the passes over them.
        stride = _ROWS_IN_CPU_CACHE if scores.device.type == "cpu" else len(rows)
        with self._my_turn():
            for part in (slice(start, start + stride) for start in range(0, len(rows), stride)):
                choice = sampler.choose(history[part], scores[part], rows[part])
                record_steps(scores[part], choice, rows[part], self.vocabulary)

    def _prefill(self, rows: Sequence[Recording]) -> Generator[None, None, tuple[Decoder, Tensor]]:
        """Run each distinct prompt once, then fan out to the rows that share it."""
        keys = [(tuple(row.start.prompt.ids), tuple(row.ids)) for row in rows]
        place = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        expected = rows[0].most_to_come * (len(rows) == 1)
        with self._my_turn():
            decoder = Decoder(self.network, [list(prompt) for prompt, _ in place], expected)
            decoder.append([list(generated) for _, generated in place])
        while self.any_split:  # a long prompt can then be cancelled, and lets other visitors take turns
            with self._my_turn():
                if not decoder.read_part(max(1, _READ_AT_ONCE // len(place))):
                    break
            yield
        copies = [place[key] for key in keys]
        with self._my_turn():
            scores = decoder.feed([[]] * len(place))[:, -1]
            decoder.select(copies)
            return decoder, scores[copies]

    def _resume(self, row: Recording) -> tuple[Decoder, Tensor] | None:
        """Go on from a kept cache. A fresh run never does: its rounding must not depend on earlier visitors."""
        wanted, prompt = row.ids, row.start.prompt.ids
        usable = [kept for kept in self._kept if wanted and kept.prompts == [prompt]]
        if not usable:
            return None
        decoder = max(usable, key=lambda kept: shared_length(kept.generated, wanted))
        if decoder.generated != wanted[:-1] and not decoder.can_rewind():
            return None
        shared = shared_length(decoder.generated, wanted[:-1])
        self._kept.remove(decoder)
        decoder.rewind(shared)
        return decoder, decoder.feed([wanted[shared:]])[:, -1]

    def _keep(self, decoder: Decoder, was_alone: bool) -> None:
        with self._turn:
            if was_alone:  # the last row of a batch would hold on to the buffers of them all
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


def _running(rows: list[Recording]) -> list[int]:
    """The indexes of unfinished rows. The last ones fill the gaps, so that few rows change place."""
    unfinished = [index for index, row in enumerate(rows) if not row.done]
    count = len(unfinished)
    return [unfinished.pop() if rows[index].done else index for index in range(count)]
