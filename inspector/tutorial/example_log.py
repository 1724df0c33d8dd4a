"""The log that the Logs page opens on: real calls to llama-server, captured by tests/calls/capture_example_log.py."""

from importlib.resources import files

from inspector.calls.log_files import LogFile

NAME = "example_log.jsonl.gz"


def example_log() -> LogFile:
    return LogFile(name=NAME, content=files("inspector.tutorial").joinpath(NAME).read_bytes())
