"""Telling one set of weights from another, where a name and a commit do not."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inspector.storage.model_files import ModelFiles

# These change what an adapter does to the model without changing its weights.
_SCALING = ("lora_alpha", "alpha_pattern", "use_rslora")


def fingerprint(files: ModelFiles, base: ModelFiles) -> str | None:
    """`sampled/whole`, or None for a hub model. Older traces hold the sampled part alone."""
    if files is base and files.commit:
        return None
    sampled = "+".join(part.commit or part.sampled_hash() for part in dict.fromkeys([base, files]))
    paths = [*([] if base.commit else base.weight_files()), *([] if files.commit else files.adapter_files())]
    adapter = files.read_json("adapter_config.json") or {}
    with ThreadPoolExecutor() as threads:
        contents = [list(threads.map(_file_hash, paths)), [adapter.get(name) for name in _SCALING]]
    return f"{sampled}/{hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()[:16]}"


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
