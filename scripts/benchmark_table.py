"""The table task beside scikit-learn: python scripts/benchmark_table.py [PART ...] [--seed N]

It needs the extra `bench`. The part `polymers` needs POLYTORCH_DATA. docs/table.md has the figures.
"""

import argparse
import os
import resource
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import polytorch
from polytorch.sklearn import Regressor

ROWS = 400


def standard_sets(seed: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    x, y = datasets.load_diabetes(return_X_y=True)
    yield "diabetes", x, y
    for number, noise in ((1, 1.0), (2, 125.0), (3, 0.1)):  # the noise of Friedman (1991)
        for level in (noise, 0.0):
            x, y = getattr(datasets, f"make_friedman{number}")(ROWS, noise=level, random_state=seed)
            yield f"Friedman {number}, noise {level:g}", x, y


def peers(inputs: int, seed: int) -> dict[str, Any]:
    """Each sees standardised inputs and target. The Gaussian process has a width for each input."""
    covariance = 1.0 * kernels.RBF(np.full(inputs, 2.0)) + kernels.WhiteKernel(0.1)
    models = {
        "ridge": RidgeCV(np.logspace(-3, 3, 13)),
        "forest": RandomForestRegressor(random_state=seed),
        "boosting": GradientBoostingRegressor(random_state=seed),
        "MLP": MLPRegressor(max_iter=500, random_state=seed),
        "Gaussian process": GaussianProcessRegressor(covariance),
    }
    return {
        name: TransformedTargetRegressor(
            make_pipeline(StandardScaler(), model), transformer=StandardScaler()
        )
        for name, model in models.items()
    }


def rmse(model: Any, x: Any, y: np.ndarray, folds: Any) -> float:
    return float(np.sqrt(np.mean((cross_val_predict(model, x, y, cv=folds) - y) ** 2)))


def line(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def standard(seed: int) -> None:
    line("Five-fold RMSE", "`default`", "Best of scikit-learn", "Ratio")
    for name, x, y in standard_sets(seed):
        folds = KFold(5, shuffle=True, random_state=seed)
        theirs = {peer: rmse(model, x, y, folds) for peer, model in peers(x.shape[1], seed).items()}
        best, ours = min(theirs, key=theirs.__getitem__), rmse(Regressor(), x, y, folds)
        line(name, ours, f"{theirs[best]:.3g} ({best})", ours / theirs[best])


def polymers(seed: int) -> None:
    table = pd.read_csv(Path(os.environ["POLYTORCH_DATA"]) / "simulated_properties.csv")
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2).GetCountFingerprintAsNumPy
    line("Five-fold RMSE", "`default`", "Forest on Morgan counts", "Coverage, %")
    for target in ("density_g_cm3", "refractive_index"):
        rows = table.dropna(subset=target)
        rows = rows.assign(fold=np.random.default_rng(seed).permutation(len(rows)) % 5)
        overrides = ["split.test=0", "cv.column=fold"]
        ours = polytorch.fit_table(rows, target, "smiles", overrides=overrides).metrics["cv"]
        error = np.sqrt(np.mean([fold["rmse"] ** 2 for fold in ours["folds"]]))
        counts = np.array([morgan(Chem.MolFromSmiles(smiles)) for smiles in rows["smiles"]])
        forest = RandomForestRegressor(200, max_features=1 / 3, random_state=seed)
        theirs = rmse(forest, counts, rows[target].to_numpy(), PredefinedSplit(rows["fold"]))
        line(target, error, theirs, ours["mean"]["coverage_percent"])


def large(seed: int) -> None:
    """Run it alone, as the peak memory is the process's."""
    x, y = datasets.make_friedman1(100_000, 20, noise=1, random_state=seed)
    start = time.perf_counter(), time.process_time()
    model = polytorch.fit_table(pd.DataFrame(x).assign(y=y), "y")
    seconds, cpu = time.perf_counter() - start[0], time.process_time() - start[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    line("100,000 rows of 20 columns", "Seconds", "CPU seconds", "Peak, GB", "Test RMSE")
    line("Friedman 1, noise 1", seconds, cpu, peak, model.metrics["test"]["rmse"])


if __name__ == "__main__":
    parts = {"large": large, "standard": standard, "polymers": polymers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    for part in args.parts or parts:
        parts[part](args.seed)
