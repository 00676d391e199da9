import runpy
import sys
from pathlib import Path

import pytest


@pytest.fixture
def hydra_script(monkeypatch):
    """Runs scripts/train.py with the given words, in this process to spare the imports."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["train.py", *words])
        monkeypatch.setenv("HYDRA_FULL_ERROR", "1")  # so that the script's own is taken back
        runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "train.py"), run_name="__main__")

    return run
