"""The score that a sweep optimises must not know the test rows."""

import numpy as np
import pytest

import polytorch
from polytorch.tg.example import example_table
from polytorch.training.runs.scores import objective

SETS = {"validation": [], "cv": ["cv.folds=2"]}


def assert_blind_to_test_rows(fit, tables, name, overrides):
    overrides = [*overrides, f"objective={name}", *SETS[name.partition("_")[0]]]
    plain, changed = (fit(table, overrides=overrides).metrics for table in tables)
    assert plain["test"] != changed["test"]
    assert objective(plain, name) == objective(changed, name)


@pytest.mark.parametrize("rows", SETS)
def test_tg(rows):
    table = example_table()[:40].assign(held=np.arange(40) % 4 == 0)
    tables = table, table.assign(tg_K=table["tg_K"] + 30 * table["held"])
    budget = ["mbfo.runs=2", "mbfo.evaluations=200", "refine.epochs=5", "rbf.steps=2"]
    overrides = [*budget, "split.column=held", "split.refit=false"]
    assert_blind_to_test_rows(polytorch.fit_tg, tables, f"{rows}_mae_K", overrides)


@pytest.mark.parametrize("rows", SETS)
def test_dma(small_dma, rows):
    table = small_dma[::2]
    factor = np.where(table["frequency_Hz"] == 1, 1.05, 1)
    tables = table, table.assign(storage_Pa=table["storage_Pa"] * factor)
    name = f"{rows}_storage_error_percent"
    assert_blind_to_test_rows(polytorch.fit_dma, tables, name, ["rbf.iterations=2"])
