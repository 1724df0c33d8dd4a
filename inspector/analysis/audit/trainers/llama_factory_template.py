"""LLaMA-Factory's templates: fixed text around each question and each reply, which it encodes apart."""

from inspector.analysis.audit.template_slots import TemplateSlots
from inspector.analysis.audit.trainers.llama_factory_rows import Dialogue
from inspector.common.errors import InspectorError
from inspector.common.wording import listed, quote
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary

BUILT_IN = ("default", "alpaca", "empty")
"""Those for base models. Any other is taken to write what the tokenizer's chat template does."""
_ALPACA = "Below is an instruction that describes a task. Write a response that appropriately completes the request."
_NO_THOUGHT = "<think>\n\n</think>\n\n"


class PairTemplate:
    def __init__(self, vocabulary: Vocabulary, name: str | None) -> None:
        tokenizer, self._encode = vocabulary.tokenizer, vocabulary.encode
        if tokenizer.eos_token_id is None:
            raise InspectorError(f"{vocabulary.name} has no EOS token, and LLaMA-Factory would add one to it.")
        self.name = name or (None if tokenizer.chat_template else "empty")
        self.eos_id: int = tokenizer.eos_token_id
        if self.name in BUILT_IN:
            slots, self._stop_ids = _built_in(self.name, tokenizer.eos_token), {self.eos_id}
        elif tokenizer.chat_template:
            slots, self._stop_ids = TemplateSlots.of(vocabulary), {*turn_end_ids(vocabulary), self.eos_id}
        else:
            raise InspectorError(
                f"The audit does not have LLaMA-Factory's template {quote(str(name))}, and {vocabulary.name} has no "
                f"chat template to stand for it. Name {listed(BUILT_IN, 'or')}, or use the chat model's tokenizer."
            )
        self._slots = slots
        cue = slots.cue if slots.before_reply.startswith(slots.cue) else slots.before_reply
        self._after_question, self._before_reply = cue, slots.before_reply.removeprefix(cue)
        self._after_reply, self._before_question = self._split(slots, tokenizer.eos_token)
        closers, openers = self._encode(self._after_reply), self._encode(self._before_question)
        self.efficient_eos = self._stop_ids.isdisjoint(closers) and not self._stop_ids.isdisjoint(openers)
        """The model stops on the next turn's marker, as GLM does."""
        self._closers = len(closers)

    @staticmethod
    def _split(slots: TemplateSlots, eos: str) -> tuple[str, str]:
        """It ends every reply alike, so an EOS that closes only the whole chat, as Phi-3's does, is left out."""
        for closing in (slots.after_last_reply, slots.after_last_reply.removesuffix(eos)):
            if slots.between_turns.startswith(closing) and (closing.strip() or closing == slots.after_last_reply):
                return closing, slots.between_turns.removeprefix(closing)
        return slots.after_last_reply, slots.between_turns

    def encode(self, dialogue: Dialogue) -> list[tuple[list[int], list[int]]]:
        before, after = self._slots.around_system
        opening = f"{before}{dialogue.system}{after}" if dialogue.system else self._slots.opening
        pairs, system = [], []
        if opening.endswith(self._before_question):  # else the system prompt is part of the first question
            system, opening = self._encode(opening.removesuffix(self._before_question)), self._before_question
        for question, reply in dialogue.pairs:
            source = system + self._encode(f"{opening}{question}{self._after_question}")
            target = self._encode(f"{self._before_reply}{reply}{self._after_reply}")
            if self._slots.has_reasoning and "<think>" not in reply and "</think>" not in reply:
                target = self._encode(_NO_THOUGHT) + target
            pairs.append((source, target))
            system, opening = [], self._before_question
        return pairs

    def stop_in(self, target: list[int]) -> int | None:
        """Looks only at its end, where the template or the data would have put one."""
        closing = range(max(len(target) - max(self._closers, 1), 0), len(target))
        return next((position for position in closing if target[position] in self._stop_ids), None)


def _built_in(name: str | None, eos: str) -> TemplateSlots:
    if name == "default":
        question, cue, closing = "Human: ", f"{eos}\nAssistant:", f"{eos}\n"
        opening, around_system = question, ("System: ", f"{eos}\n{question}")
    elif name == "alpaca":
        question, cue, closing = "### Instruction:\n", "\n\n### Response:\n", f"{eos}\n\n"
        opening, around_system = f"{_ALPACA}\n\n{question}", ("", question)
    else:
        return TemplateSlots()
    return TemplateSlots(
        opening=opening,
        around_system=around_system,
        before_reply=cue,
        cue=cue,
        after_last_reply=closing,
        between_turns=closing + question,
    )
