import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

SAFE_TO_FORK = {"OMP_NUM_THREADS": "1", "NUMBA_THREADING_LAYER": "workqueue"}
FITS = {
    "dma": ["dma", "rbf.iterations=1"],
    "dma-paper": ["dma", "recipe=paper", "rbf.centres=40"],
    "tg": ["tg", "mbfo.runs=2", "mbfo.evaluations=2000", "refine.epochs=27", "rbf.steps=2"],
}


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    folder, common = (
        tmp_path_factory.mktemp("killed"),
        ["cv.folds=2", "trainer.checkpoint_seconds=0"],
    )
    fits = json.dumps({name: [*words, *common] for name, words in FITS.items()})
    command = [sys.executable, Path(__file__).with_name("kill_repeatedly.py"), folder, fits]
    subprocess.run(command, env=os.environ | SAFE_TO_FORK, check=True)
    return folder


@pytest.mark.parametrize("name", FITS)
def test_twelve_sigkills_change_no_bit_of_the_results(killed, events, name):
    folder = killed / name
    kills = json.loads((folder / "kills.json").read_text())
    assert len(kills) >= 12
    assert sum(kill["in_write"] for kill in kills) >= 4
    assert len({kill["stages"] for kill in kills}) >= 3
    undisturbed = folder / "undisturbed"
    for run in folder.glob("killed*"):
        for file in ("model.safetensors", "predictions.csv", "metrics.json"):
            assert (run / file).read_bytes() == (undisturbed / file).read_bytes()
        assert events(run) == events(undisturbed)
        assert not list(run.rglob("*.partial"))
        for path in (run / "checkpoints").iterdir():
            assert torch.load(path, weights_only=True)
