"""The generation loop for a model on this machine."""

import copy
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from inspector.backends.interface import Backend, EosScorer
from inspector.backends.local.batching import batches, distinct_contexts, unfinished_rows
from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.decoder import Decoder
from inspector.backends.local.memory import release_freed_memory
from inspector.backends.local.placement import Placement
from inspector.backends.local.sampler import Sampler, SamplerOutput
from inspector.backends.local.speedups.switch import NoSpeedups, Speedups
from inspector.backends.local.step_scoring import record_steps
from inspector.common.errors import InspectorError, gist
from inspector.common.progress import check_cancelled
from inspector.tokenizing.prompt_encoding import answer_ids, encoded_prompt
from inspector.trace.model_info import ModelInfo
from inspector.trace.recording import Recording
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt, Trace

_SCORED_PER_PASS = 512  # bounds the memory that the logits take
_DONE = object()


class LocalBackend(Backend):
    """Safe to share between threads: runs interleave step by step, and no state of one reaches another."""

    _without_gradients: ClassVar[Any] = torch.inference_mode

    def __init__(
        self, checkpoint: Checkpoint, placement: Placement, network: Any, speedups: bool, fingerprint: str | None
    ) -> None:
        self.placement = placement
        self.vocabulary = checkpoint.vocabulary
        self.network = network
        self.generation_config = network.generation_config
        self._lock = threading.RLock()  # reentrant, because a dropped generator may be closed at any point
        with explaining_failures(checkpoint.files.name), torch.inference_mode():
            self.speedups = Speedups(network) if speedups else NoSpeedups(network)
        self.info = self._describe(checkpoint, fingerprint)
        release_freed_memory()

    def with_tokenizer_of(self, checkpoint: Checkpoint) -> "LocalBackend":
        """The same copy of the weights behind another tokenizer."""
        other = copy.copy(self)
        other.vocabulary, other.info = checkpoint.vocabulary, self._describe(checkpoint, self.info.fingerprint)
        return other

    @property
    def pad_id(self) -> int | None:
        """What generate() fills a batch's finished rows with."""
        pad: int | None = self.generation_config.pad_token_id
        return pad

    def encode(self, prompt: Prompt) -> Prompt:
        return encoded_prompt(self.vocabulary, prompt)

    def find_token(self, token: int | str) -> Token:
        return self.vocabulary.token(self.vocabulary.find_token(token, self.info.id_limit))

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        for batch in batches([row for row in rows if not row.done], self.network, self.speedups.shared_prefix):
            yield from self._generate_batch(batch)

    def encode_answer(self, prompt: Prompt, answer: str) -> list[int]:
        return answer_ids(self.vocabulary, prompt, answer, self.info.encoder_decoder)

    def score(self, recording: Recording, ids: list[int]) -> None:
        with self._inference():
            decoder = self.speedups.decoder([recording.start.prompt.ids])
        for given, logits in self._teacher_forced(decoder, ids):
            with self._inference():
                record_steps(logits, SamplerOutput.given(given, recording), [recording] * len(given), self.vocabulary)

    @contextmanager
    def eos_scorer(self, trace: Trace, ids: list[int]) -> Iterator[EosScorer]:
        """Computes no ranks, alternatives or entropy. Edited prompts start from the first one's KV cache."""
        original: Decoder | None = None

        def eos_probabilities(prompt: Prompt) -> list[float | None]:
            nonlocal original
            with self._inference():
                decoder = self.speedups.decoder_for_edit(prompt.ids, original)
            for _ in self._in_turns(self.speedups.prefill_edit(decoder)):
                check_cancelled()
            probabilities: list[float | None] = []
            for _, logits in self._teacher_forced(decoder, ids):
                with self._inference():
                    eos = (logits[:, list(trace.stop_ids)].logsumexp(dim=-1) - logits.logsumexp(dim=-1)).exp()
                    if eos.isnan().any():
                        raise InspectorError(f"{self.info.name} produced scores that are not numbers.")
                    probabilities += eos.clamp(max=1).tolist()
                check_cancelled()
            original = original or decoder
            return probabilities

        yield eos_probabilities

    def _teacher_forced(self, decoder: Decoder, ids: list[int]) -> Iterator[tuple[list[int], Tensor]]:
        """The ids a slice at a time, each slice with the logits that its tokens would have been chosen from."""
        for start in range(0, len(ids), _SCORED_PER_PASS):
            given = ids[start : start + _SCORED_PER_PASS]
            with self._inference():
                # The logits for a token come from feeding the one before it.
                logits = decoder.feed([ids[max(start - 1, 0) : start + len(given) - 1]], len(given))[0]
            yield given, logits

    def _describe(self, checkpoint: Checkpoint, fingerprint: str | None) -> ModelInfo:
        vocab_size = self.network.config.get_text_config(decoder=True).vocab_size
        info = checkpoint.describe(vocab_size, self.placement.dtype, str(self.placement.device), fingerprint)
        return replace(info, speedups=self.speedups.names)

    def _generate_batch(self, batch: list[Recording]) -> Iterator[None]:
        with self._inference():
            resumed = self.speedups.resume(batch)
        decoder, logits = resumed or (yield from self._prefill(batch))
        sampler = Sampler(
            batch[0].start, self.generation_config, decoder.prompt_width, decoder.device, self.speedups.top_p
        )
        try:
            yield from self._decode(decoder, logits, batch, sampler)
        except GeneratorExit:
            self._retire(decoder, batch)  # cancelled between steps, so the KV cache is consistent
            raise
        self._retire(decoder, batch)

    def _prefill(self, rows: Sequence[Recording]) -> Generator[None, None, tuple[Decoder, Tensor]]:
        """The decoder with a row for each recording, and the logits for their first new tokens."""
        contexts, context_of_row = distinct_contexts(rows)
        with self._inference():
            decoder = self.speedups.decoder([list(it.prompt) for it in contexts], rows)
            decoder.append([list(it.generated) for it in contexts])
        yield from self._in_turns(self.speedups.prefill(decoder))
        with self._inference():
            logits = decoder.feed([[] for _ in contexts])[:, -1]
            decoder.select(context_of_row)
            return decoder, logits[context_of_row]

    def _in_turns(self, work: Iterator[None]) -> Iterator[None]:
        """The work's steps, each with sole use of the network."""
        while True:
            with self._inference():
                if next(work, _DONE) is _DONE:
                    return
            yield

    def _decode(self, decoder: Decoder, logits: Tensor, rows: list[Recording], sampler: Sampler) -> Iterator[None]:
        record = partial(self._record, sampler)
        speculate = self.speedups.speculator(decoder, record)
        with self._inference():
            record(decoder.ids, logits, rows)
        yield
        while unfinished := unfinished_rows(rows):
            rows = [rows[index] for index in unfinished]
            with self._inference():
                decoder.select(unfinished)
                if not speculate(rows):
                    logits = decoder.feed([[row.steps[-1].token_id] for row in rows])[:, -1]
                    record(decoder.ids, logits, rows)
            yield

    def _record(self, sampler: Sampler, history: Tensor, logits: Tensor, rows: list[Recording]) -> None:
        """Sample the next token of each row, and add it as a step."""
        for part in self.speedups.sampling_slices(logits):
            sampled = sampler.sample(history[part], logits[part], rows[part])
            record_steps(logits[part], sampled, rows[part], self.vocabulary)

    def _retire(self, decoder: Decoder, batch: list[Recording]) -> None:
        with self._lock:
            self.speedups.retire(decoder, batch)

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """Sole use of the network. Never held across a `yield`, so that other runs can interleave."""
        with explaining_failures(self.info.name), self._lock, self._without_gradients():
            yield


@contextmanager
def explaining_failures(name: str) -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise InspectorError(f"{name} ran out of memory. Shorten the prompt or the run.") from error
    except InspectorError:
        raise
    except Exception as error:  # each architecture fails in its own way, as when it is given no image
        raise InspectorError(f"{name} failed while generating: {gist(error)}") from error
