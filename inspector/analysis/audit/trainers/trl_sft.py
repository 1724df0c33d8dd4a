"""TRL 1.21's SFTTrainer, and its DPOTrainer for preference pairs.

Where TRL would fail on a file or misread it, a finding gives the conversion, and the figures are of the converted rows.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from inspector.analysis.audit.labelled_example import Example, TrainerFailsError
from inspector.analysis.audit.labelling import Labeller
from inspector.analysis.audit.row_formats import CHOSEN, PAIRS, Row, Shape, as_messages, recognise
from inspector.analysis.audit.trainer_presets import PRESET_OPTIONS, Recipe
from inspector.analysis.audit.trainers.trl_columns import (
    is_chat,
    is_sharegpt,
    misses_question,
    refusal,
    unconverted_roles,
)
from inspector.analysis.audit.trainers.trl_conversions import JOIN_PARTS, conversion
from inspector.analysis.audit.trainers.trl_template import training_template
from inspector.common.errors import InspectorError
from inspector.common.wording import listed, quote
from inspector.findings import rules
from inspector.findings.dataset.file_rules import needs_conversion, trl_template_unknown
from inspector.findings.finding import Finding
from inspector.findings.rule import Rule
from inspector.tokenizing.chat_template import TemplateRefusedError
from inspector.tokenizing.vocabulary import Vocabulary

_ROWS_CHECKED = 50
_CONVERTED = "TRL cannot use this file as it is, so these figures are for the converted file."
_MARK_REPLIES = "Put each reply and its turn end inside {% generation %} and {% endgeneration %} in the template"


class TrlPreset(Labeller):
    options = PRESET_OPTIONS["trl"]
    keeps_nulls = True

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, shape: Shape) -> None:
        self._remarks: dict[str, Finding] = {}
        self._rows_checked, self._is_converted, self._asked_trl = 0, False, False
        if shape.name == PAIRS and (recipe.assistant_only or recipe.packing or recipe.eos_token):
            raise InspectorError(
                "These are preference pairs. DPOTrainer has no assistant-only loss, packing or EOS token."
            )
        if recipe.eos_token is not None and vocabulary.id_of(recipe.eos_token) is None:
            evidence = f"{quote(recipe.eos_token)} is not in the vocabulary."
            self._remark(
                rules.TRAINER_FAILS, "TRL refuses this eos_token.", evidence, "Spell it as the tokenizer does."
            )
            self._qualify("TRL refuses this eos_token, so these figures are for the tokenizer's own.")
            recipe = replace(recipe, eos_token=None)
        super().__init__(vocabulary, recipe, shape)
        if shape.name == PAIRS:
            self.method = "Pairs are read as DPOTrainer reads them, and judged by the chosen reply."
        if recipe.packing == "wrapped":
            self.method = (
                f"Wrapped packing puts about 1 stop token in {recipe.max_length:,} first in a sequence, where it is "
                "not learned. Those are not counted."
            )

    @classmethod
    def recognise(cls, record: Any) -> Shape | None:
        shape = super().recognise(record)
        if shape is None or shape.name == PAIRS or "input_ids" in shape.columns:
            return shape
        if "prompt" in record and "completion" in record:
            return Shape("prompt and completion", {"prompt": "prompt", "completion": "completion"})
        if is_sharegpt(record):  # it overwrites `messages`
            return Shape("ShareGPT", {"messages": "conversations"})
        if record.get("text") and not is_chat(record.get("messages")):
            return Shape("plain text", {"text": "text"})
        return shape

    def start(self, records: list[dict[str, Any]], encoder: Executor) -> Iterator[Example | InspectorError]:
        # TRL decides by a file's columns. Only ShareGPT's roles can first go wrong in a late row.
        for record in records:
            if self._rows_checked >= _ROWS_CHECKED and (self._is_converted or self.shape.name != "ShareGPT"):
                break
            if isinstance(row := self._row(record), Row):
                self._check(record, row)
        return super().start(records, encoder)

    def remarks(self) -> list[Finding]:
        return list(self._remarks.values())

    def _row(self, record: dict[str, Any]) -> Row | InspectorError:
        row = super()._row(record)
        if "text" in record and self.shape.name == "prompt and completion" and isinstance(row, Row):
            return row._replace(takes_eos=False)  # TRL appends it to `text`, which it then does not use
        return row

    def _refused(self, error: InspectorError, row: Row) -> InspectorError:
        if not isinstance(error, TemplateRefusedError):
            return error
        self._advise("failed", row)
        return TrainerFailsError(str(error))

    def _finish(self, example: Example, row: Row) -> None:
        if example.lost_text:
            self._advise("emptied", row)
        if self.recipe.assistant_only and isinstance(row.whole, list) and not any(example.assistant_mask or ()):
            raise TrainerFailsError("The template marks none of its tokens as the assistant's.")
        if self.recipe.packing in ("bfd", "bfd_split"):
            example.learned_from = max(1, example.learned_from)
        if example.status != "ok" and not self.recipe.packing:
            example.dropped = not any(map(example.is_learned, example.kept))

    def _advise(self, kind: str, row: Row) -> None:
        """The remedy for rows of this kind, if the first of them shows the likely cause."""
        if kind in self.remedies or isinstance(row.whole, str):
            return
        if any(isinstance(message.get("content"), list) for message in row.whole):
            rejected = ["rejected"] if self.shape.name == PAIRS else []
            code = JOIN_PARTS.format(columns=[*self.shape.columns.values(), *rejected])
            self.remedies[kind] = f"If the template reads only plain text, join each message's parts: {code}"
        elif any(message.get("function_call") for message in row.whole):
            self.remedies[kind] = "Write each function_call as an item of tool_calls, for a template that takes tools."
        elif any(message.get("tool_calls") for message in row.whole):
            self.remedies[kind] = "Use a template that takes tool calls, or write each call into its message's text."
        elif row.template_args.get("tools"):
            self.remedies[kind] = "Use a template that takes tools, or describe them in the system message."

    def _check(self, record: dict[str, Any], row: Row) -> None:
        self._rows_checked += 1
        if self.recipe.assistant_only:
            self._check_assistant_only(record, row)
        if "image" in record or "images" in record:
            evidence = (
                "TRL raises an error for a text model. For a vision model it adds image tokens, not counted here."
            )
            self._remark(rules.TRAINER_UNKNOWN, "TRL takes this for a file of images.", evidence)
        if "input_ids" in self.shape.columns:
            if "completion_mask" in record and "labels" not in record and not self._masks_completion(record):
                evidence = (
                    "It reads that mask by default only beside “prompt” and “completion”, so prompts are learned."
                )
                self._remark(
                    rules.COLUMN_IGNORED, "TRL ignores “completion_mask”.", evidence, "Set completion_only_loss=True."
                )
        elif not self._is_converted and self.shape.name != CHOSEN:  # chosen columns are renamed by their user
            self._check_columns(record, row)

    def _check_columns(self, record: dict[str, Any], row: Row) -> None:
        if reason := refusal(self.shape, record, self.recipe.assistant_only):
            self._convert("TRL cannot train on this file's columns.", reason, record, stops_training=True)
        elif misses_question(self.shape):
            title = f"TRL does not read the column {quote(self.shape.columns['prompt'])}."
            self._convert(title, "It trains on the replies without their questions.", record)
        elif self.shape.name == "ShareGPT" and (roles := unconverted_roles(record)):
            title = f"TRL leaves {listed(map(quote, roles))} as {'it is' if len(roles) == 1 else 'they are'}."
            self._convert(title, self._fate_of_roles(record, row), record)
        elif self.shape.name == "ShareGPT" and record.get("system"):
            evidence = "It trains on the conversations without their system prompts."
            self._convert("TRL does not read the column “system”.", evidence, record)
        elif not row.takes_eos and isinstance(row.whole, str) and self.recipe.append_eos:
            self.remedies["missing"] = (
                "TRL appends EOS to “text”, and then trains on “prompt” and “completion” without it. "
                "Remove that column: dataset = dataset.remove_columns('text')"
            )
        elif "text" in self.shape.columns:
            self._check_text_holds_answer(record, str(row.whole))

    def _check_text_holds_answer(self, record: dict[str, Any], text: str) -> None:
        if (shape := recognise(record)) is None or "text" in shape.columns:
            return
        with suppress(InspectorError):  # the other columns hold no conversation
            other = shape.read(record)
            answer = (
                other.whole[len(other.prompt) :] if isinstance(other.whole, str) else other.whole[-1].get("content")
            )
            if isinstance(answer, str) and answer.strip() not in text:
                evidence = f"It does not read {listed(map(quote, shape.columns.values()))}. The figures are for “text”."
                title = "TRL trains on “text”, which lacks the answer."
                self._keep(needs_conversion(title, evidence, conversion(shape, record)))

    def _fate_of_roles(self, record: dict[str, Any], row: Row) -> str:
        chat = [
            {"role": str(it.get("from")), "content": it.get("value")} for it in as_messages(record["conversations"])
        ]
        try:
            self._render_chat(chat, row.template_args)
        except TemplateRefusedError as error:
            return f"Training does not start. {error}"
        lost = self._layouts.layout(chat, row.template_args).lost or ""
        if any(quote(role) in lost for role in unconverted_roles(record)):
            return "The template drops those turns, so the model is not trained on them."
        return "The template does not get “user” and “assistant”, the roles that the model is prompted with."

    def _check_assistant_only(self, record: dict[str, Any], row: Row) -> None:
        is_tokenised_chat = "input_ids" in self.shape.columns and any(is_chat(it) for it in record.values())
        if isinstance(row.whole, str) and not is_tokenised_chat:
            title, evidence = "TRL refuses assistant_only_loss on these rows.", "It takes that option only for chats."
            self._remark(rules.TRAINER_FAILS, title, evidence, "Turn it off. A prompt column is masked without it.")
            self._qualify("TRL refuses assistant_only_loss here, so these figures are without it.")
        elif not self._asked_trl and self.vocabulary.tokenizer.chat_template:
            self._asked_trl = True
            self._follow_training_template()

    def _follow_training_template(self) -> None:
        found = training_template(self.vocabulary.tokenizer.chat_template)
        if found.swapped:
            self._use_template(found.swapped)
            swaps = f"TRL {found.version} swaps in its own template for this family, as does this audit."
            self.method = f"{swaps} {self.method}".strip()
        elif found.is_refused:
            evidence = (
                f"The template does not mark the assistant's tokens, and TRL {found.version} has none to swap in."
            )
            remedy = f"{_MARK_REPLIES}, or turn the option off."
            self._remark(rules.TRAINER_FAILS, "TRL refuses assistant_only_loss with this template.", evidence, remedy)
            self._qualify("TRL refuses this template, so these figures are for one that marks each reply and its end.")
        elif found.version is None:
            self._keep(trl_template_unknown(self._has_generation_tags))

    def _masks_completion(self, record: dict[str, Any]) -> bool:
        return self.recipe.mask_prompt and "prompt" in record and "completion" in record

    def _convert(self, title: str, evidence: str, record: dict[str, Any], stops_training: bool = False) -> None:
        self._is_converted = True
        self._keep(needs_conversion(title, evidence, conversion(self.shape, record), stops_training=stops_training))
        self._qualify(_CONVERTED)

    def _qualify(self, sentence: str) -> None:
        if sentence not in self.caveat:
            self.caveat = f"{self.caveat} {sentence}".strip()

    def _remark(self, rule: Rule, title: str, evidence: str, remedy: str = "") -> None:
        self._keep(Finding.of(rule, title, evidence, remedy or rule.remedy))

    def _keep(self, finding: Finding) -> None:
        self._remarks.setdefault(finding.title, finding)


PRESET = TrlPreset
