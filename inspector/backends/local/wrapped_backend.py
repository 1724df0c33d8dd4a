"""The local back end over a model that the caller loaded, and may be training."""

import copy
import json
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from transformers import GenerationMixin, PreTrainedModel, PreTrainedTokenizerBase

from inspector.backends.interface import EosScorer
from inspector.backends.local.architecture import check_supported
from inspector.backends.local.borrowing import borrowed
from inspector.backends.local.checkpoint import Checkpoint
from inspector.backends.local.decoder import input_device
from inspector.backends.local.live_fingerprint import live_fingerprint
from inspector.backends.local.local_backend import LocalBackend, explaining_failures
from inspector.backends.local.speedups.switch import LoopSpeedups, NoSpeedups
from inspector.backends.local.uncached_decoder import Uncached, changes_inputs
from inspector.common.errors import InspectorError
from inspector.storage.model_files import ModelFiles
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.model_choice import short_name
from inspector.trace.recording import Recording
from inspector.trace.trace import Trace


class WrappedBackend(LocalBackend):
    """Runs take turns, because each holds the model in eval mode until it ends."""

    # Tensors made in inference mode cannot be trained through, and a layer may keep one.
    _without_gradients = torch.no_grad

    def __init__(self, model: Any, tokenizer: Any, name: str | None, speedups: bool) -> None:
        self.network = _network_in(model)
        # PEFT's wrapper may hold weights and a generation config of its own. The other wrappers hold neither.
        self._outermost = next((it for it in model.modules() if _is_peft_model(it)), self.network)
        self._wants_speedups = speedups
        self._tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a multimodal processor holds one
        if not isinstance(self._tokenizer, PreTrainedTokenizerBase):
            raise InspectorError(f"wrap needs the model's transformers tokenizer, not {type(tokenizer).__name__}.")
        self._name = name or f"{short_name(self.network.name_or_path) or type(self.network).__name__} (in memory)"
        self._lock = threading.RLock()
        self._tokenizer_state: object = None
        self._model_state: object = None
        self.refresh()

    def refresh(self) -> None:
        """Bring `info` up to date with the caller's model and tokenizer. Only what has changed is read again."""
        with self._lock, explaining_failures(self._name):
            self._check_traceable()
            network = self.network
            self.generation_config = self._outermost.generation_config
            tokenizer_state = _tokenizer_state(self._tokenizer)
            if tokenizer_state != self._tokenizer_state:
                # A copy, because encoding resets a tokenizer's padding and truncation.
                self.vocabulary = Vocabulary(copy.deepcopy(self._tokenizer), self._name)
                self._tokenizer_state = tokenizer_state
            files = _UnsavedFiles(self._name, network.config.to_json_string(False), _as_json(self.generation_config))
            layers = (len(list(network.modules())), self._adapter_changes_inputs())
            state = (tokenizer_state, files, self._dtype(), input_device(network), layers)
            if state != self._model_state:
                self._read_model(cast(ModelFiles, files))
                self._model_state = state
            self.info = replace(self.info, fingerprint=live_fingerprint(self._outermost))

    def generate(self, rows: Sequence[Recording]) -> Generator[None, None, None]:
        with self._lock:
            self.refresh()
            if any(row.start.model.fingerprint != self.info.fingerprint for row in rows):
                raise InspectorError(f"The weights in {self._name} have changed since this run was set up.")
            with self._borrowed():
                yield from super().generate(rows)

    def score(self, recording: Recording, ids: list[int]) -> None:
        with self._borrowed():
            super().score(recording, ids)

    @contextmanager
    def eos_scorer(self, trace: Trace, ids: list[int]) -> Iterator[EosScorer]:
        with self._borrowed(), super().eos_scorer(trace, ids) as scorer:
            yield scorer

    @contextmanager
    def _borrowed(self) -> Iterator[None]:
        with self._lock, borrowed(self._outermost):
            yield

    def _read_model(self, files: ModelFiles) -> None:
        network = self.network
        if self._adapter_changes_inputs():
            self.speedups = Uncached(network, self._outermost)
        else:
            with self._borrowed(), torch.no_grad():
                self.speedups = LoopSpeedups(network) if self._wants_speedups else NoSpeedups(network)
        checkpoint = Checkpoint(files, files, network.config, self.generation_config, [], self.vocabulary)
        vocab_size = network.config.get_text_config(decoder=True).vocab_size
        info = checkpoint.describe(vocab_size, self._dtype(), str(input_device(network)), None)
        self.info = replace(info, speedups=self.speedups.names, capabilities=replace(info.capabilities, reloads=False))

    def _dtype(self) -> str:
        """The caller's autocast applies, as it does to generate()."""
        device = input_device(self.network).type
        cast_to = f" autocast to {torch.get_autocast_dtype(device)}" if torch.is_autocast_enabled(device) else ""
        return f"{self.network.dtype}{cast_to}".replace("torch.", "")

    def _check_traceable(self) -> None:
        check_supported(self._name, self.network.config)
        if self.network.config.model_type == "rwkv":
            raise InspectorError(f"{self._name} rescales its own weights in eval mode. Save it, and use `load`.")

    def _adapter_changes_inputs(self) -> bool:
        return self._outermost is not self.network and changes_inputs(self._outermost.active_peft_config)


@dataclass(frozen=True)
class _UnsavedFiles:
    """The two configuration files that `save_pretrained` would write, for `Checkpoint` to read."""

    name: str
    config: str
    generation_config: str
    commit: None = None

    def has(self, file: str) -> bool:
        return file in ("config.json", "generation_config.json")

    def read_json(self, file: str) -> Any:
        return json.loads(getattr(self, file.removesuffix(".json"))) if self.has(file) else None


def _network_in(model: Any) -> Any:
    """The transformers model inside any wrappers: PEFT's, torch.compile's, DistributedDataParallel's."""
    for module in model.modules() if isinstance(model, torch.nn.Module) else ():
        if isinstance(module, PreTrainedModel) and isinstance(module, GenerationMixin):
            return module
    raise InspectorError(
        f"wrap needs a transformers model that can generate text, not {type(model).__name__}. "
        "To load one by name, use `load`."
    )


def _is_peft_model(module: torch.nn.Module) -> bool:
    """By class, since wrappers pass attributes through, and without importing peft, which is slow."""
    return hasattr(type(module), "active_peft_config")


def _as_json(generation_config: Any) -> str:
    return json.dumps(generation_config.to_dict(), default=str)


def _tokenizer_state(tokenizer: Any) -> object:
    """What decides the tokens of a prompt, and which of them end a turn."""
    added = {token_id: (token.content, token.special) for token_id, token in tokenizer.added_tokens_decoder.items()}
    flags = [getattr(tokenizer, name, None) for name in ("add_bos_token", "add_eos_token", "split_special_tokens")]
    return added, flags, tokenizer.all_special_ids, dict(tokenizer.special_tokens_map), str(tokenizer.chat_template)
