"""Fit one `DmaModel` to given rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polytorch.dma.model import DmaModel
from polytorch.dma.set_points import frequency_levels, temperature_levels
from polytorch.dma.settings import DmaSettings, RbfSettings
from polytorch.dma.surface.grown import GrownNetwork
from polytorch.dma.surface.region import Region
from polytorch.dma.surface.surface import OUTPUTS, conditions_of, log_frequency
from polytorch.dma.surface.tuning import Tuning
from polytorch.io.arrays import numbers
from polytorch.nn import Scaler, gaussian_rbf
from polytorch.optim import ForwardSelection
from polytorch.training.growth import Growth
from polytorch.training.session import Session

MATRIX_ELEMENTS = 10**8  # rows × candidates; with many rows, there are fewer candidates
SPREAD_FACTORS = tuple(2 ** (k / 2) for k in range(-4, 5))
MAX_FREQUENCIES, MAX_SERIES = 100, 12  # at which transitions are read off


class Rows(NamedTuple):
    x: Tensor  # [rows, inputs]
    y: Tensor  # [rows, outputs]


class SurfaceFit(NamedTuple):
    model: DmaModel
    history: Tensor  # [steps, (neurons, training MSE, validation MSE)]
    outliers: Tensor  # [training rows, 2]: the storage and loss values that were left out


def fit_directly(
    table: pd.DataFrame,
    inputs: Sequence[str] = (),
    seed: int = 0,
    info: Mapping[str, Any] | None = None,
) -> SurfaceFit:
    """Fit the default recipe to all rows, with no scores and no checks of what they mix."""
    x = conditions_of(table, list(inputs))
    y = torch.from_numpy(numbers(table, OUTPUTS[:2], positive=True))
    settings, info = (
        DmaSettings(seed=seed),
        {"recipe": "default", "inputs": list(inputs), **(info or {})},
    )
    return fit_surface(
        Rows(x, y), Rows(x[:0], y[:0]), settings, info, Session(settings.trainer), "final"
    )


def fit_surface(
    training: Rows,
    validation: Rows,
    settings: DmaSettings,
    info: dict[str, Any],
    session: Session,
    stage: str,
) -> SurfaceFit:
    """Fit (K, Hz, further inputs) to (storage, loss, tan δ)."""
    rbf, region = settings.rbf, Region.around(log_frequency(training.x))
    info = info | {"log_space": rbf.log_space} | _sweeps(training.x, region)

    def transformed(rows: Rows) -> Rows:
        y = rows.y[:, : rbf.outputs]
        return Rows(log_frequency(rows.x), y.log()) if rbf.log_space else Rows(rows.x, y)

    training, validation = transformed(training), transformed(validation)
    if rbf.spread:  # which is in the inputs' own units, as in the paper
        inputs, outputs = Scaler.identity(training.x.shape[1]), Scaler.min_max(training.y)
    else:  # The jitter of one isotherm or one frequency must not be blown up to [-1, 1].
        span = region.box[1] - region.box[0]
        inputs = Scaler(region.box.mean(dim=0), (span / 2).where(region.varied, math.inf))
        outputs = Scaler(training.y.mean(dim=0), training.y.std(dim=0).clamp(min=0.01))
    training, validation = (
        Rows(inputs(x).to(session.device), outputs(y).to(session.device))
        for x, y in (training, validation)
    )

    if rbf.spread:
        network, history = _best_spread(training, validation, settings, session, stage)
        outliers = torch.zeros(len(training.x), 2, dtype=torch.bool)
        return SurfaceFit(DmaModel(network, inputs, outputs, region, info), history, outliers)
    span = (span * region.varied)[:2]
    tuning = Tuning(
        stage, training, validation, span, outputs.scale, rbf.centres, rbf.iterations, settings.seed
    )
    session.run(tuning)
    model = DmaModel(tuning.committee.cpu(), inputs, outputs, region, info)
    return SurfaceFit(model, tuning.history.cpu(), tuning.wild.cpu())


def _sweeps(conditions: Tensor, region: Region) -> dict[str, Any]:
    """How many isotherms there are, the frequencies, and the further inputs' combinations."""
    temperature, frequency = conditions[:, :2].numpy().T
    level = frequency_levels(frequency) * bool(region.varied[1])
    levels = pd.Series(frequency).groupby(level).median().to_numpy()
    series = np.unique(conditions[:, 2:].numpy(), axis=0)
    if len(series) > MAX_SERIES:  # readings rather than set values
        series = series[[len(series) // 10, len(series) // 2, -1 - len(series) // 10]]
    return {
        "isotherms": int(temperature_levels(temperature).max()) + 1 if region.varied[0] else 1,
        "frequencies": levels[:: math.ceil(len(levels) / MAX_FREQUENCIES)].tolist(),
        "series": series.tolist(),
    }


def _best_spread(
    training: Rows, validation: Rows, settings: DmaSettings, session: Session, stage: str
) -> tuple[GrownNetwork, Tensor]:
    order = torch.randperm(len(training.x), generator=torch.Generator().manual_seed(settings.seed))
    training, rbf = Rows(training.x[order], training.y[order]), settings.rbf
    factors = SPREAD_FACTORS if rbf.search and len(validation.x) else (1,)
    trials = [
        _grow(training, validation, spread, rbf, session, f"{stage}-spread-{spread:.3g}")
        for spread in (factor * (rbf.spread or 1) for factor in factors)
    ]
    return min(trials, key=lambda trial: float(trial[1][-1, 2]))


def _grow(
    training: Rows,
    validation: Rows,
    spread: float,
    settings: RbfSettings,
    session: Session,
    stage: str,
) -> tuple[GrownNetwork, Tensor]:
    x, y = training
    centres, width = x[: MATRIX_ELEMENTS // len(x)], x.new_tensor(spread)
    columns = x.new_empty(len(x), len(centres))
    for rows, block in zip(x.split(256), columns.split(256), strict=True):
        block[:] = gaussian_rbf(rows, centres, width)

    selection = ForwardSelection(columns, y, settings.rule)
    held = (gaussian_rbf(validation.x, centres, width), validation.y)
    growth = Growth(stage, selection, held, settings.goal, settings.centres)
    session.run(growth)

    network = GrownNetwork(centres[selection.chosen], spread, y.shape[1])
    with torch.no_grad():
        network.weight[:], network.bias[:] = selection.weight, selection.bias
    history = [[neurons, *errors] for neurons, errors in enumerate(growth.history, start=1)]
    return network.cpu(), torch.tensor(history, dtype=torch.float64)
