"""The best cost of mBFO, plain BFO and separable CMA-ES, at equal evaluations and equal time."""

import statistics
import time

import torch

from polytorch.optim import Colony, Foraging, forage, minimize
from speed.cma import separable_cma
from speed.measuring import heading, row
from speed.problems import SEEDS, Problem, problems

EVALUATIONS, SECONDS = 100_000, 1.0


def mbfo(problem: Problem, modified: bool = True) -> list[float]:
    return minimize(
        problem.cost,
        problem.lower,
        problem.upper,
        evaluations=EVALUATIONS,
        runs=SEEDS,
        adaptive_dispersal=modified,
        local_search=Foraging.local_search * modified,
    ).cost.tolist()


def timed_mbfo(problem: Problem, seed: int) -> float:
    end = time.process_time() + SECONDS
    colony = Colony(problem.cost, problem.lower, problem.upper, Foraging(evaluations=10**12), seed)
    while time.process_time() < end:
        forage(colony, 10)
    return float(colony.best_cost)


def cma(problem: Problem, seed: int) -> tuple[float, float]:
    """One search gives both results: at the limit on evaluations, and at that on time."""
    end, search = time.process_time() + SECONDS, separable_cma(problem, seed)
    counted = timed = None
    while counted is None or timed is None:
        evaluations, best = next(search)
        if counted is None and evaluations >= EVALUATIONS:
            counted = best
        if timed is None and time.process_time() >= end:
            timed = best
    return counted, timed


def summary(costs: list[float]) -> str:
    low, median, high = statistics.quantiles(costs, n=4, method="inclusive")
    return f"{median:.2g} ({low:.2g} to {high:.2g})"


def main() -> None:
    torch.set_num_threads(1)
    heading("Problem", "Plain BFO", "mBFO", "CMA-ES", "mBFO, 1 s", "CMA-ES, 1 s")
    for name, problem in problems().items():
        counted, timed = map(list, zip(*(cma(problem, seed) for seed in range(SEEDS)), strict=True))
        plain, ours = mbfo(problem, modified=False), mbfo(problem)
        ours_timed = [timed_mbfo(problem, seed) for seed in range(SEEDS)]
        row(name, *map(summary, (plain, ours, counted, ours_timed, timed)))
