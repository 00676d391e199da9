"""Fit a `GrownNetwork`, as in Kopal et al. (2019)."""

import pandas as pd
import torch

from polytorch.dma.settings import DmaSettings, RbfSettings
from polytorch.dma.surface.grown import GrownNetwork
from polytorch.dma.surface.network import NetworkFit, Rows
from polytorch.dma.surface.region import Region
from polytorch.nn import Scaler, gaussian_rbf
from polytorch.optim import ForwardSelection
from polytorch.training.growth import Growth
from polytorch.training.session import Session

MATRIX_ELEMENTS = 10**8  # rows × candidates; with many rows, there are fewer candidates
SPREAD_FACTORS = tuple(2 ** (k / 2) for k in range(-4, 5))


def grow_network(
    training: Rows,
    validation: Rows,
    region: Region,
    settings: DmaSettings,
    session: Session,
    stage: str,
) -> NetworkFit:
    """Grow a network for `rbf.spread`, or with `rbf.search` for the best multiple of it.

    As in the paper, the spread is in the inputs' own units, so only the outputs are scaled.
    """
    rbf, rows = settings.rbf, len(training.x)
    inputs, outputs = Scaler.identity(len(region.varied)), Scaler.min_max(training.y)
    order = torch.randperm(rows, generator=torch.Generator().manual_seed(settings.seed))
    shuffled, held = (
        Rows(x.to(session.device), outputs(y).to(session.device))
        for x, y in (Rows(training.x[order], training.y[order]), validation)
    )

    def trial(factor: float) -> tuple[GrownNetwork, pd.DataFrame]:
        spread = factor * (rbf.spread or 1)
        return _grow(shuffled, held, spread, rbf, session, f"{stage}-spread-{spread:.3g}")

    trials = session.map(trial, SPREAD_FACTORS if rbf.search and len(held.x) else (1.0,))
    network, history = min(trials, key=lambda found: found[1]["validation_mse"].iloc[-1])
    return NetworkFit(network, inputs, outputs, history, torch.zeros(rows, dtype=torch.bool))


def _grow(
    training: Rows,
    validation: Rows,
    spread: float,
    settings: RbfSettings,
    session: Session,
    stage: str,
) -> tuple[GrownNetwork, pd.DataFrame]:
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
    history = pd.DataFrame(growth.history, columns=["training_mse", "validation_mse"])
    history.insert(0, "neurons", history.index + 1)
    return network.cpu(), history
