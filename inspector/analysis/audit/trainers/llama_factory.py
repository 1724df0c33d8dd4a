"""LLaMA-Factory 0.9.5's rules for supervised fine-tuning, with its default settings."""

from collections.abc import Collection
from typing import Any

from inspector.analysis.audit.labelled_example import IGNORE_INDEX, Example, judged
from inspector.analysis.audit.row_formats import Shape
from inspector.analysis.audit.trainer_presets import Recipe
from inspector.analysis.audit.trainers.chat_rows import learns_prompts
from inspector.analysis.audit.trainers.llama_factory_rows import read_alpaca, read_chat
from inspector.analysis.audit.trainers.llama_factory_template import BUILT_IN, PairTemplate
from inspector.analysis.audit.trainers.preset import Preset
from inspector.common.errors import InspectorError
from inspector.common.wording import count, listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.tokenizing.vocabulary import Vocabulary

_OPTIONAL_COLUMNS = ("system", "history", "tools")


class LlamaFactory(Preset):
    options = ("template",)

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, shape: Shape) -> None:
        super().__init__(vocabulary, recipe, shape)
        self._is_chat = set(shape.columns) == {"messages"}
        if not self._is_chat and set(shape.columns) != {"prompt", "completion"}:
            raise InspectorError(f"The preset for LLaMA-Factory reads Alpaca, ShareGPT and messages, not {shape.name}.")
        self._learns_prompts = learns_prompts(recipe, "LLaMA-Factory")
        self._template = PairTemplate(vocabulary, recipe.template)
        if self._learns_prompts and self._template.efficient_eos:
            raise InspectorError("LLaMA-Factory refuses train_on_prompt with a template that writes no turn end.")
        self._columns_seen: set[str] = set()
        self._cut_prompts, self._has_tools = 0, False

    @property
    def used_columns(self) -> Collection[str]:
        return {*self.shape.columns.values(), "system", "tools", *(() if self._is_chat else ("input", "history"))}

    def label(self, record: dict[str, Any]) -> Example:
        columns = self.shape.columns
        self._columns_seen.update(it for it in self.used_columns if it in record)
        if self._is_chat:
            dialogue = read_chat(record, columns["messages"])
        else:
            dialogue = read_alpaca(record, columns["prompt"], columns["completion"])
        self._has_tools |= dialogue.has_tools
        pairs = self._template.encode(dialogue)
        whole, kept = self._example(pairs), self._cut(pairs)
        if kept == pairs:
            return whole
        # The cut falls inside the row, so the example holds only the tokens that are kept.
        example = self._example(kept)
        (source, target), (whole_source, whole_target) = kept[-1], pairs[len(kept) - 1]
        lost_answer = self._template.efficient_eos and target != whole_target
        if whole.status == "ok" and (example.status != "ok" or lost_answer or len(kept) < len(pairs)):
            example.status, example.earlier = "truncated", False
        self._cut_prompts += bool(target) and source != whole_source
        example.needed_length = whole.needed_length
        return example

    def _cut(self, pairs: list[tuple[list[int], list[int]]]) -> list[tuple[list[int], list[int]]]:
        room, kept = self.recipe.max_length - self._template.efficient_eos, []
        for source, target in pairs:
            if room <= 0:
                break
            source_length, target_length = shared_cutoff(len(source), len(target), room)
            kept.append((source[:source_length], target[:target_length]))
            room -= source_length + target_length
        return kept

    def _example(self, pairs: list[tuple[list[int], list[int]]]) -> Example:
        ids: list[int] = []
        labels: list[int] = []
        ends: list[int | None] = []
        for source, target in pairs:
            labels += source if self._learns_prompts else [IGNORE_INDEX] * len(source)
            if self._template.efficient_eos and ids and source:  # the next turn's first token is labelled as EOS
                labels[len(ids)], ends[-1] = self._template.eos_id, len(ids)
            ids += source + target
            labels += target
            stop = self._template.stop_in(target)
            ends.append(None if stop is None else len(ids) - len(target) + stop)
        if self._template.efficient_eos:
            ids, labels = [*ids, self._template.eos_id], [*labels, self._template.eos_id]
            ends[-1] = len(ids) - 1
        example = judged(ids, labels, ends, len(ids))
        example.needed_length = len(ids) + (ends[-1] is None)  # any less, and the cut may fall anywhere
        return example

    def remarks(self) -> list[Finding]:
        title, remedy = "The audit follows LLaMA-Factory 0.9.5's defaults.", "Check these against your config."
        found = [Finding.of(rules.TRAINER_UNKNOWN, title, " ".join(self._assumptions()), remedy, severity="note")]
        if self._template.name == "empty":
            title = "LLaMA-Factory's template “empty” adds no EOS."
            evidence = "It is used when the config names no template and the tokenizer has none."
            remedy = "Name one in the config, such as `template: default`, and give the audit the same."
            found.append(Finding.of(rules.TRAINER_UNKNOWN, title, evidence, remedy))
        if self._cut_prompts:
            title = f"LLaMA-Factory cuts the end off a prompt in {count(self._cut_prompts, 'row')}."
            evidence = "It shares cutoff_len between prompt and answer, so the answer follows a broken-off prompt."
            found.append(Finding.of(rules.TEXT_DROPPED, title, evidence, "Raise cutoff_len, or shorten those rows."))
        return found

    def _assumptions(self) -> list[str]:
        said = [f"It assumed a `cutoff_len` of {self.recipe.max_length:,}, no packing and no `mask_history`."]
        if self._template.name not in BUILT_IN:
            named = f"template {quote(self._template.name)}" if self._template.name else "template for this model"
            said.append(f"It took LLaMA-Factory's {named} to write what the tokenizer's chat template does.")
        if self._template.efficient_eos:
            said.append("That writes no turn end, so it assumed `efficient_eos`, which only a named template has.")
        if optional := [quote(it) for it in _OPTIONAL_COLUMNS if it in self._columns_seen]:
            said.append(f"It read {listed(optional)}, which LLaMA-Factory reads only if dataset_info.json says so.")
        if not self._is_chat and "input" not in self._columns_seen:
            said.append("With no “input” column, dataset_info.json must list the columns, or LLaMA-Factory fails.")
        if self._is_chat:
            said.append("It took dataset_info.json to give the formatting, column and tags that fit the file.")
        if self._has_tools:
            said.append("Tools and calls were counted as their JSON, and its own wording of them is usually longer.")
        return said


def shared_cutoff(source: int, target: int, room: int) -> tuple[int, int]:
    """How much of a prompt and its answer is kept. One under half the room stays whole; else both shrink alike."""
    if source + target <= room:
        return source, target
    if 2 * target < room:
        kept = target
    elif 2 * source < room:
        kept = room - source
    else:
        kept = int(room * (target / (source + target)))
    return room - kept, kept


PRESET = LlamaFactory
