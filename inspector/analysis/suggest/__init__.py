"""Which stop sequences and max_tokens suit a set of prompts, found by replaying one run."""
