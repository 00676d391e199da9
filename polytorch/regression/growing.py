"""The network of Kopal et al. (2019): Gaussian neurons on training rows, added one at a time."""

import math

import numpy as np
import torch
from torch import Tensor

from polytorch.optim import ForwardSelection
from polytorch.regression.radial import RadialTensors, neurons
from polytorch.regression.settings import RbfSettings
from polytorch.training import validation
from polytorch.training.growth import Growth
from polytorch.training.session import Session

VALIDATION = 0.15  # the paper's share
GOAL = 1e-6  # the paper's training MSE at which growth stops
SPREADS = (0.125, 0.25, 0.5, 1, 2, 4, 8)  # times the root of the number of inputs
MAX_ACTIVATIONS = 2 * 10**7  # rows × candidate centres


def grow(
    x: Tensor,
    y: Tensor,
    groups: np.ndarray,
    settings: RbfSettings,
    seed: int,
    session: Session,
    stage: str,
) -> RadialTensors:
    """The network whose spread and number of neurons give the least error on validation rows.

    A neuron's output is one half at one spread from its centre.
    """
    held = torch.from_numpy(validation.hold_out(groups, VALIDATION, seed))
    x, y, held = x.to(session.device), y.to(session.device)[:, None], held.to(session.device)
    order = np.random.default_rng(seed).permutation(len(x[~held]))
    candidates = x[~held][order[: MAX_ACTIVATIONS // len(x)]]
    spreads = [settings.spread] if settings.spread else [s * x.shape[1] ** 0.5 for s in SPREADS]
    widths = [spread / math.sqrt(2 * math.log(2)) for spread in spreads]
    gaussian = x.new_ones(())

    def trial(number: int, width: float) -> tuple[float, float, list[int]]:
        columns = neurons(x / width, candidates / width, gaussian)
        selection = ForwardSelection(columns[~held], y[~held])
        name = f"{stage}-growth{number}"
        growth = Growth(name, selection, (columns[held], y[held]), GOAL, settings.centres)
        session.run(growth)
        errors = np.nan_to_num([error for _, error in growth.history], nan=math.inf)
        return errors.min(), width, selection.chosen[: errors.argmin() + 1]

    _, width, chosen = min(trial(number, width) for number, width in enumerate(widths))
    centres = candidates[chosen] / width
    head = ForwardSelection(neurons(x / width, centres, gaussian), y)  # now on all the rows
    for index in range(len(centres)):
        head.add(index)
    return RadialTensors(
        widths=x.new_full([x.shape[1]], width),
        bends=x.new_zeros(x.shape[1]),
        smoothness=gaussian,
        centres=centres,
        weight=head.weight[:, 0],
        slope=x.new_zeros(x.shape[1]),
        bias=head.bias[0],
        environments=x.new_zeros(0, dtype=torch.long),
        contributions=x.new_zeros(0),
    )
