"""Tracing through an OpenAI-compatible server. Nothing here imports torch or transformers."""
