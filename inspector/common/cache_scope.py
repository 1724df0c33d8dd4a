"""Whose kept prompts a run may reuse. How soon an answer starts would otherwise show what someone else has sent."""

from contextvars import ContextVar

cache_scope: ContextVar[str] = ContextVar("cache_scope", default="")
