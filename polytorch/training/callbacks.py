"""The progress bar of a `Stepwise` search, and the callback that saves and ends it."""

import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from rich.console import Console
from rich.progress import Progress

from polytorch.training import checkpoint, signals
from polytorch.training.stepwise import Stepwise


class StageBar(Callback):
    """A bar on stderr, which leaves stdout to the results."""

    def __init__(self, search: Stepwise) -> None:
        self.search = search
        self.bar = Progress(console=Console(stderr=True), redirect_stdout=False)
        self.task = self.bar.add_task(f"{search.stage:<18}", total=1)

    def on_train_start(self, *_: Any) -> None:
        self.bar.start()

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update(self.task, completed=self.search.progress)

    def on_train_end(self, *_: Any) -> None:
        self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.bar.stop()


class Supervisor(Checkpoint):
    """Decides after each step whether a search goes on, and saves it every so many seconds.

    Lightning calls a `Checkpoint` after all other callbacks, so this one has the last word.
    """

    def __init__(
        self, search: Stepwise, callbacks: Sequence[Callback], path: Path | None, seconds: float
    ) -> None:
        self.search, self.callbacks, self.path, self.seconds = search, callbacks, path, seconds
        self.interrupted: Callable[[], bool] = lambda: False
        self.ended_early = False  # by one of the user's callbacks
        self.saved = time.monotonic()

    @property
    def finished(self) -> bool:
        return self.ended_early or self.search.progress >= 1

    def resume(self) -> None:
        if self.path and self.path.exists():
            with checkpoint.opened(self.path, "cpu") as saved:
                self.search.restore(saved["search"])
                self.ended_early = saved["ended_early"]
                for callback, state in zip(self.callbacks, saved["callbacks"], strict=True):
                    callback.load_state_dict(state)

    def setup(self, *_: Any, **__: Any) -> None:
        self.sigterm_handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: Any) -> None:
        # Lightning's own handler would leave the step before the other callbacks have seen its end.
        signals.install([signal.SIGTERM], self.sigterm_handler)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        self.ended_early = trainer.should_stop
        trainer.should_stop = self.finished or self.interrupted()
        if not trainer.should_stop and time.monotonic() - self.saved >= self.seconds:
            self.save()

    def save(self) -> None:
        if not self.path:
            return
        for logger in self.search.loggers:
            logger.save()  # first, or a kill between the two would leave a gap in the curves
        state = {
            "search": self.search.snapshot(),
            "ended_early": self.ended_early,
            "callbacks": [callback.state_dict() for callback in self.callbacks],
        }
        checkpoint.save(self.path, state)
        self.saved = time.monotonic()
