"""transformers' DataCollatorForLanguageModeling, after the rendering and encoding that its user does."""

from inspector.analysis.audit.labelling import Labeller

PRESET = Labeller
