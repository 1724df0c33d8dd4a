from pathlib import Path
from typing import NamedTuple

import pytest

import inspector


class Loras(NamedTuple):
    good: Path
    bad: Path
    """Trained without the turn end in the loss. Each folder holds its checkpoints, and the adapter in `final`."""
    logs: dict[str, list[dict]]
    """Each trainer's log_history, by "good" or "bad"."""


@pytest.fixture(scope="session")
def loras(tmp_path_factory):
    from tests.gate.loras import HELD_OUT, train_lora  # imports peft

    folders = {name: tmp_path_factory.mktemp("loras") / name for name in ("good", "bad")}
    logs = {
        name: train_lora(folder, name == "good", [inspector.StopCallback(HELD_OUT)]).state.log_history
        for name, folder in folders.items()
    }
    return Loras(**folders, logs=logs)
