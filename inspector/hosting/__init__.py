"""Serving a team: who gets in, what they may use, and whose turn it is."""
