"""Speed as ratios: each piece of work is timed beside its baseline, in turns, in one run."""
