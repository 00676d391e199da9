"""Which units, in which ratio: every choice of units where they are few, and otherwise mBFO."""

import math
from itertools import combinations, combinations_with_replacement, permutations

import torch
from torch import Tensor

from polytorch.optim import minimize
from polytorch.tg.copolymers.design.landscape import Landscape, Trials

MOST_CHOICES = 10_000  # that are enumerated, which takes a few seconds
FINALISTS = 500  # the choices whose fractions are refined
REFINEMENTS, FIRST_STEP, SHRINKING = 14, 0.15, 0.65
BATCH = 20_000  # recipes at a time
# Tuned on random prices and limits for 200 monomers, other than those of the benchmark.
RUNS, EVALUATIONS, LIFETIME, STEP = 8, 5000, 5, 0.2


def best_recipes(landscape: Landscape, target_K: float, components: int) -> Trials:
    """The best recipe of each of the most promising choices of units, cheapest first."""
    free = int((landscape.least == 0).sum())
    slots = components - (len(landscape.least) - free)
    if sum(math.comb(free, size) for size in range(slots + 1)) <= MOST_CHOICES:
        return refined(landscape, enumerated(landscape, target_K, components), target_K)
    return refined(landscape, foraged(landscape, target_K, components), target_K)


def enumerated(landscape: Landscape, target_K: float, components: int) -> Trials:
    """Every choice of at most so many units, each at the best point of a coarse lattice."""
    is_required = landscape.least > 0
    required, free = is_required.nonzero()[:, 0].tolist(), (~is_required).nonzero()[:, 0].tolist()
    slots = min(components, len(is_required))
    choices = [
        (*required, *others)
        for size in range(not required, slots - len(required) + 1)
        for others in combinations(free, size)
    ]
    choice = torch.tensor([units + units[:1] * (slots - len(units)) for units in choices])
    parts = 6 if slots <= 3 else 4
    lattice = torch.tensor(list(combinations_with_replacement(range(slots), parts)))
    points = torch.nn.functional.one_hot(lattice, slots).double().mean(dim=1)
    return _best_of(landscape, choice, points.expand(len(choice), -1, -1), target_K)


class Genes:
    """Recipes as points in a unit cube, and their cost. It keeps every recipe that it is asked.

    A free slot has two genes, which place it on a map of the units ranked by Tg and by cost, and it
    takes the nearest unit there. A small step thus swaps a unit for a similar one. Each slot has
    one more gene for its fraction.
    """

    def __init__(self, landscape: Landscape, target_K: float, components: int) -> None:
        self.landscape, self.target_K, self.components = landscape, target_K, components
        is_required = landscape.least > 0
        self.required, self.free = is_required.nonzero()[:, 0], (~is_required).nonzero()[:, 0]
        properties = torch.stack([landscape.tg.ends, landscape.cost.ends], dim=1)[self.free]
        self.map = (properties.argsort(dim=0, stable=True).argsort(dim=0) + 0.5) / len(self.free)
        self.size = components + 2 * (components - len(self.required))
        self.tried: list[Trials] = []

    def __call__(self, genes: Tensor) -> Tensor:
        points, places = genes[:, : self.components], genes[:, self.components :]
        nearest = torch.cdist(places.unflatten(1, (-1, 2)).float(), self.map[None]).argmin(dim=2)
        choice = torch.cat([self.required.expand(len(genes), -1), self.free[nearest]], dim=1)
        self.tried.append(self.landscape.trials(choice, points, self.target_K))
        return self.tried[-1].cost


def foraged(landscape: Landscape, target_K: float, components: int, seed: int = 0) -> Trials:
    """All that a batch of mBFO runs tried. No gradient could lead from one unit to another."""
    genes = Genes(landscape, target_K, components)
    lower = torch.zeros(genes.size, dtype=torch.float64)
    minimize(
        genes,
        lower,
        lower + 1,
        seed=seed,
        runs=RUNS,
        evaluations=EVALUATIONS,
        lifetime=LIFETIME,
        step=STEP,
    )
    return joined(genes.tried)


def refined(landscape: Landscape, trials: Trials, target_K: float) -> Trials:
    """The best trials with distinct units, after a pattern search over their fractions."""
    trials = trials.take(trials.cost.argsort(stable=True))
    used = trials.choice.where(trials.fractions > 0, -1).sort(dim=1).values.tolist()
    first: dict[tuple[int, ...], int] = {}
    for row, units in enumerate(used):
        first.setdefault(tuple(units), row)
    trials = trials.take(torch.tensor(list(first.values())[:FINALISTS]))

    identity = torch.eye(trials.choice.shape[1], dtype=torch.float64)
    swaps = [
        identity[to] - identity[source] for to, source in permutations(range(len(identity)), 2)
    ]
    moves = torch.stack([0 * identity[0], *swaps])
    for refinement in range(REFINEMENTS):
        points = trials.fractions[:, None] + FIRST_STEP * SHRINKING**refinement * moves
        trials = _best_of(landscape, trials.choice, points, target_K)
    return trials.take(trials.cost.argsort(stable=True))


def joined(parts: list[Trials]) -> Trials:
    return Trials(*map(torch.cat, zip(*parts, strict=True)))


def _best_of(landscape: Landscape, choice: Tensor, points: Tensor, target_K: float) -> Trials:
    """For each choice, [n, slots], the best trial from its points, [n, points, slots]."""
    count, parts = points.shape[1], []
    for units, starts in zip(
        choice.split(BATCH // count), points.split(BATCH // count), strict=True
    ):
        trials = landscape.trials(units.repeat_interleave(count, 0), starts.flatten(0, 1), target_K)
        best = trials.cost.view(-1, count).argmin(dim=1)
        parts.append(trials.take(best + count * torch.arange(len(units))))
    return joined(parts)
