"""A sweep: Hydra's multirun, with a numbered run folder for each job."""

import json
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from polytorch import config, tasks
from polytorch.cli import jobs
from polytorch.cli.output import notice, show
from polytorch.errors import InputError
from polytorch.io.files import write_whole
from polytorch.io.folders import is_empty
from polytorch.training.runs import run_folder, summary

COMMAND = "sweep.json"
MAY_CHANGE = ("hydra", "cluster=", "trainer.checkpoint_seconds=")  # when a sweep is continued


class Outcome(NamedTuple):
    folder: Path
    status: int = 0  # as the job would exit with on its own
    failure: str = ""


def run(
    task: str, overrides: Sequence[str], configs: config.Configs, data: jobs.Data, out: Path | None
) -> None:
    """Run every job that is not finished yet, and show the scores of all that are."""
    default = config.sweep_folder(task, overrides, configs)
    folder = out or default
    if data.files and not any(word.lstrip("+").startswith("read") for word in overrides):
        tasks.read_table(data.added_to(tasks.TASKS[task].settings()))  # before hours in a queue
    words = [word for word in overrides if not word.lstrip("+~").startswith(MAY_CHANGE)]
    job = partial(_job, data, config.swept_keys(overrides))
    with _claim(folder, [task, *data.files, *words]), _launcher_errors(folder):
        notice(f"The sweep is in {folder}.")
        with redirect_stdout(sys.stderr):  # submitit logs to stdout, which is for the table
            outcomes = config.multirun(task, overrides, configs, folder, job)

    if finished := summary.find_runs(end.folder for end in outcomes if not end.status)[0]:
        show(summary.score_table(finished))
    if failed := [end for end in outcomes if end.status]:
        notice(f"{len(failed)} of {len(outcomes)} jobs failed:")
        for end in failed:
            notice(f"{end.folder} {end.failure}")
        sys.exit(min(end.status for end in failed))


def _job(data: jobs.Data, swept: Sequence[str], composed: DictConfig) -> Outcome:
    """Failures are returned, because Hydra would report only the first."""
    words = " ".join(HydraConfig.get().overrides.task)
    notice(f"Job {HydraConfig.get().job.num}: {words}")
    try:
        jobs.run_in_sweep(composed, data, swept)
    except InputError as error:
        notice(f"polytorch: {error}")
        return Outcome(jobs.hydra_folder(), 2, f"({words}): {error}")
    except Exception as error:
        traceback.print_exc()
        return Outcome(jobs.hydra_folder(), 1, f"({words}): {error!r}")
    return Outcome(jobs.hydra_folder())


@contextmanager
def _claim(folder: Path, command: list[str]) -> Iterator[None]:
    """Hold a folder that is empty or this sweep's, or whose sweep never got a job started."""
    record, text = folder / COMMAND, json.dumps(command) + "\n"
    if not record.is_file() and not is_empty(folder):
        raise InputError(f"{folder}: already holds other files. Choose another --out.")
    with run_folder.locked(folder):
        started = record.is_file() and any(folder.rglob(run_folder.CONFIG))
        if started and record.read_bytes() != text.encode():
            raise InputError(
                f"{folder}: already holds another sweep. Repeat its command, which is in "
                f"{record}, to continue it, or choose another --out."
            )
        write_whole(record, text)
        yield


@contextmanager
def _launcher_errors(folder: Path) -> Iterator[None]:
    """What submitit raises if Slurm is absent, refuses the jobs, or kills one."""
    try:
        yield
    except RuntimeError as error:
        cause = " ".join(str(error).partition("Error stream")[0].split()).rstrip(".")
        raise InputError(
            f"The launcher gave up: {cause}. Any jobs that were submitted go on, with their logs "
            f"in {folder / '.submitit'}. Afterwards the same command continues what is left."
        ) from error
