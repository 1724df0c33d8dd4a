"""The points at which the generation loop can be sped up: `NoSpeedups` leaves each plain, `Speedups` fills it in."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import Tensor
from transformers import generation

from inspector.backends.local.decoder import Decoder
from inspector.backends.local.speedups import chunked_prefill
from inspector.backends.local.speedups.captured_step import CapturedSteps, can_capture
from inspector.backends.local.speedups.fast_decoder import FastDecoder
from inspector.backends.local.speedups.fused_layers import fuse_layers
from inspector.backends.local.speedups.kv_cache_reuse import RecentCaches
from inspector.backends.local.speedups.packed_weights import pack_weights
from inspector.backends.local.speedups.preallocated_cache import attention_layers, can_preallocate, is_plain
from inspector.backends.local.speedups.prefix_cache import PrefixCache
from inspector.backends.local.speedups.speculative_decoding import RecordSteps, Speculator
from inspector.backends.local.speedups.top_p import top_p_on_cpu
from inspector.trace.recording import Recording
from inspector.trace.stream import shared_length

_ROWS_IN_CPU_CACHE = 8


class NoSpeedups:
    """The network as transformers loaded it, with its own KV cache: one pass for the prompt, then one a token."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self.names: tuple[str, ...] = ()
        """The speedups in use."""

    def decoder(self, prompts: list[list[int]], rows: Sequence[Recording] = ()) -> Decoder:
        """A decoder with an empty KV cache, which will generate for `rows`."""
        return Decoder(self._network, prompts)

    def resume(self, rows: Sequence[Recording]) -> tuple[Decoder, Tensor] | None:
        """A decoder and the rows' next logits, if these can be had without a prefill."""
        return None

    def shared_prefix(self, prompts: list[list[int]]) -> int:
        """How many tokens at the start of these prompts are read once for all."""
        return 0

    def prefill(self, decoder: Decoder) -> Iterator[None]:
        """Prefill a part of the prompts at each turn. What is left goes in one pass."""
        return iter(())

    def decoder_for_edit(self, prompt: list[int], original: Decoder | None) -> Decoder:
        """A decoder for a prompt that may start as the original's does. The original is left as it is."""
        return self.decoder([prompt])

    def prefill_edit(self, decoder: Decoder) -> Iterator[None]:
        """As `prefill`, for a prompt that is read once, and so is not worth keeping."""
        return iter(())

    def top_p(self, top_p: float) -> Callable[[Tensor, Tensor], Tensor]:
        """The filter, as a logits processor."""
        processor: Callable[[Tensor, Tensor], Tensor] = generation.TopPLogitsWarper(top_p)
        return processor

    def speculator(self, decoder: Decoder, record: RecordSteps) -> Callable[[list[Recording]], bool]:
        """A function that tries to add several steps in one pass, and says whether it added any."""
        return lambda rows: False

    def sampling_slices(self, logits: Tensor) -> list[slice]:
        """The groups of rows that are sampled together."""
        return [slice(None)]

    def retire(self, decoder: Decoder, rows: Sequence[Recording]) -> None:
        """Take a decoder whose run has ended or was cancelled."""


class LoopSpeedups(NoSpeedups):
    """Those that leave the network as it is, and keep nothing from one run to the next."""

    _captured: CapturedSteps | None = None
    _prefixes: PrefixCache | None = None

    def __init__(self, network: Any) -> None:
        super().__init__(network)
        self._trial = trial = Decoder(network, [[0, 0]])
        trial.feed([[]])
        self._can_chunk = chunked_prefill.gives_same_logits(network)
        self._can_share = self._can_chunk and chunked_prefill.can_pad_in_the_middle(network)
        in_use = {
            "preallocated KV cache": can_preallocate(trial.cache),
            "chunked prefill": self._can_chunk,
            "shared prefixes": self._can_share,
            "speculative decoding": self._can_chunk,  # verifying a draft feeds several tokens at once too
            "sliced sampling": trial.device.type == "cpu",
        }
        self.names = tuple(name for name, is_used in in_use.items() if is_used)

    def decoder(self, prompts: list[list[int]], rows: Sequence[Recording] = ()) -> Decoder:
        # Most rows of a batch end early, so only a single row gets room for all of its tokens at once.
        expected_tokens = rows[0].most_to_come if len(rows) == 1 else 0
        shared = self.shared_prefix(prompts) if len(prompts) > 1 else 0
        return FastDecoder(self._network, prompts, self._captured, expected_tokens, shared)

    def shared_prefix(self, prompts: list[list[int]]) -> int:
        if not self._can_share:
            return 0
        # What the first and last in order have in common, all have. Each keeps a token, for its logits.
        return min(shared_length(min(prompts), max(prompts)), min(map(len, prompts)) - 1)

    def prefill(self, decoder: Decoder) -> Iterator[None]:
        if self._can_chunk and isinstance(decoder, FastDecoder):
            return chunked_prefill.prefill(self._network, decoder, self._prefixes)
        return super().prefill(decoder)

    def decoder_for_edit(self, prompt: list[int], original: Decoder | None) -> Decoder:
        if self._can_chunk and isinstance(original, FastDecoder):
            return original.fork(prompt)
        return super().decoder_for_edit(prompt, original)

    def prefill_edit(self, decoder: Decoder) -> Iterator[None]:
        if self._can_chunk and isinstance(decoder, FastDecoder):
            return chunked_prefill.prefill(self._network, decoder, None)
        return super().prefill_edit(decoder)

    def top_p(self, top_p: float) -> Callable[[Tensor, Tensor], Tensor]:
        if self._trial.device.type == "cpu":
            return lambda history, logits: top_p_on_cpu(top_p, logits)
        return super().top_p(top_p)

    def speculator(self, decoder: Decoder, record: RecordSteps) -> Callable[[list[Recording]], bool]:
        if self._can_chunk and isinstance(decoder, FastDecoder):
            return Speculator(decoder, record).advance
        return super().speculator(decoder, record)

    def sampling_slices(self, logits: Tensor) -> list[slice]:
        """Sampling makes many passes over the logits, and those of a few rows stay in a CPU's cache."""
        size = _ROWS_IN_CPU_CACHE if logits.device.type == "cpu" else len(logits)
        return [slice(start, start + size) for start in range(0, len(logits), size)]


class Speedups(LoopSpeedups):
    """Also rewrites the network in place, for inference only. The network never refers back to this object."""

    def __init__(self, network: Any) -> None:
        is_packed = pack_weights(network, lambda: Decoder(network, [[0, 0]]).feed([[]]))
        is_fused = fuse_layers(network)
        super().__init__(network)
        self._recent = RecentCaches()
        if can_capture(network):
            self._captured = CapturedSteps(network)
        is_restorable = not network.config.is_encoder_decoder and all(
            map(is_plain, attention_layers(self._trial.cache))
        )
        if self._can_chunk and is_restorable:
            self._prefixes = PrefixCache(self._trial.cache)
        in_use = {
            "packed weights": is_packed,
            "fused layers": is_fused,
            "captured step": self._captured,
            "prefix cache": self._prefixes,
            "KV cache reuse": True,
        }
        self.names = (*(name for name, is_used in in_use.items() if is_used), *self.names)

    def resume(self, rows: Sequence[Recording]) -> tuple[Decoder, Tensor] | None:
        return self._recent.resume(rows[0]) if len(rows) == 1 else None

    def retire(self, decoder: Decoder, rows: Sequence[Recording]) -> None:
        # The last row of a batch would hold on to the buffers of all of them.
        if len(rows) == 1 and isinstance(decoder, FastDecoder):
            self._recent.keep(decoder)
