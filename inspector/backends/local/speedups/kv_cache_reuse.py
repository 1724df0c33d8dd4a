"""The KV caches of recent runs, so that extending or branching one needs no new prefill."""

from torch import Tensor

from inspector.backends.local.speedups.fast_decoder import FastDecoder
from inspector.trace.recording import Recording
from inspector.trace.stream import shared_length

_MOST_CACHES = 4
_MOST_BYTES = 512 * 2**20


class RecentCaches:
    def __init__(self) -> None:
        self.decoders: list[FastDecoder] = []  # oldest first

    def keep(self, decoder: FastDecoder) -> None:
        self.decoders.append(decoder)
        while len(self.decoders) > _MOST_CACHES or sum(kept.cache_bytes for kept in self.decoders) > _MOST_BYTES:
            del self.decoders[0]

    def resume(self, row: Recording) -> tuple[FastDecoder, Tensor] | None:
        """A kept decoder brought up to the row's last step, and the next logits.

        A run with no steps yet gets none, so that its rounding does not depend on earlier runs.
        """
        wanted, prompt = row.ids, row.start.prompt.ids
        usable = [kept for kept in self.decoders if wanted and kept.prompts == [prompt]]
        if not usable:
            return None
        decoder = max(usable, key=lambda kept: shared_length(kept.generated, wanted))
        if decoder.generated != wanted[:-1] and not decoder.can_rewind():
            return None
        shared = shared_length(decoder.generated, wanted[:-1])
        self.decoders.remove(decoder)
        decoder.rewind(shared)
        return decoder, decoder.feed([wanted[shared:]])[:, -1]
