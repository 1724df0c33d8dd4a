"""The Logs page: calls that we did not make, one at a time or many together."""
