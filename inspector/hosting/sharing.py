"""The terms on which a dashboard is shared: its secret, its models and its caps."""

import os
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspector.common.errors import InspectorError, check_whole
from inspector.common.wording import listed, quote
from inspector.trace.model_choice import ModelChoice
from inspector.trace.settings import MOST_TOKENS, Caps
from inspector.tutorial.small_models import TOUR_MODELS

SECRET_VARIABLE, MODELS_VARIABLE = "STOP_INSPECTOR_SECRET", "STOP_INSPECTOR_MODELS"
_SHORTEST_SECRET = 16


@dataclass(frozen=True, repr=False)
class Terms:
    secret: str
    models: tuple[ModelChoice, ...]
    caps: Caps

    @classmethod
    def of(cls, models: Sequence[str] = (), max_tokens: int | None = None, max_samples: int | None = None) -> "Terms":
        """What the host did not give comes from the environment, which also serves a plain `streamlit run`."""
        secret = os.environ.get(SECRET_VARIABLE) or secrets.token_urlsafe(24)
        if len(secret) < _SHORTEST_SECRET:
            raise InspectorError(f"{SECRET_VARIABLE} must have at least {_SHORTEST_SECRET} characters.")
        try:
            names = models or shlex.split(os.environ.get(MODELS_VARIABLE, "")) or TOUR_MODELS
        except ValueError as error:
            raise InspectorError(f"{MODELS_VARIABLE} must be names separated by spaces: {error}.") from None
        caps = Caps(
            Caps().tokens if max_tokens is None else max_tokens, Caps().samples if max_samples is None else max_samples
        )
        check_whole("--max-tokens", caps.tokens, 1, MOST_TOKENS)
        check_whole("--max-samples", caps.samples, 1, MOST_TOKENS)
        return cls(secret, tuple(dict.fromkeys(map(ModelChoice.parse, names))), caps)

    def also(self, names: Sequence[str]) -> "Terms":
        return replace(self, models=tuple(dict.fromkeys([*self.models, *map(ModelChoice.parse, names)])))

    def allows(self, choice: ModelChoice) -> bool:
        """A server that is listed without a model's name is allowed with any."""
        plain = ModelChoice(choice.name, server=choice.server)
        return plain in self.models or bool(choice.server and replace(plain, name="") in self.models)

    def check(self, choice: ModelChoice) -> None:
        for wanted in [choice, *([ModelChoice(choice.tokenizer)] if choice.tokenizer is not None else [])]:
            if not self.allows(wanted):
                offered = listed(model.typed for model in self.models)
                raise InspectorError(f"The host has not listed {quote(wanted.typed)}. This dashboard offers {offered}.")
        if choice.revision or choice.dtype or choice.device or not choice.speedups:
            raise InspectorError("On a shared dashboard, a model keeps the host's revision, number type and speedups.")


_terms: Terms | None = None


def terms() -> Terms | None:
    """None while the dashboard is private to this machine."""
    return _terms


def share(chosen: Terms) -> None:
    global _terms
    _terms = chosen


def permitted(choice: ModelChoice) -> ModelChoice:
    """Every load, download and request that a visitor causes comes through here."""
    if _terms:
        _terms.check(choice)
    return choice


def as_hosted(choice: ModelChoice) -> ModelChoice:
    """The choice without what a shared dashboard does not let a visitor choose."""
    return ModelChoice(choice.name, tokenizer=choice.tokenizer, server=choice.server) if _terms else choice
