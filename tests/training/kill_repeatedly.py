"""Train some runs undisturbed, and then again under SIGKILL.

Usage: kill_repeatedly.py FOLDER JSON, where JSON maps a name to a task and its overrides.

Each attempt is forked from this process, because importing takes longer than these fits.
"""

import gc
import json
import random
import signal
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from polytorch import config, tasks
from polytorch.io import files
from polytorch.report.page import Report

KILLS, KILLS_A_RUN = 12, 6
ROWS = 50


def attempt(train, fatal_write=None):
    """Train, and die halfway through the given write."""
    store, writes = files._store, count()

    def store_or_die(file, content):
        if next(writes) == fatal_write:
            store(file, content[: len(content) // 2])
            signal.raise_signal(signal.SIGKILL)
        store(file, content)

    files._store = store_or_die
    torch.seed()  # as in a new process, so that a fit which used global random state would differ
    np.random.seed()
    train()


def killed(train, seconds, fatal_write):
    child = get_context("fork").Process(target=attempt, args=(train, fatal_write))
    child.start()
    child.join(seconds)
    child.kill()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def kill_repeatedly(folder, train):
    train(folder / "warm")
    start = time.monotonic()
    train(folder / "undisturbed")
    duration = time.monotonic() - start

    gc.freeze()  # or each attempt's first collection would copy the whole process
    chance, kills, runs = random.Random(0), [], count()
    while len(kills) < KILLS:
        run = folder / f"killed{next(runs)}"
        again = partial(train, run)
        for _ in range(KILLS_A_RUN):
            in_write = len(kills) % 3 == 2
            seconds = None if in_write else chance.uniform(0, duration / 3)
            fatal_write = chance.randrange(12) if in_write else None
            if not killed(again, seconds, fatal_write) or (run / "metrics.json").exists():
                break
            kills.append({"in_write": in_write, "stages": len(list(run.glob("checkpoints/*.pt")))})
        else:
            again()
    return kills


if __name__ == "__main__":
    blank = Report(title="", summary=pd.DataFrame(), sections=[], notices=[])
    for name, (task, *overrides) in json.loads(sys.argv[2]).items():
        # With figures, most kills would fall in the drawing, after all the searches.
        tasks.TASKS[task] = replace(tasks.TASKS[task], report=lambda *_: blank)
        settings, folder = config.compose(task, overrides), Path(sys.argv[1], name)
        table = tasks.read_table(settings)
        train = partial(tasks.train, table[:: len(table) // ROWS], settings)
        (folder / "kills.json").write_text(json.dumps(kill_repeatedly(folder, train)))
