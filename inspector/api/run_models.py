"""Opening the models of a training run, one at a time."""

from functools import cache, partial

from inspector.analysis.tracking.tracking_result import TrackRequest
from inspector.api.model import Model
from inspector.api.wrap import wrap
from inspector.backends.local.checkpoint import Checkpoint, read_checkpoint
from inspector.backends.local.loading import LoadingPlan, load_local
from inspector.backends.local.placement import place
from inspector.backends.local.shared_base import SharedBase
from inspector.common.errors import InspectorError
from inspector.common.progress import Progress
from inspector.storage.model_files import GgufFile, ModelFiles, locate
from inspector.storage.run_folders import RunFolder, SavedModel


class RunModels:
    def __init__(self, run: RunFolder, request: TrackRequest, progress: Progress) -> None:
        self._choice, self._progress = request.run, progress
        self._locate = cache(partial(locate, progress=progress))
        self._shared = SharedBase(request.run, progress)
        self._named_base = self._locate(request.base.name) if request.base else None
        if isinstance(self._named_base, GgufFile):
            raise InspectorError("The base must be the checkpoint that the run started from, not a GGUF file.")
        self._tokenizer = self._locate(request.run.tokenizer) if request.run.tokenizer else run.tokenizer
        self._adapters = [it.files for it in run.models if it.files.is_adapter]
        self._start = None
        if (self._named_base or self._adapters) and run.models[0].step != 0:
            self._start = SavedModel("base model", 0, self._named_base or self._adapters[0])
        self.has_implied_base = bool(self._start and self._adapters)
        self.saved = [self._start, *run.models] if self._start else run.models

    def open(self, saved: SavedModel) -> Model:
        if saved is self._start and self._adapters:
            return self._bare_base()
        checkpoint = self._read(saved.files, is_start=saved is self._start)
        if saved.files.is_adapter:
            return wrap(
                self._shared.under(checkpoint), checkpoint.vocabulary.tokenizer, name=saved.name, speedups=False
            )
        self._shared.release()
        placement = place(checkpoint, self._choice.dtype, self._choice.device)
        # Speedups take longer to set up than one pass over each answer saves.
        return Model(load_local(LoadingPlan(checkpoint, placement, speedups=False), self._progress))

    def _bare_base(self) -> Model:
        """The base of the first adapter that can be read, behind that adapter's tokenizer and template."""
        for files in self._adapters:
            try:
                checkpoint = self._read(files)
                network = self._shared.under(checkpoint, with_adapter=False)
            except InspectorError:
                if files is self._adapters[-1]:
                    raise
            else:
                break
        return wrap(network, checkpoint.vocabulary.tokenizer, name=checkpoint.base.name, speedups=False)

    def _read(self, files: ModelFiles, is_start: bool = False) -> Checkpoint:
        base = self._base_of(files)
        # The start reads the answers as the run did, even if the run changed the template.
        preferred = (self._tokenizer, files) if is_start else (files, self._tokenizer, base, self._named_base)
        holder = next((it for it in preferred if it and it.has_tokenizer), None)
        if holder is None and files.has("config.json"):
            raise InspectorError(f"{files.name} holds no tokenizer, nor does its run. Name a tokenizer or a base.")
        return read_checkpoint(files, None, self._progress, base=base, tokenizer_files=holder)

    def _base_of(self, files: ModelFiles) -> ModelFiles:
        adapter = files.read_json("adapter_config.json")
        if adapter is None or files.weight_files():
            return files
        if self._named_base:
            return self._named_base
        name, revision = adapter.get("base_model_name_or_path"), adapter.get("revision")
        try:
            return self._locate(str(name or ""), str(revision) if revision else None)
        except InspectorError as error:
            raise InspectorError(f"The base model of {files.name} is not found, so name it. {error}") from None
