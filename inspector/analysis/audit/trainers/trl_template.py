"""The template that TRL trains with under `assistant_only_loss`. Only an installed TRL knows its own templates."""

from types import SimpleNamespace
from typing import Any, NamedTuple


class TrainingTemplate(NamedTuple):
    version: str | None
    """Of the TRL that was asked. None if there is none that can be."""
    swapped: str | None = None
    is_refused: bool = False


def training_template(chat_template: Any) -> TrainingTemplate:
    try:
        import trl
        from trl.chat_template_utils import get_training_chat_template
    except (ImportError, RuntimeError):  # TRL wraps a failed import in RuntimeError
        return TrainingTemplate(None)
    # Asked in this way it only compares texts, so the template never runs outside our bounds.
    holder: Any = SimpleNamespace(chat_template=chat_template)
    try:
        return TrainingTemplate(trl.__version__, get_training_chat_template(holder, require_prefix_preservation=False))
    except (ValueError, KeyError):
        return TrainingTemplate(trl.__version__, is_refused=True)
    except TypeError:  # an older TRL, which cannot be asked without rendering
        return TrainingTemplate(None)
