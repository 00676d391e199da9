import gc
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

# The tests run in several processes, whose threads would otherwise wait for each other's cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(50_000)  # as the command does, since torch's many objects make collections slow

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's measurements, which the project does not ship."""
    if not os.environ.get("POLYTORCH_DATA"):
        pytest.skip("POLYTORCH_DATA does not point to the reference measurements")
    return Path(os.environ["POLYTORCH_DATA"])


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture(scope="session")
def small_dma():
    """Every sixth temperature of the simulation: 250 rows."""
    from polytorch.dma.simulation import simulate

    return simulate(noise=0.01).iloc[::6].reset_index(drop=True)


@pytest.fixture(scope="session")
def fit_once():
    """`fit_dma` without the fit that scores held-out rows."""
    import polytorch

    def fit(table, *overrides, **options):
        none_held = ["split.validation=0", "split.test_frequency_Hz=null"]
        return polytorch.fit_dma(table, overrides=[*none_held, *overrides], **options)

    return fit


@pytest.fixture(scope="session")
def small_budget():
    return ["mbfo.runs=3", "mbfo.evaluations=3000", "refine.epochs=40", "rbf.steps=5"]


@pytest.fixture(scope="session")
def runs(tmp_path_factory, small_dma, small_budget):
    """A finished run folder of each task, named `dma` and `tg`."""
    import polytorch
    from polytorch.tg.example import example_table

    folder = tmp_path_factory.mktemp("runs")
    polytorch.fit_dma(small_dma, out=folder / "dma")
    polytorch.fit_tg(example_table(), overrides=small_budget, out=folder / "tg")
    return folder


@pytest.fixture
def blank_reports(monkeypatch):
    """Runs get a report without figures, since drawing is most of a quick run."""
    from polytorch.report.page import Report
    from polytorch.tasks import TASKS

    blank = Report(title="", summary=pd.DataFrame({"set": []}), sections=[], notices=[])
    for name, task in TASKS.items():
        monkeypatch.setitem(TASKS, name, replace(task, report=lambda *_: blank))
