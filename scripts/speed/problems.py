"""What the optimisers are compared on."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import polytorch
from polytorch.kernels import population_cost
from polytorch.nn import GenomeLayout, Scaler
from polytorch.tg.example import example_table

ROWS, DIMENSIONS, SEEDS = 75, 30, 20  # recipe=paper trains on three quarters of the example
NETWORK_SIGMA = 0.016  # for CMA-ES, the best of five from 0.004 to 0.08
ROSENBROCK_SIGMA = 0.03  # which beats the usual 0.25 there
CURVATURES = torch.logspace(0, 6, DIMENSIONS, dtype=torch.float64)


class Problem(NamedTuple):
    cost: Callable[[Tensor], Tensor]
    lower: Tensor
    upper: Tensor
    sigma: float  # the start for CMA-ES, as a share of the range


@cache
def network_data() -> tuple[GenomeLayout, Tensor, Tensor]:
    """The paper's 21 descriptors and Tg of built-in polymers, scaled to [-1, 1]."""
    table = example_table().sample(ROWS, random_state=0)
    descriptors = polytorch.describe(list(table["smiles"])).select_dtypes("number")
    data = torch.tensor(np.column_stack([descriptors, table["tg_K"]]))
    data = Scaler.min_max(data, -1, 1)(data).float()
    return GenomeLayout(descriptors.shape[1]), data[:, :-1], data[:, -1]


def network() -> Problem:
    layout, x, y = network_data()
    return Problem(population_cost(layout, x, y), *layout.bounds(), NETWORK_SIGMA)


def shifted(
    function: Callable[[Tensor], Tensor], bound: float, sigma: float = 0.25, rotated: bool = False
) -> Problem:
    """The minimum of 0 lies at a fixed random point in the inner 80% of the box."""
    random = np.random.default_rng(0)
    centre = torch.tensor(random.uniform(-0.8 * bound, 0.8 * bound, DIMENSIONS))
    rotation = torch.linalg.qr(torch.tensor(random.normal(size=(DIMENSIONS, DIMENSIONS)))).Q
    upper = torch.full_like(centre, bound)

    def cost(x: Tensor) -> Tensor:
        return function((x - centre) @ rotation if rotated else x - centre)

    return Problem(cost, -upper, upper, sigma)


def sphere(z: Tensor) -> Tensor:
    return (z * z).sum(-1)


def rosenbrock(z: Tensor) -> Tensor:
    return (100 * ((z[..., :-1] + 1) ** 2 - (z[..., 1:] + 1)) ** 2 + z[..., :-1] ** 2).sum(-1)


def rastrigin(z: Tensor) -> Tensor:
    return (z * z + 10 - 10 * torch.cos(2 * math.pi * z)).sum(-1)


def ellipsoid(z: Tensor) -> Tensor:
    return z.square() @ CURVATURES


def problems() -> dict[str, Problem]:
    """The local search was tuned on the first four, and never on the others."""
    return {
        "Network": network(),
        "Sphere": shifted(sphere, 5.12),
        "Rosenbrock": shifted(rosenbrock, 2.048, ROSENBROCK_SIGMA),
        "Rastrigin": shifted(rastrigin, 5.12),
        "Ellipsoid": shifted(ellipsoid, 5.12),
        "Rotated ellipsoid": shifted(ellipsoid, 5.12, rotated=True),
        "Rotated Rastrigin": shifted(rastrigin, 5.12, rotated=True),
    }
