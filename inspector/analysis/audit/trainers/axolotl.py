"""axolotl 0.19's rules for `type: alpaca` and `type: chat_template`, with its default settings."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from os.path import commonprefix
from typing import Any

from inspector.analysis.audit.chat_layout import LayoutReader
from inspector.analysis.audit.labelled_example import IGNORE_INDEX, Example, RowDroppedError, TrainerFailsError, judged
from inspector.analysis.audit.row_formats import Shape
from inspector.analysis.audit.template_slots import TemplateSlots, closes_earlier_turns_apart
from inspector.analysis.audit.trainer_presets import Recipe
from inspector.analysis.audit.trainers.chat_rows import json_in, learns_prompts, message_keys, messages_in, text_in
from inspector.analysis.audit.trainers.preset import Preset
from inspector.common.errors import InspectorError
from inspector.common.wording import count, listed, quote
from inspector.findings import rules
from inspector.findings.finding import Finding
from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.tokenizing.turn_end import turn_end_ids
from inspector.tokenizing.vocabulary import Vocabulary
from inspector.trace.request import Message

_ROLES = {"human": "user", "gpt": "assistant"}
_SHAREGPT_TOOL_ROLES = ("function_call", "observation")
_EOS_REACH = 3  # EOS is learned only if it is within this many tokens of the reply's text
# Alpaca's own prompts.
_TASK = "Below is an instruction that describes a task"
_PAIRED = ", paired with an input that provides further context"
_REQUEST = "Write a response that appropriately completes the request."
# They differ at both ends, so a reply shares an edge with at most one of them.
_STAND_INS = ("{{a reply}}", "qq a reply qq")


class Axolotl(Preset):
    options = ("eos_token", "truncation")

    def __init__(self, vocabulary: Vocabulary, recipe: Recipe, shape: Shape) -> None:
        super().__init__(vocabulary, recipe, shape)
        self._is_chat = set(shape.columns) == {"messages"}
        if not self._is_chat and set(shape.columns.values()) != {"instruction", "output"}:
            raise InspectorError(f"The preset for axolotl reads Alpaca, ShareGPT and messages, not {shape.name}.")
        if recipe.truncation == "keep_end":
            raise InspectorError("axolotl drops a long row or keeps its start. It cannot keep the end.")
        self._learns_prompts = learns_prompts(recipe, "axolotl")
        self._eos = recipe.eos_token or vocabulary.tokenizer.eos_token
        if not self._eos or (eos_id := vocabulary.id_of(self._eos)) is None:
            raise InspectorError(f"axolotl needs an EOS token, and {vocabulary.name} has no token {self._eos!r}.")
        self._eos_id = eos_id
        self._stop_ids = (turn_end_ids(vocabulary) if self._is_chat else ()) or (eos_id,)
        try:
            self._judges_last_only = closes_earlier_turns_apart(
                TemplateSlots.of(vocabulary), vocabulary, self._stop_ids
            )
        except TemplateRefusedError:
            self._judges_last_only = False
        self._layouts = LayoutReader(
            lambda chat, options: ChatTemplate.of(vocabulary.tokenizer, options).render(chat),
            vocabulary,
            self._stop_ids,
        )
        self._reads_calls = "tool_calls" in str(vocabulary.tokenizer.chat_template)
        self._unlearned_ends: set[int] = set()
        self._rows_with_tool_roles = self._longest_dropped = 0

    @property
    def used_columns(self) -> Collection[str]:
        return {*self.shape.columns.values(), *(("system", "tools") if self._is_chat else ("input",))}

    def label(self, record: dict[str, Any]) -> Example:
        return self._chat(record) if self._is_chat else self._alpaca(record)

    def _alpaca(self, record: dict[str, Any]) -> Example:
        if "instruction" not in record or "output" not in record:
            raise InspectorError("Its “instruction” or “output” is missing.")
        given = f"### Input:\n{record['input']}\n\n" if record.get("input") else ""
        preamble = f"{_TASK}{_PAIRED if given else ''}. {_REQUEST}"
        prompt = text_in(f"{preamble}\n\n### Instruction:\n{record['instruction']}\n\n{given}### Response:\n", "prompt")
        prompt_ids, reply = self.vocabulary.encode(prompt, add_special_tokens=True), []
        if record["output"]:  # an empty answer gets no EOS either
            reply = self.vocabulary.encode(text_in(record["output"], "output"), add_special_tokens=True)
            reply += [] if reply[-1:] == [self._eos_id] else [self._eos_id]
            reply = reply[1:] if reply[0] == self.vocabulary.tokenizer.bos_token_id else reply
        ids = prompt_ids + reply if reply else prompt_ids[: self.recipe.max_length]  # it cuts each part to the limit
        self._check_length(ids)
        labels = ids if self._learns_prompts else [IGNORE_INDEX] * len(prompt_ids) + reply
        return judged(ids, labels, [len(ids) - 1 if reply else None], self.recipe.max_length)

    def _chat(self, record: dict[str, Any]) -> Example:
        chat = self._messages(record)
        tools = json_in(record.get("tools"), "list of tools")
        options = {"eos_token": self._eos, "add_generation_prompt": False} | ({"tools": tools} if tools else {})
        try:
            template = ChatTemplate.of(self.vocabulary.tokenizer, options)
            text = template.render(chat)
            ids, offsets = self.vocabulary.encode_with_offsets(text_in(text, "chat"))
            self._check_length(ids)
            learned = [n for n, it in enumerate(chat) if self._learns_prompts or it["role"] == "assistant"]
            spans = [_span(template, chat, number, text) for number in learned]
        except TemplateRefusedError as error:
            raise TrainerFailsError(str(error)) from error
        token_starts, token_ends = [start for start, _ in offsets], [end for _, end in offsets]
        labels, ends = [IGNORE_INDEX] * len(ids), []
        for number, (start, end) in zip(learned, spans, strict=True):
            first, after = bisect_right(token_ends, start), bisect_left(token_starts, end)
            reach = ids[after : after + _EOS_REACH + 1]
            if start < end:  # it cannot find an empty reply, so it learns nothing of one
                labels[first:after] = ids[first:after]
                if self._eos_id in reach:
                    labels[after + reach.index(self._eos_id)] = self._eos_id
            if chat[number]["role"] == "assistant":
                ends.append(self._stop_after(ids, after))
        self._unlearned_ends.update(ids[end] for end in ends if end is not None and labels[end] == IGNORE_INDEX)
        example = judged(ids, labels, ends[-1:] if self._judges_last_only else ends, self.recipe.max_length)
        example.needed_length = example.needed_length if self.recipe.truncation else len(ids)
        example.unweighted = any(it["role"] == "assistant" and it.get("weight") == 0 for it in chat)
        example.lost_text = self._layouts.layout(chat, options).lost
        return example

    def _messages(self, record: dict[str, Any]) -> list[Message]:
        messages = messages_in(record, self.shape.columns["messages"])
        if not messages:
            raise TrainerFailsError("It has no messages.")
        role_key, content_key = message_keys(messages)
        chat = []
        for message in messages:
            own = {key: value for key, value in message.items() if value is not None}
            role = text_in(own.pop(role_key, None), "message's role")
            if content_key in own:
                own["content"] = _joined(own.pop(content_key))
            if self._reads_calls and isinstance(calls := own.get("tool_calls"), list):
                own["tool_calls"] = list(map(_with_parsed_arguments, calls))
            chat.append(own | {"role": _ROLES.get(role, role)})
        if any(message["role"] in _SHAREGPT_TOOL_ROLES for message in chat):
            self._rows_with_tool_roles += 1
        if chat[0]["role"] != "system" and record.get("system") is not None:
            chat.insert(0, {"role": "system", "content": record["system"]})
        return chat

    def _check_length(self, ids: list[int]) -> None:
        if len(ids) > self.recipe.max_length and not self.recipe.truncation:
            self._longest_dropped = max(self._longest_dropped, len(ids))
            raise RowDroppedError(f"It has {len(ids):,} tokens, and sequence_len is {self.recipe.max_length:,}.")

    def _stop_after(self, ids: list[int], start: int) -> int | None:
        for position in range(start, len(ids)):
            if ids[position] in self._stop_ids:
                return position
            token = self.vocabulary.token(ids[position])
            if position >= start + _EOS_REACH and token.bytes.strip() and not token.special:
                break
        return None

    def remarks(self) -> list[Finding]:
        found = [self._assumptions()]
        if ends := [self.vocabulary.token(it).bytes.decode() for it in sorted(self._unlearned_ends - {self._eos_id})]:
            title = f"axolotl learns only EOS, {quote(self._eos)}, and turns end with {listed(map(quote, ends))}."
            evidence = "Unless eot_tokens names the turn end, it is left out of the loss."
            remedy = f"Add `eot_tokens: {ends}` to the config. The audit's eos_token option shows the result."
            found.append(Finding.of(rules.EOS_MASKED, title, evidence, remedy))
        if rows := self._rows_with_tool_roles:
            title = f"axolotl leaves the roles of tool calls unconverted in {count(rows, 'row')}."
            evidence = "It knows neither “function_call” nor “observation”, so no call, nor its end, is in the loss."
            remedy = "Make each call an assistant message with tool_calls, and give each result the role “tool”."
            found.append(Finding.of(rules.WRONG_TEXT_TRAINED, title, evidence, remedy))
        return found

    def _assumptions(self) -> Finding:
        config = "`type: alpaca`, which writes Alpaca's prompt and uses no chat template"
        if self._is_chat:
            config = (
                f"`type: chat_template` with the tokenizer's template, `field_messages: "
                f"{self.shape.columns['messages']}`, `message_property_mappings` that fit the file, no `eot_tokens`, "
                "`train_on_eos: turn` and `roles_to_train: [assistant]`"
            )
        long_rows = "truncated" if self.recipe.truncation else "dropped"
        evidence = f"It assumed {config}. Rows over a `sequence_len` of {self.recipe.max_length:,} are {long_rows}."
        evidence += f" The longest of those has {self._longest_dropped:,} tokens." if self._longest_dropped else ""
        title, remedy = "The audit follows axolotl 0.19's defaults.", "Check these against your config."
        return Finding.of(rules.TRAINER_UNKNOWN, title, evidence, remedy, severity="note")


def _span(template: ChatTemplate, chat: list[Message], number: int, text: str) -> tuple[int, int]:
    """The characters that change when a message is replaced, which are those that axolotl learns."""
    before, role, after = chat[:number], chat[number]["role"], chat[number + 1 :]
    starts, ends = [], []
    for other in template.render_many([*before, {"role": role, "content": it}, *after] for it in _STAND_INS):
        start = len(commonprefix([text, other]))  # noqa: RUF071 (texts, not paths)
        starts.append(start)
        ends.append(len(text) - len(commonprefix([text[start:][::-1], other[start:][::-1]])))  # noqa: RUF071
    return min(starts), max(ends)


def _joined(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    parts = [part for part in content if isinstance(part, dict)]
    if any(part.get(flag) is not None for part in parts for flag in ("train", "weight")):
        raise InspectorError("It marks parts of a message for training, which the preset does not follow.")
    return "".join(text_in(it.get("text") or it.get("content") or it.get("value") or "", "text") for it in parts)


def _with_parsed_arguments(call: Any) -> Any:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict) or "arguments" not in function:
        return call
    return call | {"function": function | {"arguments": json_in(function["arguments"], "tool call's arguments")}}


PRESET = Axolotl
