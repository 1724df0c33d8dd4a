"""From what the caller wrote to the exact tokens that the model sees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from inspector.common.errors import InspectorError, check_text, gist
from inspector.tokenizing.chat_template import ChatTemplate, TemplateRefusedError
from inspector.trace.request import Message, PromptInput
from inspector.trace.settings import LONGEST_PROMPT
from inspector.trace.token_ids import prompt_ids
from inspector.trace.tokens import Token
from inspector.trace.trace import Prompt

if TYPE_CHECKING:  # a server's prompts need no transformers
    from inspector.tokenizing.vocabulary import Vocabulary

MOST_NESTING = 64  # well within what a saved result can hold

# These would change what `apply_chat_template` returns, not what the template writes.
_RESERVED_ARGUMENTS = {"tokenize", "conversation", "return_dict", "return_tensors", "return_assistant_tokens_mask"}


def written_prompt(
    prompt: PromptInput, chat: bool | None, template_args: Mapping[str, Any] | None, has_template: bool
) -> Prompt:
    """What the caller wrote, checked, and with no tokens yet. Token ids have no text yet."""
    if not prompt:
        raise InspectorError("The prompt is empty. Write something for the model to answer or continue.")
    options = plain_template_args(template_args)
    if ids := prompt_ids(prompt):
        if chat or options:
            raise InspectorError("Token ids are used as they are, so they take no chat template, tools or options.")
        return Prompt(tokens=tuple(Token(token_id=token_id, bytes=b"") for token_id in ids))
    if isinstance(prompt, str):
        check_text("The prompt", prompt, LONGEST_PROMPT)
    if chat or (chat is None and (has_template or not isinstance(prompt, str))):
        return Prompt(messages=_messages(prompt), template_args=options)
    if not isinstance(prompt, str) or options:
        raise InspectorError("Messages and template options need a chat template; a raw prompt is plain text.")
    return Prompt(raw=prompt)


def plain_template_args(template_args: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy as JSON data, which is what a request can store."""
    if not isinstance(template_args, Mapping | None):
        raise InspectorError('Template options must be a JSON object, such as {"enable_thinking": false}.')
    return dict(_plain_data("template_args", _tools_as_schemas(dict(template_args or {}))))


def is_tool_list(tools: object) -> bool:
    return isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)


def with_tools(template_args: Mapping[str, Any] | None, tools: object, source: str) -> dict[str, Any]:
    """The template options with these tools among them. `source` names where the tools were written."""
    tools = _tools_as_schemas({"tools": list(tools) if isinstance(tools, tuple) else tools})["tools"]
    if not is_tool_list(tools):
        raise InspectorError(f"{source} must hold a JSON list of tools, each an object.")
    options = plain_template_args(template_args)
    if "tools" in options:
        raise InspectorError(f"{source} and the template options both give tools. Keep one.")
    return options | {"tools": tools}


def encoded_prompt(vocabulary: "Vocabulary", prompt: Prompt) -> Prompt:
    """A chat goes through the template, which writes the special tokens; raw text gets the tokenizer's."""
    if prompt.is_ids:
        return replace(prompt, tokens=vocabulary.tokens(prompt.ids))
    text = _render(vocabulary, prompt.messages, prompt.template_args) if prompt.messages else prompt.raw or ""
    check_text("The prompt", text, LONGEST_PROMPT)
    ids = vocabulary.encode(text, add_special_tokens=not prompt.messages)
    if not ids:
        raise InspectorError(f"The prompt is empty once the tokenizer of {vocabulary.name} has read it.")
    return replace(prompt, tokens=vocabulary.tokens(ids), tools_dropped=_drops_tools(vocabulary, prompt, text))


def _drops_tools(vocabulary: "Vocabulary", prompt: Prompt, text: str) -> bool:
    if not (prompt.messages and prompt.template_args.get("tools")):
        return False
    options = {name: value for name, value in prompt.template_args.items() if name != "tools"}
    try:
        return _render(vocabulary, prompt.messages, options) == text
    except TemplateRefusedError:  # it needs them, so it reads them
        return False


def _messages(prompt: Any) -> tuple[Message, ...]:
    if isinstance(prompt, str):
        return ({"role": "user", "content": prompt},)
    if isinstance(prompt, Mapping) or not isinstance(prompt, Sequence):
        raise InspectorError(f"A prompt is text or a list of messages or token ids, not {type(prompt).__name__}.")
    for number, message in enumerate(prompt, 1):
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise InspectorError(f'Message {number} needs a role, as in {{"role": "user", "content": "Hi"}}.')
        if message.get("content") is None and not message.get("tool_calls"):
            raise InspectorError(f"Message {number} has no content.")
    if not any(message.get("content") for message in prompt):
        raise InspectorError("The prompt is empty: none of its messages has any content.")
    return tuple(_plain_data("The messages", [dict(message) for message in prompt]))


def _render(vocabulary: "Vocabulary", messages: tuple[Message, ...], options: dict[str, Any]) -> str:
    if not vocabulary.tokenizer.chat_template and "chat_template" not in options:
        raise InspectorError(f"{vocabulary.name} has no chat template, so it takes raw prompts only.")
    if reserved := _RESERVED_ARGUMENTS & options.keys():
        raise InspectorError(f"{min(reserved)} is not a template option.")
    # A last message from the assistant is the start of the reply, for the model to go on with.
    continues_reply = messages[-1]["role"] == "assistant" and not options.get("add_generation_prompt")
    defaults = {"add_generation_prompt": not continues_reply, "continue_final_message": continues_reply}
    title = f"The chat template of {vocabulary.name}"
    return ChatTemplate.of(vocabulary.tokenizer, defaults | options, title).render(messages)


def _tools_as_schemas(options: dict[str, Any]) -> dict[str, Any]:
    """transformers accepts Python functions as tools, but a trace has to store them."""
    if isinstance(tools := options.get("tools"), list) and any(map(callable, tools)):
        from transformers.utils import get_json_schema

        return options | {"tools": [get_json_schema(tool) if callable(tool) else tool for tool in tools]}
    return options


def _plain_data(name: str, value: Any) -> Any:
    _check_nesting(name, value)
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InspectorError(f"{name} must be JSON data: {gist(error)}.") from None
    check_text(name, text, LONGEST_PROMPT)
    return json.loads(text)


def _check_nesting(name: str, value: Any) -> None:
    level = [value]
    for _ in range(MOST_NESTING):
        inside = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        # By identity, or a list that holds itself twice would double at each level.
        level = list({id(item): item for item in inside if isinstance(item, dict | list | tuple)}.values())
        if not level:
            return
    raise InspectorError(f"{name} must not be nested more than {MOST_NESTING} levels deep.")


class Encoder(Protocol):
    def encode(self, text: str) -> list[int]: ...


def answer_ids(vocabulary: Encoder, prompt: Prompt, answer: str, is_encoder_decoder: bool) -> list[int]:
    """The tokens by which a model would write this answer after the prompt."""
    check_text("The answer", answer, LONGEST_PROMPT)
    if not answer.strip():
        raise InspectorError("The answer is empty.")
    if is_encoder_decoder:
        return vocabulary.encode(answer)
    if prompt.raw and not prompt.raw[-1].isspace() and not answer[0].isspace():
        answer = " " + answer
    # Encoded by itself, the answer would get SentencePiece's dummy space.
    before, both = vocabulary.encode(prompt.text), vocabulary.encode(prompt.text + answer)
    return both[len(before) :] if both[: len(before)] == before else vocabulary.encode(answer)
