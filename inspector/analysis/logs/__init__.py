"""Many logged calls, read once and kept as counts, so that memory does not grow with the log."""
