"""`python -m benchmarks [SUITE...]` prints one table of ratios."""

import platform
import re
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import psutil

SUITES = (
    "tracing",
    "servers",
    "memory",
    "batches",
    "prefixes",
    "vocabularies",
    "attribution",
    "replay",
    "tokenizing",
    "auditing",
    "logs",
    "sizes",
    "commands",
    "pages",
)


def processor() -> str:
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return name[1] if name else platform.processor()


if unknown := set(sys.argv[1:]) - set(SUITES):
    sys.exit(f"No suite called {min(unknown)}. The suites are {', '.join(SUITES)}.")
libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "streamlit"))
print(f"{processor()}, {psutil.cpu_count()} cores; {libraries}\n")
print("| Work | Ours | Baseline | Its figure | Baseline ÷ ours |\n|---|--:|---|--:|--:|")
for suite in sys.argv[1:] or SUITES:
    for result in import_module(f"benchmarks.{suite}").run():
        print(result, flush=True)
