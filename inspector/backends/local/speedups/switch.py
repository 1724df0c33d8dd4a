"""The points at which the generation loop can be sped up: `NoSpeedups` leaves each plain, `Speedups` fills it in."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from inspector.backends.local.decoder import Decoder
from inspector.backends.local.speedups import chunked_prefill
from inspector.backends.local.speedups.direct_calls import DirectCalls, expose_attributes
from inspector.backends.local.speedups.fast_decoder import FastDecoder
from inspector.backends.local.speedups.fused_layers import fuse_layers
from inspector.backends.local.speedups.kv_cache_reuse import RecentCaches
from inspector.backends.local.speedups.packed_weights import pack_weights
from inspector.backends.local.speedups.preallocated_cache import can_preallocate
from inspector.backends.local.speedups.speculative_decoding import RecordSteps, Speculator
from inspector.trace.recording import Recording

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

    def prefill_chunk(self, decoder: Decoder) -> bool:
        """Prefill a part of the prompts. False if the rest is to go in one pass."""
        return False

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

    def __init__(self, network: Any, direct_calls: DirectCalls | None = None) -> None:
        super().__init__(network)
        self._direct_calls = direct_calls
        trial = Decoder(network, [[0, 0]])
        trial.feed([[]])
        self._can_chunk = chunked_prefill.gives_same_logits(network, self._direct_calls)
        in_use = {
            "preallocated KV cache": can_preallocate(trial.cache),
            "chunked prefill": self._can_chunk,
            "speculative decoding": self._can_chunk,  # verifying a draft feeds several tokens at once too
            "sliced sampling": trial.device.type == "cpu",
        }
        self.names = tuple(name for name, is_used in in_use.items() if is_used)

    def decoder(self, prompts: list[list[int]], rows: Sequence[Recording] = ()) -> Decoder:
        # Most rows of a batch end early, so only a single row gets room for all of its tokens at once.
        expected_tokens = rows[0].most_to_come if len(rows) == 1 else 0
        return FastDecoder(self._network, prompts, self._direct_calls, expected_tokens)

    def prefill_chunk(self, decoder: Decoder) -> bool:
        return self._can_chunk and chunked_prefill.prefill_chunk(decoder)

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
        expose_attributes(network)
        super().__init__(network, DirectCalls(network))
        self._recent = RecentCaches()
        rewrites = {"packed weights": is_packed, "fused layers": is_fused, "direct module calls": True}
        self.names = (*(name for name, is_used in rewrites.items() if is_used), "KV cache reuse", *self.names)

    def resume(self, rows: Sequence[Recording]) -> tuple[Decoder, Tensor] | None:
        return self._recent.resume(rows[0]) if len(rows) == 1 else None

    def retire(self, decoder: Decoder, rows: Sequence[Recording]) -> None:
        # The last row of a batch would hold on to the buffers of all of them.
        if len(rows) == 1 and isinstance(decoder, FastDecoder):
            self._recent.keep(decoder)
