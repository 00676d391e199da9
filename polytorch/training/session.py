"""The one way in which every fit, from Python or the command line, runs its searches."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from polytorch.errors import InputError
from polytorch.training import checkpoint, signals
from polytorch.training.callbacks import ProgressBar, Snapshots, StopOnSignal
from polytorch.training.runs.board import Board
from polytorch.training.settings import TrainerSettings
from polytorch.training.stepwise import Stepwise

State = TypeVar("State")


class Session:
    """Runs searches on one device. With a folder it shows progress, logs and checkpoints."""

    def __init__(self, settings: TrainerSettings, folder: Path | None = None) -> None:
        self.settings, self.folder = settings, folder
        self.device = _device(settings.accelerator)
        self.board = Board(folder / "tensorboard") if folder else None

    def run(self, search: Stepwise) -> None:
        """Take a search to its end, from its checkpoint if it has one."""
        path = self._checkpoint(search.stage)
        snapshots = Snapshots(search, path, self.settings.checkpoint_seconds) if path else None
        if snapshots:
            snapshots.resume()
        if search.progress >= 1:
            return
        with signals.deferred() as received:
            shown = [snapshots, ProgressBar(search)] if snapshots else []
            self._fit(search, [StopOnSignal(received), *shown])
            if snapshots:
                snapshots.save()

    def remember(self, stage: str, compute: Callable[[], State]) -> State:
        """The result of work that has no steps, which a resumed run does not repeat.

        It must consist of tensors and plain values.
        """
        if not (path := self._checkpoint(stage)):
            return compute()
        if not path.exists():
            with signals.deferred():
                checkpoint.save(path, compute())
        with checkpoint.opened(path) as state:
            return state

    def _checkpoint(self, stage: str) -> Path | None:
        return self.folder / "checkpoints" / f"{stage}.pt" if self.folder else None

    def _fit(self, search: Stepwise, callbacks: list[Callback]) -> None:
        # Lightning answers SIGTERM with exit status 0, so the caller ends the process instead.
        with _quiet(), suppress(SIGTERMException):
            Trainer(
                accelerator=self.device.type,
                devices=1,
                plugins=[LightningEnvironment()],  # one process, and requeueing is not Lightning's
                max_epochs=1,
                logger=self.board or False,
                callbacks=callbacks,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            ).fit(search)


def _device(accelerator: str) -> torch.device:
    if accelerator != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if accelerator in ("cpu", "auto"):
        return torch.device("cpu")
    raise InputError(
        f"trainer.accelerator={accelerator} asks for a CUDA device, and torch finds none. "
        "Use trainer.accelerator=cpu, or a CUDA build of torch on a machine with a GPU. "
        "Under a launcher, a job sees a GPU only with hydra.launcher.gpus_per_node=1."
    )


@contextmanager
def _quiet() -> Iterator[None]:
    """Lightning's advice is about data loaders, optimisers and devices that users do not set."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
