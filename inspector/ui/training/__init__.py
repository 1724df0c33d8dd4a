"""The parts of the Training data page."""
