"""From `trainer.accelerator` and `trainer.devices` to torch's devices."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.serialization import default_restore_location
from torch.types import Storage

from polytorch.errors import InputError, require
from polytorch.training.settings import TrainerSettings


def chosen(settings: TrainerSettings) -> list[torch.device]:
    """The device of each process of a fit. A single GPU is torch's current one."""
    wanted = settings.devices
    if not _on_gpu(settings.accelerator):
        if isinstance(wanted, list):
            raise InputError("A list in trainer.devices names GPUs. Add trainer.accelerator=gpu.")
        return [torch.device("cpu")] * (1 if wanted in ("auto", -1) else wanted)
    present = torch.cuda.device_count()
    if wanted == 1:
        wanted = [torch.cuda.current_device()]
    elif not isinstance(wanted, list):
        wanted = range(present if wanted in ("auto", -1) else wanted)
    expected = f"within the {present} GPUs that torch finds, which count from 0"
    require(max(wanted) < present, "trainer.devices", settings.devices, expected)
    return [torch.device("cuda", index) for index in wanted]


@contextmanager
def current(device: torch.device) -> Iterator[None]:
    """Make a GPU the one on which kernels are launched, and then give the caller's back."""
    if device.type != "cuda":
        yield
        return
    before = torch.cuda.current_device()
    torch.cuda.set_device(device)
    try:
        yield
    finally:
        torch.cuda.set_device(before)


def onto_current(storage: Storage, location: str) -> Storage:
    """A `map_location` that puts the tensors of any GPU on the current one, and leaves the rest."""
    return default_restore_location(storage, location.partition(":")[0])


def _on_gpu(accelerator: str) -> bool:
    if accelerator != "cpu" and torch.cuda.is_available():
        return True
    if accelerator in ("cpu", "auto"):
        return False
    raise InputError(
        f"trainer.accelerator={accelerator} asks for a CUDA device, and torch finds none. "
        "Use trainer.accelerator=cpu, or a CUDA build of torch on a machine with a GPU. "
        "Under a launcher, a job sees a GPU only with hydra.launcher.gpus_per_node=1."
    )
