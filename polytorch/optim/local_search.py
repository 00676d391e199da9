"""mBFO's local search, which learns its reach and its direction from what succeeded.

Epure et al. (2021) perturb a good point, try the opposites too, and give no formula. Here the
perturbations and their opposites surround a centre. Their ranks move the centre downhill with
momentum and set a reach for each gene, as in a separable evolution strategy with mirrored sampling.
A few blind jumps of single genes of the best point find other valleys.

Sums over the trials are of integers, so they are exact in any order, in torch or in a kernel.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from polytorch.optim.colony import Colony

PERTURBATION_BITS, JUMP_BITS = 8, 16  # of the random integers Δ
UNIT = 2.0 ** (1 - PERTURBATION_BITS)  # scales a perturbation's Δ to (-1, 1)
LEAST_REACH = 1e-30  # far from the subnormal numbers, which are slow

# These were tuned on the network, sphere, Rosenbrock and Rastrigin problems of docs/speed.md.
MOST_REACH = 0.05  # as a share of a gene's range
STRIDE, RESHAPING = 1.1, 0.4  # the learning rates of the centre and of each gene's reach
INERTIA, PUSH = 0.99, 0.11  # what the momentum keeps of itself, and takes of a new direction
GROWTH, SUCCESS = 0.25, 0.85  # all reaches grow while a step's success, 0 to 2, is above this
PATIENCE = 10.0  # how many spreads of the trials' costs the centre may lag behind the best point
JUMP_OCTAVES = 4  # a jump spans up to 1, 1/2, 1/4 or 1/8 of its gene's range


class Rates(NamedTuple):
    """The factors on the integer sums of `learn`."""

    direction: float
    curvature: float
    success: float

    @classmethod
    def of(cls, pairs: int) -> "Rates":
        """Ranks span 4 · pairs or 2 · pairs, and a sum over the pairs grows as their root."""
        size = pairs * math.sqrt(pairs)
        return cls(STRIDE * UNIT / (4 * size), RESHAPING * UNIT**2 / (2 * size), 1 / (2 * pairs))


def local_search(colony: Colony) -> None:
    """Try the centre, perturbations of it, their opposites and some jumps, and learn from them.

    If the best point improves, the fittest bacterium moves there.
    """
    pairs, before = colony.settings.local_search, colony.best_cost.clone()
    delta = colony.streams.odd(PERTURBATION_BITS, pairs, len(colony.lower))
    centre, shift = colony.centre[:, None], (delta.to(colony.x) * UNIT).mul_(colony.reach[:, None])
    trials = colony.confine(torch.cat([centre, centre + shift, centre - shift, jumps(colony)], 1))
    wanted = trials.new_ones(trials.shape[:2], dtype=torch.bool)
    learn(colony, delta, colony.evaluate(trials, colony.afford(wanted)))

    improved = colony.best_cost < before
    colony.gain += torch.where(before < math.inf, before - colony.best_cost, 0)
    bacteria = torch.arange(colony.settings.population, device=before.device)
    heir = improved[:, None] & (bacteria == colony.cost.argmin(dim=1, keepdim=True))
    torch.where(heir[..., None], colony.best_x[:, None], colony.x, out=colony.x)
    torch.where(heir, colony.best_cost[:, None], colony.cost, out=colony.cost)


def jumps(colony: Colony) -> Tensor:
    """Copies of the best point with one random gene moved in each, [runs, jumps, genes]."""
    count = colony.settings.jumps
    gene = colony.streams.below(len(colony.lower), count)
    delta = colony.streams.odd(JUMP_BITS, count)
    octave = (delta >> 1) % JUMP_OCTAVES
    share = delta / (2 ** (JUMP_BITS - 1) << octave)
    shift = share.to(colony.x) * (colony.upper - colony.lower)[gene]
    copies = colony.best_x[:, None].repeat(1, count, 1)
    return copies.scatter_add_(2, gene[..., None], shift[..., None])


def learn(colony: Colony, delta: Tensor, costs: Tensor) -> None:
    """Update the centre, momentum and reach from Δ, [runs, pairs, genes], and the trials' costs."""
    pairs = delta.shape[1]
    rates, here, around = Rates.of(pairs), costs[:, :1], costs[:, 1 : 1 + 2 * pairs]

    # The difference within a pair measures the slope along its Δ.
    ahead, behind = ranks(around).chunk(2, dim=1)
    direction = _weighted_sum(behind - ahead, delta, rates.direction).to(colony.x)
    colony.momentum.mul_(INERTIA).add_(direction * PUSH)
    colony.confine(colony.centre.add_(colony.reach * (direction + colony.momentum)))

    # The sum within a pair measures the curvature. Genes that add much to it get a shorter reach.
    sums = around[:, :pairs] + around[:, pairs:]
    curvature = _weighted_sum(ranks(sums), delta * delta, rates.curvature)
    # Success is the share of the trials that beat the centre, plus 1 if its last move was downhill.
    # Ties count, so that the reach grows on a plateau.
    downhill = here <= colony.centre_cost[:, None]
    wins = (around <= here).sum(dim=1, keepdim=True) + 2 * pairs * downhill
    growth = (wins.float() * rates.success - SUCCESS) * GROWTH + 1
    colony.reach.mul_((growth - curvature).clamp_(min=0.5).to(colony.x)).clamp_(min=LEAST_REACH)
    colony.reach.clamp_(max=(colony.upper - colony.lower) * MOST_REACH)
    colony.centre_cost.copy_(here[:, 0])

    # A centre that has settled in a worse valley than the best point's moves to that point.
    spread = around.amax(dim=1, keepdim=True) - around.amin(dim=1, keepdim=True)
    hopeful = here - colony.best_cost[:, None] <= spread * PATIENCE
    torch.where(hopeful, colony.centre, colony.best_x, out=colony.centre)


def ranks(costs: Tensor) -> Tensor:
    """For each of [runs, n], how many of its run's costs are lower, less how many are higher."""
    higher = costs[:, :, None] > costs[:, None, :]
    return higher.sum(dim=2, dtype=torch.int32) - higher.sum(dim=1, dtype=torch.int32)


def _weighted_sum(weights: Tensor, values: Tensor, factor: float) -> Tensor:
    """Over the pairs, in float32, as the integers would overflow float16."""
    return (weights[..., None] * values).sum(dim=1).float() * factor
