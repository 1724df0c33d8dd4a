"""Faults in how a model's files set up its stopping, found without its weights."""
