"""Separable CMA-ES, the peer in search quality."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from cmaes import SepCMA

from speed.problems import Problem

MOST = 128  # in 30 dimensions, a much larger population takes SepCMA's learning rate past 1


def separable_cma(problem: Problem, seed: int) -> Iterator[tuple[int, float]]:
    """The evaluations so far and the best cost, after each generation.

    It starts at the centre of the unit box, has a penalty outside it, and restarts when it stalls.
    """
    random = np.random.default_rng(seed)
    lower, span = problem.lower, problem.upper - problem.lower
    best, evaluations = math.inf, 0

    def start(population: int | None) -> SepCMA:
        mean, own_seed = np.full(len(lower), 0.5), int(random.integers(2**31))
        return SepCMA(mean, problem.sigma, seed=own_seed, population_size=population)

    search = start(None)
    while True:
        points = np.array([search.ask() for _ in range(search.population_size)])
        inside = points.clip(0, 1)
        costs = problem.cost(lower + span * torch.from_numpy(inside).to(lower)).numpy()
        best, evaluations = min(best, float(costs.min())), evaluations + len(costs)
        penalised = costs.clip(max=1e30) * (1 + ((points - inside) ** 2).mean(axis=1))
        search.tell(list(zip(points, penalised, strict=True)))
        if search.should_stop():
            search = start(min(2 * search.population_size, MOST))
        yield evaluations, best
