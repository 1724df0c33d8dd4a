"""An Ollama model's Modelfile together with its vocabulary, and where its turn ends."""

from dataclasses import dataclass
from functools import cached_property

from inspector.tokenizing import go_template
from inspector.tokenizing.modelfile import Modelfile
from inspector.tokenizing.stop_config import StopConfig


@dataclass
class OllamaSetup:
    name: str
    modelfile: Modelfile
    gguf: StopConfig | None
    """None if the vocabulary could not be read."""
    why_unread: str = ""

    @property
    def template(self) -> str:
        """The Go template, if one is in force."""
        return "" if self.modelfile.renderer else self.modelfile.template or ""

    @property
    def has_no_template(self) -> bool:
        is_known = self.modelfile.template is not None and not self.modelfile.renderer
        # Ollama formats gpt-oss's prompts itself, whatever its template.
        return is_known and go_template.is_bare(self.template) and "<|return|>" not in self.stop_tokens

    @cached_property
    def stop_tokens(self) -> list[str]:
        return [self.gguf.spellings[token_id] for token_id in self.gguf.stop_ids] if self.gguf else []

    @cached_property
    def turn_end(self) -> str | None:
        """What the Go template puts after a reply. Failing that, what the GGUF file's own template does."""
        if marker := go_template.marker_after_reply(self.template):
            return marker
        if self.gguf and self.gguf.template_ends.is_settled and (end := self.gguf.template_ends.reply):
            return end.token
        written = [marker for marker in go_template.markers(self.template) if marker in self.stop_tokens]
        return written[0] if len(written) == 1 else None

    @cached_property
    def stops_at_turn_end(self) -> bool | None:
        # With no TEMPLATE, only the created model shows whether chats get the format that this turn end belongs to.
        if (
            not self.turn_end
            or self.has_no_template
            or (self.modelfile.template is None and not self.modelfile.renderer)
        ):
            return None
        if self.turn_end in self.stop_tokens or any(stop and stop in self.turn_end for stop in self.modelfile.stop):
            return True
        # Plain text such as <user> opens the next turn, and the model may end its own with EOS before that.
        is_token = self.gguf is not None and self.turn_end in self.gguf.token_ids
        return False if is_token else None
