"""A DMA fit from table to scores: split, fit, score the held-out rows, refit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polytorch.dma.model import DmaModel
from polytorch.dma.reading.passes import chosen_rows
from polytorch.dma.report.axes import info_of
from polytorch.dma.set_points import (
    SAME_FREQUENCY,
    frequency_levels,
    is_one_isotherm,
    temperature_bands,
)
from polytorch.dma.settings import DmaSettings
from polytorch.dma.surface.fitting import Rows, SurfaceFit, fit_surface
from polytorch.dma.surface.surface import OUTPUTS, conditions_of, with_tan_delta
from polytorch.errors import InputError
from polytorch.io.arrays import numbers
from polytorch.nn import Scaler
from polytorch.training import validation
from polytorch.training.session import Session
from polytorch.training.validation import Floats, Mask

MIN_ROWS, MAX_ROWS = 5, 200_000
SETS = ("training", "validation", "test")
NAMES = ("storage", "loss", "tan_delta")


@dataclass(frozen=True)
class DmaFit:
    """The predictions, scores and history are of the fit that the held-out rows were kept from."""

    model: DmaModel
    predictions: pd.DataFrame
    metrics: dict[str, Any]
    history: Tensor  # [steps, (neurons, training MSE, validation MSE)]


def fit(table: pd.DataFrame, settings: DmaSettings, session: Session) -> DmaFit:
    inputs = list(settings.data.inputs)
    x = conditions_of(table, inputs)
    y = with_tan_delta(torch.from_numpy(numbers(table, OUTPUTS[:2], positive=True)))
    _check_size(len(table), "the table has")
    kept = np.flatnonzero(chosen_rows(table, settings.data.passes, inputs))
    _check_size(len(kept), f"the {settings.data.passes} pass has")
    table, x, y = table.iloc[kept], x[kept], y[kept]
    info = {"recipe": settings.recipe, "inputs": inputs, **info_of(table)}

    def part(rows: Mask) -> Rows:
        return Rows(x[torch.from_numpy(rows)], y[torch.from_numpy(rows)])

    def surface(stage: str, train: Mask, held: Mask) -> SurfaceFit:
        return fit_surface(part(train), part(held), settings, info, session, stage)

    frequency = frequency_levels(x[:, 1].numpy())
    groups = frequency if frequency.max() else temperature_bands(x[:, 0].numpy())
    folds = validation.folds(table, groups, settings.cv, settings.seed)
    for i, fold in enumerate(folds):
        _check_size(int((~fold).sum()), f"without fold {i + 1} the table has")
    sets = _split(x[:, :2].numpy(), settings)
    training, none = sets == "training", np.zeros(len(x), bool)

    scored = surface("holdout", training, sets == "validation")
    refit = settings.split.refit and not training.all()
    final = surface("final", ~none, none) if refit else scored
    wild = none.copy()
    wild[~none if refit else training] = final.outliers.any(dim=1).numpy()

    def scores(predicted: Tensor, rows: Mask) -> dict[str, float]:
        return _scores(part(rows).y, predicted, Scaler.min_max(part(~wild).y))

    # A wild row says nothing of the model, so it is not scored.
    with torch.no_grad():
        scaled = scored.model.scaled(x)
    predicted = with_tan_delta(scored.model.unscale(scaled))
    metrics: dict[str, Any] = {"neurons": final.model.neurons, "wild_rows": int(wild.sum())}
    for name in SETS:
        if (rows := (sets == name) & ~wild).any():
            metrics[name] = scores(predicted[torch.from_numpy(rows)], rows)
    crossed = []
    for i, fold in enumerate(folds):
        if (rows := fold & ~wild).any():
            fitted = surface(f"fold{i}", ~fold, none).model
            with torch.no_grad():
                crossed.append(scores(fitted(part(rows).x), rows))
    if crossed:
        metrics["cv"] = validation.over_folds(crossed)

    model = final.model
    errors = (scaled - scored.model.scale(y)) * scored.model.outputs.scale / model.outputs.scale
    model.network.calibrate([errors[torch.from_numpy(sets == name), :2] for name in SETS[1:]])

    values = torch.cat([x, y], dim=1).numpy()
    predictions = pd.DataFrame(values, columns=[*model.columns, *OUTPUTS])
    predictions.insert(0, "row", kept + 1)
    predictions["set"], predictions["wild"] = sets, wild
    predictions[[f"predicted_{name}" for name in OUTPUTS]] = predicted.numpy()
    return DmaFit(model, predictions, metrics, scored.history)


def _check_size(rows: int, whose: str) -> None:
    if not MIN_ROWS <= rows <= MAX_ROWS:
        raise InputError(f"A fit takes {MIN_ROWS} to {MAX_ROWS} rows; {whose} {rows}.")


def _split(conditions: Floats, settings: DmaSettings) -> np.ndarray:
    """The set of each row: a whole frequency is the test, and some of the rest the validation."""
    split, (temperature, frequency) = settings.split, conditions.T
    sets = np.full(len(conditions), "training", dtype=object)

    def hold(name: str, rows: np.ndarray) -> None:
        if (sets == "training").sum() - len(rows) >= MIN_ROWS:
            sets[rows] = name

    level = frequency_levels(frequency)
    if split.test_frequency_Hz and level.max() >= 2:
        distance = np.abs(np.log10(frequency / split.test_frequency_Hz))
        if split.whole:  # the outer two would be extrapolated
            distance[(level == 0) | (level == level.max())] = np.inf
        if split.whole or distance.min() <= SAME_FREQUENCY:
            hold("test", np.flatnonzero(level == level[distance.argmin()]))

    rows = groups = np.flatnonzero(sets == "training")
    if split.whole:
        one = is_one_isotherm(temperature, frequency)
        groups = level[rows] if one else temperature_bands(temperature[rows])
        inner = (groups > groups.min()) & (groups < groups.max())
        rows, groups = rows[inner], groups[inner]
    if len(rows):
        hold("validation", rows[validation.hold_out(groups, split.validation, settings.seed)])
    return sets


def _scores(measured: Tensor, predicted: Tensor, scaler: Scaler) -> dict[str, float]:
    """R and MSE are over all three outputs together, each scaled to [0, 1]."""
    target, output = scaler(measured).numpy(), scaler(predicted).numpy()
    percent = 100 * (predicted / measured - 1).abs()
    scores = {
        "rows": len(measured),
        "R": validation.correlation(target, output),
        "mse": float(np.mean((target - output) ** 2)),
    }
    for i, name in enumerate(NAMES):
        scores[f"{name}_R"] = validation.correlation(target[:, i], output[:, i])
        scores[f"{name}_error_percent"] = float(percent[:, i].mean())
        scores[f"{name}_max_error_percent"] = float(percent[:, i].max())
    return scores | {"tan_delta_max_difference": float((predicted - measured)[:, 2].abs().max())}
