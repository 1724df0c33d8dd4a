"""Whether a model stops worse than its baseline, on the same prompts and seeds."""
