"""Faults in how a model's files and weights set up its stopping."""
