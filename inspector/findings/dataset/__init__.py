"""Faults in fine-tuning data that keep a model from learning to stop."""
