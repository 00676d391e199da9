"""One training job on a terminal, started by hand or by Hydra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from polytorch import config, tasks
from polytorch.cli.output import notice, report_reading, show
from polytorch.errors import InputError
from polytorch.io.folders import output_folder
from polytorch.training import signals
from polytorch.training.runs.run_folder import CONFIG, AlreadyFinished
from polytorch.training.settings import RunSettings


@dataclass(frozen=True)
class Data:
    """Files and reading options. They bypass Hydra, whose grammar rejects many names."""

    files: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def added_to(self, settings: RunSettings) -> RunSettings:
        files, read = [*settings.files, *self.files], {**settings.read, **self.options}
        return replace(settings, files=files, read=read)


@signals.exit_on_sigterm()
def run(
    settings: RunSettings, data: Data, folder: Path | None, swept: Sequence[str] = ()
) -> pd.DataFrame:
    """Train and return the scores."""
    settings = data.added_to(settings)
    table = tasks.read_table(settings)
    report_reading(table)
    notice(f"Training on {len(table)} rows from {', '.join(table.attrs['sources'])}.")
    with output_folder(folder, settings.task) as folder:
        try:
            _, report = tasks.train(table, settings, folder, swept)
        except (KeyboardInterrupt, SystemExit):
            if (folder / CONFIG).exists():
                notice(f"Stopped. The same command, with the folder {folder}, continues the run.")
            raise
    for sentence in (*report.findings, *report.notices):
        notice(sentence)
    notice(f"The run is in {folder}. Open {folder / 'report.html'} to see it.")
    return report.summary


def run_in_sweep(composed: DictConfig, data: Data, swept: Sequence[str] = ()) -> None:
    """A job that has already finished succeeds, so that a sweep can be resubmitted or requeued."""
    try:
        run(config.typed(composed), data, hydra_folder(), swept)
    except AlreadyFinished:
        notice(f"The run in {hydra_folder()} is already finished.")


def run_for_hydra(composed: DictConfig) -> None:
    """The task function of a plain Hydra application."""
    if HydraConfig.get().mode == RunMode.RUN:
        config.refuse_idle_launcher(HydraConfig.get())
        show(run(config.typed(composed), Data(), hydra_folder()))
        return
    try:
        run_in_sweep(composed, Data())
    except InputError as error:  # Hydra reports only a sweep's first failure
        notice(f"Job {HydraConfig.get().job.num} failed: {error}")
        raise


def hydra_folder() -> Path:
    """The current job's. It is read unresolved, or a `${...}` in its name would be expanded."""
    runtime: Any = OmegaConf.to_container(HydraConfig.get().runtime)
    folder = Path(runtime["output_dir"])
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
