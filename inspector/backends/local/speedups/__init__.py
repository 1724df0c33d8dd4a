"""Every speed optimisation for a local model."""
