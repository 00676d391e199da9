"""A Tg fit from table to scores: split, learn, score the held-out rows, refit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from polytorch.io.results import beside
from polytorch.tg import splits
from polytorch.tg.learning import Learned, learn
from polytorch.tg.model import TgModel
from polytorch.tg.settings import TgSettings
from polytorch.tg.training_rows import TrainingRows, conflicts, training_rows
from polytorch.training import validation
from polytorch.training.session import Session
from polytorch.training.validation import Mask

SETS = ("training", "test")
RESULTS = ["tg_K", "tg_low_K", "tg_high_K", "in_domain"]


@dataclass(frozen=True)
class TgFit:
    """All but `model` describe the fit that the test rows were kept from."""

    model: TgModel
    rows: TrainingRows
    predictions: pd.DataFrame
    held_out: pd.DataFrame  # cross-validated or else test estimates and `given_K`, by row position
    metrics: dict[str, Any]
    history: list[list[float]]
    conflicts: pd.DataFrame


def fit(table: pd.DataFrame, settings: TgSettings, session: Session) -> TgFit:
    rows = training_rows(table, settings, progress=bool(session.folder))
    tg, conflicting = rows.tg_K, conflicts(rows)
    folds, test = splits.folds(rows, settings), splits.held_out(rows, settings)
    sets = {name: mask for name, mask in zip(SETS, (~test, test), strict=True) if mask.any()}

    saved = scored = learn(rows[~test], settings, session, "holdout")
    spent = scored.evolved.evaluations
    estimates = scored.model.estimate(rows.inputs).assign(given_K=tg)
    results = estimates[RESULTS].add_prefix("predicted_")
    results.insert(0, "set", np.where(test, "test", "training"))
    metrics: dict[str, Any] = {name: scores(estimates[i]) for name, i in sets.items()}
    held_out = estimates[test]

    if folds:
        parts = []
        for i, fold in enumerate(folds):
            learned = learn(rows[~fold], settings, session, f"fold{i}")
            spent += learned.evolved.evaluations
            parts.append(learned.model.estimate(rows.inputs[fold]).set_axis(np.flatnonzero(fold)))
        held_out = pd.concat(parts).sort_index().assign(given_K=tg)
        results = results.join(held_out[RESULTS].add_prefix("cross_validated_"))
        metrics["cv"] = validation.over_folds([scores(held_out[i]) for i in folds])
    if settings.split.refit and test.any():
        saved = learn(rows, settings, session, "final")
        spent += saved.evolved.evaluations

    if saved.model.radial is None:  # MLPs have no leave-one-out errors to calibrate on
        errors = ((held_out["tg_K"] - held_out["given_K"]) / held_out["spread"]).dropna()
        saved.model.calibration.fill_(float(validation.half_width(errors.to_numpy())))
    metrics |= {
        "conflicting_polymers": len(conflicting),
        "evaluations": saved.evolved.evaluations,
        "validation_evaluations": spent - saved.evolved.evaluations,
        "runs": _runs(scored, rows, sets),
    }
    predictions, history = beside(rows.table, results), scored.evolved.history
    return TgFit(saved.model, rows, predictions, held_out, metrics, history, conflicting)


def scores(estimates: pd.DataFrame) -> dict[str, float]:
    """Errors over the rows that got a number, and the count of those that did not."""
    rows = estimates.dropna(subset="tg_K")
    error = (rows["tg_K"] - rows["given_K"]).abs()
    bounded = rows.dropna(subset="tg_low_K")
    covered = bounded["given_K"].between(bounded["tg_low_K"], bounded["tg_high_K"])
    return {
        "rows": len(estimates),
        "unanswered": len(estimates) - len(rows),
        "mae_K": float(error.mean()),
        "aae_percent": float(100 * (error / rows["given_K"]).mean()),
        "R": validation.correlation(rows["given_K"].to_numpy(), rows["tg_K"].to_numpy()),
        "coverage_percent": float(100 * covered.mean()),
        "in_domain_percent": float(100 * estimates["in_domain"].mean()),
    }


@torch.no_grad()
def _runs(learned: Learned, rows: TrainingRows, sets: dict[str, Mask]) -> list[dict[str, Any]]:
    """Each run's line of the paper's Table 1, in scaled units, fittest first."""
    model = learned.model
    x = model.inputs(torch.tensor(rows.inputs.values[model.info["inputs"]].to_numpy()))
    outputs = torch.cat([learned.runs(block) for block in x.split(1024)], dim=1).numpy()
    y, runs = model.output(torch.tensor(rows.tg_K)).numpy(), []
    for output, shape in zip(outputs, learned.runs.architectures(), strict=True):
        mse = {f"{name}_mse": np.mean((output - y)[i] ** 2) for name, i in sets.items()}
        r = {f"{name}_R": validation.correlation(y[i], output[i]) for name, i in sets.items()}
        fitness = 1 / mse["training_mse"] if mse["training_mse"] else np.inf
        runs.append({"fitness": fitness, **mse, **r, "architecture": shape})
    return runs
