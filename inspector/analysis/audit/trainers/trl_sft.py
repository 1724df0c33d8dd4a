"""Rows rendered with the tokenizer's template, and masked by the recipe's switches."""

from inspector.analysis.audit.labelling import Labeller

PRESET = Labeller
