"""The one way in which every fit, from Python or the command line, runs its searches."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities import move_data_to_device
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from polytorch.errors import InputError
from polytorch.training import checkpoint, devices, signals
from polytorch.training.callbacks import StageBar, Supervisor
from polytorch.training.runs.board import Board
from polytorch.training.settings import TrainerSettings
from polytorch.training.stepwise import Stepwise
from polytorch.training.team import Team

Item = TypeVar("Item")
Result = TypeVar("Result")


class OutOfTime(TimeoutError):
    """`trainer.max_time` has passed, and the run is saved."""


class Session:
    """Runs the searches of one fit. With a folder it shows progress, logs and checkpoints.

    With several devices, each has a process that runs the whole fit with a session of its own.
    They do the work of `run`, `remember` and `map` only once among them, and all get its results.

    Args:
        settings: The devices, the time limit and the time between checkpoints.
        folder: The run folder, if there is one.
        loggers: Where the curves go. By default that is TensorBoard in the folder.
        callbacks: Makes the user's callbacks, anew for each stage.
        team: This process's place among those of the fit.
    """

    def __init__(
        self,
        settings: TrainerSettings,
        folder: Path | None = None,
        loggers: Sequence[Logger] | None = None,
        callbacks: Callable[[], Sequence[Callback]] = list,
        team: Team | None = None,
    ) -> None:
        if settings.max_time is not None and not folder:
            raise InputError("trainer.max_time needs a run folder to save in. Name one with `out`.")
        if loggers is None:
            loggers = [Board(folder / "tensorboard")] if folder else []
        self.settings, self.folder, self.loggers = settings, folder, list(loggers)
        self._callbacks, self._team = callbacks, team or Team()
        self.device = devices.chosen(settings)[self._team.rank]
        self.shows_progress = bool(folder) and self._team.rank == 0
        self._deadline = time.monotonic() + settings.max_seconds
        self._has_advanced = False

    def run(self, search: Stepwise) -> None:
        """Take a search to its end, from its checkpoint if it has one."""

        def final_snapshot() -> dict[str, Any]:
            self._run(search)
            return move_data_to_device(search.snapshot(), "cpu") if self._team.size > 1 else {}

        snapshot = self._team.from_first(final_snapshot)
        if self._team.rank:
            search.restore(snapshot)

    def remember(self, stage: str, compute: Callable[[], Result]) -> Result:
        """The result of work that has no steps, which a resumed run does not repeat.

        It must consist of tensors and plain values.
        """
        return self._team.from_first(lambda: self._remember(stage, compute))

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`[work(item) for item in items]`, shared among the devices. Maps may be nested.

        The items must be independent and name their stages apart, and the results must pickle.
        """
        everyone = self._team

        def within(team: Team, item: Item) -> Result:
            self._team = team
            try:
                return work(item)
            finally:
                self._team = everyone

        return everyone.map(within, items)

    def parts(self, count: int) -> list[range]:
        """`range(count)` in even parts for `map`, one for each device that is free here."""
        parts = min(count, self._team.size)
        return [range(*ends) for ends in pairwise(i * count // parts for i in range(parts + 1))]

    def _run(self, search: Stepwise) -> None:
        callbacks, path = list(self._callbacks()), self._checkpoint(search.stage)
        supervisor = Supervisor(search, callbacks, path, self.settings.checkpoint_seconds)
        supervisor.resume()
        if supervisor.finished:
            return
        with self._working(), signals.deferred() as received:
            supervisor.interrupted = lambda: bool(received) or time.monotonic() >= self._deadline
            self._fit(search, [*callbacks, supervisor])
            supervisor.save()
        if not supervisor.finished:  # stopped by the time limit, or by a signal that was survived
            self._run(search)

    def _remember(self, stage: str, compute: Callable[[], Result]) -> Result:
        if not (path := self._checkpoint(stage)):
            return compute()
        if not path.exists():
            with self._working(), signals.deferred():
                checkpoint.save(path, compute())
        with devices.current(self.device), checkpoint.opened(path, devices.onto_current) as state:
            return state

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Begin new work if there is time. Every start does some, so that restarts reach an end."""
        if self._has_advanced and time.monotonic() >= self._deadline:
            raise OutOfTime(f"trainer.max_time has passed. The run is saved in {self.folder}.")
        with devices.current(self.device):
            yield
        self._has_advanced = True

    def _checkpoint(self, stage: str) -> Path | None:
        return self.folder / "checkpoints" / f"{stage}.pt" if self.folder else None

    def _fit(self, search: Stepwise, callbacks: list[Callback]) -> None:
        own_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        bars = [StageBar(search)] if self.shows_progress and not own_bar else []
        # Lightning answers SIGTERM with exit status 0, so the caller ends the process instead.
        with quiet(), _refusing_misfits(), suppress(SIGTERMException):
            Trainer(
                accelerator=self.device.type,
                devices=[self.device.index] if self.device.type == "cuda" else 1,
                plugins=[LightningEnvironment()],  # one process, and requeueing is not Lightning's
                min_epochs=1,
                max_epochs=-1,
                logger=self.loggers or False,
                log_every_n_steps=1,
                callbacks=[*bars, *callbacks],
                default_root_dir=self.folder,
                enable_progress_bar=own_bar,
                enable_model_summary=False,
            ).fit(search)


@contextmanager
def _refusing_misfits() -> Iterator[None]:
    try:
        yield
    except MisconfigurationException as error:
        raise InputError(f"A callback or logger does not suit this fit: {error}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Lightning's advice is about data loaders, optimisers and devices that users do not set."""
    names = ("lightning.pytorch", "lightning.fabric", "torch.multiprocessing.spawn")
    loggers = [logging.getLogger(name) for name in names]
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
