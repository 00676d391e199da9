"""Bacterial foraging (Passino 2002) with the two modifications of Epure et al. (2021).

The formulas of both modifications are reconstructions from the paper's prose. Every step draws the
same amount of random numbers for each run, whatever happens in it, which keeps runs independent.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from polytorch.optim.colony import Colony, Cost, Foraging
from polytorch.optim.local_search import local_search

# Passino's signal between cells: the depth and height d = h, and the widths wa and wr.
SIGNAL, ATTRACTION, REPULSION = 0.1, 0.2, 10.0
TUMBLE_BITS = 16  # Δ is drawn as short integers, so that |Δ|² is exact in any order of sums
STRETCH = 20  # chemotactic steps between two looks at the budget


@runtime_checkable
class FusedCost(Protocol):
    """A cost that brings a faster way to the result of `chemotaxis`."""

    def chemotaxis(self, colony: Colony, steps: int) -> None: ...


class Result(NamedTuple):
    """What `minimize` found.

    Attributes:
        x: The best point that each run ever evaluated, [runs, genes].
        cost: Its cost, [runs]; infinite if the run met no finite one.
        evaluations: How many each run spent, [runs].
    """

    x: Tensor
    cost: Tensor
    evaluations: Tensor


def minimize(
    cost: Cost,
    lower: Tensor | Sequence[float],
    upper: Tensor | Sequence[float],
    *,
    seed: int = 0,
    evaluations: int = Foraging.evaluations,
    runs: int = Foraging.runs,
    first_run: int = Foraging.first_run,
    population: int = Foraging.population,
    lifetime: int = Foraging.lifetime,
    swims: int = Foraging.swims,
    generations: int = Foraging.generations,
    dispersal: float = Foraging.dispersal,
    step: float = Foraging.step,
    swarming: bool = Foraging.swarming,
    adaptive_dispersal: bool = Foraging.adaptive_dispersal,
    local_search: int = Foraging.local_search,
) -> Result:
    """Minimise a cost within bounds by modified bacterial foraging (mBFO), without gradients.

    Args:
        cost: From points, [n, genes], to costs, [n]. It must leave its argument unchanged.
        lower: Each gene's least value. It sets the dtype and the device.
        upper: Each gene's greatest value.
        seed: With a run's index, it decides all of that run's random numbers.
        evaluations: The budget of each run.
        runs: The number of independent runs, which advance as one batch.
        first_run: The index of the first run, to spread one set of runs over several jobs.
        population: The bacteria in a run.
        lifetime: The chemotactic steps between reproductions.
        swims: The most further strides after a tumble.
        generations: The reproductions between dispersals.
        dispersal: A bacterium's chance of being put somewhere new.
        step: The length of a stride, where each gene's bounds are taken as [-1, 1].
        swarming: Whether bacteria attract each other.
        adaptive_dispersal: Whether fitter bacteria are dispersed less often.
        local_search: The pairs of a perturbation and its opposite after each chemotactic step.

    Returns:
        Each run's best point, its cost and the evaluations spent.
    """
    settings = Foraging(
        evaluations=evaluations,
        runs=runs,
        first_run=first_run,
        population=population,
        lifetime=lifetime,
        swims=swims,
        generations=generations,
        dispersal=dispersal,
        step=step,
        swarming=swarming,
        adaptive_dispersal=adaptive_dispersal,
        local_search=local_search,
    )
    colony = Colony(cost, lower, upper, settings, seed)
    while not colony.finished:
        forage(colony, STRETCH)
    return Result(colony.best_x, colony.best_cost, colony.used)


@torch.no_grad()
def forage(colony: Colony, steps: int = 1) -> None:
    """So many chemotactic steps, with the reproductions and dispersals that fall due.

    Args:
        colony: The state, which changes in place. A run whose budget is spent keeps its result.
        steps: The number of chemotactic steps.
    """
    settings, cost, end = colony.settings, colony.objective, colony.age + steps
    advance = cost.chemotaxis if isinstance(cost, FusedCost) else chemotaxis
    while colony.age < end:
        stretch = min(end - colony.age, settings.lifetime - colony.age % settings.lifetime)
        advance(colony, stretch)
        colony.age += stretch
        if colony.age % settings.lifetime == 0:
            reproduce(colony)
        if colony.age % (settings.lifetime * settings.generations) == 0:
            disperse(colony)


def chemotaxis(colony: Colony, steps: int) -> None:
    """So many times, every bacterium tumbles and swims, and then the local search has a turn."""
    for _ in range(steps):
        swim(colony, tumble(colony))
        if colony.settings.local_search:
            local_search(colony)


def tumble(colony: Colony) -> Tensor:
    """A stride C·Δ/|Δ| for each bacterium, with Δ uniform about zero for each gene."""
    delta = colony.streams.odd(TUMBLE_BITS, *colony.x.shape[1:])
    precise = torch.promote_types(colony.x.dtype, torch.float32)  # |Δ|² would overflow float16
    squared = (delta * delta).sum(dim=-1, keepdim=True).to(precise)
    half_range = (colony.upper - colony.lower) / 2
    return (delta * (squared.rsqrt() * colony.settings.step)).to(half_range).mul_(half_range)


def swim(colony: Colony, stride: Tensor) -> None:
    """Take the stride once, and up to Ns more times while the cost keeps falling.

    The last move stays although it made things worse. The budget must cover a move even if all
    before it are made, so that no bacterium depends on another and a kernel may take them in any
    order. Later steps spend what that leaves.
    """
    neighbours = colony.x[:, None].clone() if colony.settings.swarming else None

    def felt() -> Tensor:
        return colony.cost + (0 if neighbours is None else swarm(colony.x, neighbours))

    moving, now = torch.ones_like(colony.cost, dtype=torch.bool), felt()
    population, used = colony.settings.population, colony.used.clone()
    spare = colony.settings.evaluations - used[:, None] - torch.arange(population).to(used)
    colony.tumbles += (spare > 0).sum(dim=1)
    for move in range(1 + colony.settings.swims):
        moving &= spare > move * population
        if not moving.any():
            break
        colony.place(colony.confine(colony.x + stride), moving)
        before, now = now, felt()
        moving &= now < before
    colony.moves += colony.used - used
    colony.health += now


def swarm(x: Tensor, neighbours: Tensor) -> Tensor:
    """The cells' attraction and repulsion, [...], at x, [..., genes], from [..., cells, genes]."""
    squared = (x[..., None, :] - neighbours).square().sum(dim=-1)
    return SIGNAL * (torch.exp(-REPULSION * squared) - torch.exp(-ATTRACTION * squared)).sum(dim=-1)


def reproduce(colony: Colony) -> None:
    """The healthier half splits in two, and the other half dies."""
    population = colony.settings.population
    ranks = torch.arange(population, device=colony.x.device) % ((population + 1) // 2)
    parents = colony.health.argsort(dim=1, stable=True)[:, ranks]
    colony.x.copy_(colony.x.gather(1, parents[..., None].expand_as(colony.x)))
    colony.cost.copy_(colony.cost.gather(1, parents))
    colony.health.zero_()


def disperse(colony: Colony) -> None:
    """Put each bacterium somewhere new with probability ped, or less if it is fit."""
    settings = colony.settings
    share = unfitness(colony.cost) if settings.adaptive_dispersal else 1.0
    dispersed = colony.streams.uniform(settings.population) < settings.dispersal * share
    colony.dispersals += colony.place(colony.scatter(), dispersed).sum(dim=1)


def unfitness(cost: Tensor) -> Tensor:
    """min(1, (fit_max - fit) / (fit_max - fit_avg)) for each of [runs, population].

    Fitness is 1/cost, or -cost in a population with a cost ≤ 0. Bacteria without a finite cost get
    1, and so do those of a population with equal costs, which has nothing to tell apart.
    """
    finite = cost.isfinite()
    least = cost.amin(dim=1, keepdim=True)
    # fit_max - fit, for 1/cost in units of fit_max so that it cannot overflow
    gap = torch.where(least > 0, 1 - least / cost, cost - least)
    mean_gap = torch.where(finite, gap, torch.nan).nanmean(dim=1, keepdim=True)
    return torch.where(finite & (mean_gap > 0), gap / mean_gap, 1).clamp(max=1)
