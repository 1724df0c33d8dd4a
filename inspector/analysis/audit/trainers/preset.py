"""What an audit asks of a trainer's rules. The package's docstring says how to write a preset."""

from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from importlib import import_module
from typing import Any

from inspector.analysis.audit.labelled_example import Example
from inspector.analysis.audit.row_formats import Shape, recognise
from inspector.analysis.audit.trainer_presets import PRESET_MODULES, Recipe
from inspector.common.errors import InspectorError
from inspector.findings.finding import Finding
from inspector.tokenizing.chat_template import TemplateLimitError
from inspector.tokenizing.vocabulary import Vocabulary


class Preset:
    options: Collection[str] = ("template",)
    """Which of `template`, `eos_token`, `packing` and `truncation` it follows."""
    caveat = ""
    method = ""

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, shape: Shape) -> None:
        self.vocabulary, self.recipe, self.shape = vocabulary, recipe, shape
        self.remedies: dict[str, str] = {}

    @classmethod
    def recognise(cls, record: Any) -> Shape | None:
        return recognise(record)

    @property
    def used_columns(self) -> Collection[str]:
        return self.shape.used_columns

    def label(self, record: dict[str, Any]) -> Example:
        raise NotImplementedError

    def start(self, records: list[dict[str, Any]], encoder: Executor) -> Iterator[Example | InspectorError]:
        """One outcome for each record. Work given to `encoder` runs while the next batch is read."""
        for record in records:
            try:
                yield self.label(record)
            except TemplateLimitError:  # every row would wait out the bound again
                raise
            except InspectorError as error:
                yield error

    def remarks(self) -> list[Finding]:
        return []


def preset_named(name: str) -> type[Preset]:
    if name not in PRESET_MODULES:
        raise InspectorError("An audit of a live trainer has no preset, and needs the trainer to run again.")
    preset: type[Preset] = import_module(f"{__package__}.{PRESET_MODULES[name]}").PRESET
    return preset
