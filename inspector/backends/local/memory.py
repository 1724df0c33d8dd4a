"""How much memory a device has, how much is free, and giving it back."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch

from inspector.common.errors import InspectorError

BUDGET_VARIABLE = "STOP_INSPECTOR_MEMORY_GB"
_BUDGET_SHARE = 0.75
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_budget(device: torch.device) -> int:
    """How many bytes the weights of all loaded models may take together."""
    if setting := os.environ.get(BUDGET_VARIABLE):
        try:
            return int(float(setting) * 1e9)
        except (ValueError, OverflowError):
            raise InspectorError(f"{BUDGET_VARIABLE} must be a number of gigabytes, not {setting!r}.") from None
    return int(_BUDGET_SHARE * (torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else _main_memory()))


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0])
    return int(min(psutil.virtual_memory().available, max(0, _main_memory() - psutil.Process().memory_info().rss)))


def release_freed_memory() -> None:
    """Return freed memory to the system. CUDA's and glibc's allocators would keep a whole dropped model's worth."""
    torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _main_memory() -> int:
    """The host's memory, or the container's limit if that is lower: psutil does not see it."""
    limits = (path.read_text().strip() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK))
    return min([int(psutil.virtual_memory().total), *(int(limit) for limit in limits if limit != "max")])
