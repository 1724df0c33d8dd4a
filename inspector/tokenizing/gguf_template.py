"""The chat template that llama-server would use for a GGUF file (common/chat.cpp), with what it does around it."""

from inspector.common.errors import InspectorError
from inspector.tokenizing.chat_template import ChatTemplate
from inspector.tokenizing.gguf_metadata import TOOL_TEMPLATE, GgufVocabulary

_CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
# Jinja drops the line break after a tag, so the template's own first line still starts a line.
_VARIABLES = {
    "enable_thinking": "{% set enable_thinking = enable_thinking | default(true) %}\n",
    "date_string": "{% set date_string = date_string | default(strftime_now('%d %b %Y')) %}\n",
}
_BOS = "{{ bos_token }}{# added by llama.cpp #}\n"


def llama_cpp_templates(file: GgufVocabulary, special_tokens: dict[str, str]) -> str | dict[str, str]:
    """In the form of a tokenizer's `chat_template`. A file with no template gets ChatML."""
    default = _as_served(file.template or _CHATML, file, special_tokens)
    if for_tools := file.metadata.get(TOOL_TEMPLATE):
        return {"default": default, "tool_use": _as_served(for_tools, file, special_tokens)}
    return default


def _as_served(source: str, file: GgufVocabulary, special_tokens: dict[str, str]) -> str:
    """llama-server tokenizes a chat as it does raw text, with BOS and EOS if the file asks, but never doubles BOS."""
    source = _CHATML if source == "chatml" else source
    source = "".join(setting for name, setting in _VARIABLES.items() if name in source) + source
    if file.adds_bos and not _writes_bos(source, special_tokens):
        source = _BOS + source
    return source.removesuffix("\n") + "{{ eos_token }}" if file.adds_eos else source


def _writes_bos(source: str, special_tokens: dict[str, str]) -> bool:
    template = ChatTemplate(source, special_tokens | {"add_generation_prompt": True})
    try:
        return template.render([{"role": "user", "content": "Hi"}]).startswith(special_tokens["bos_token"])
    except InspectorError:  # raw prompts still work, and a chat will report the template's fault
        return "bos_token" in source
