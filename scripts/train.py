"""The training of `polytorch train` as a plain Hydra application.

python scripts/train.py task=dma recipe=paper "files=[data.csv]" hydra.run.dir=runs/paper
"""

import os
import sys

import hydra
from omegaconf import DictConfig

from polytorch import config
from polytorch.cli import jobs
from polytorch.cli.console import exit_statuses
from polytorch.training.session import OutOfTime


@hydra.main(config.FOLDER, config.NAME, config.VERSION_BASE)
def main(composed: DictConfig) -> float | None:
    return jobs.run_for_hydra(composed)


if __name__ == "__main__":
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would turn every error into status 1
    with exit_statuses(), config.config_errors():
        try:
            main()
        except OutOfTime:  # in a job of a sweep
            sys.exit(jobs.OUT_OF_TIME)
