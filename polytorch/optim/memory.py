"""The refusal of a search that cannot fit in memory, before it tries."""

import math
import os
from pathlib import Path

import torch

from polytorch.errors import InputError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(needed: int, device: torch.device, what: str, remedy: str) -> None:
    """Raise `InputError` if so many bytes are more than the device has."""
    if needed > (present := capacity(device)):
        raise InputError(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, "
            f"and there are {present / 1e9:,.1f} GB. {remedy}"
        )


def capacity(device: torch.device) -> float:
    """In bytes. Windows does not tell, but there an allocation that is too large fails at once."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if not hasattr(os, "sysconf"):
        return math.inf
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(physical, int(limit)) if limit.isdigit() else physical
