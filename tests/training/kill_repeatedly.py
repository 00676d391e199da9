"""Run one `polytorch train` command undisturbed, and then again under SIGKILL.

Usage: kill_repeatedly.py FOLDER ARGUMENT...

Each attempt is forked from this process, because importing takes longer than these fits.
"""

import json
import random
import signal
import sys
import time
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from polytorch.cli.main import main
from polytorch.io import files
from polytorch.report.page import Section

KILLS, KILLS_A_RUN = 20, 5


def attempt(command, fatal_write=None):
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
    main(command)


def killed(command, seconds, fatal_write):
    child = get_context("fork").Process(target=attempt, args=(command, fatal_write))
    child.start()
    child.join(seconds)
    child.kill()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def kill_repeatedly(folder, command):
    main([*command, "--out", str(folder / "warm")])
    start = time.monotonic()
    main([*command, "--out", str(folder / "undisturbed")])
    duration = time.monotonic() - start

    chance, kills, runs = random.Random(0), [], count()
    while len(kills) < KILLS:
        run = folder / f"killed{next(runs)}"
        again = [*command, "--out", str(run)]
        for _ in range(KILLS_A_RUN):
            in_write = len(kills) % 3 == 2
            seconds = None if in_write else chance.uniform(0, duration / 3)
            fatal_write = chance.randrange(30) if in_write else None
            if not killed(again, seconds, fatal_write) or (run / "metrics.json").exists():
                break
            kills.append({"in_write": in_write, "stages": len(list(run.glob("checkpoints/*.pt")))})
        else:
            main(again)
    return kills


if __name__ == "__main__":
    Section.png = bytes(24)  # or most kills would fall in the drawing, after all the searches
    folder = Path(sys.argv[1])
    (folder / "kills.json").write_text(json.dumps(kill_repeatedly(folder, sys.argv[2:])))
