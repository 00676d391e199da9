"""Tg and cost over all recipes of some units, fast enough to try millions.

The model's correction is a sum over pairs of units, of the form 4vw·(A + B·(v - w)). Two
predictions for each pair therefore give its Tg exactly for any recipe. The interval's width is
interpolated in the same way, which is close enough to steer a search.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from polytorch.tg.copolymers import units
from polytorch.tg.copolymers.design.stock import Stock
from polytorch.tg.copolymers.ends import Ends
from polytorch.tg.copolymers.mixing import Mixing
from polytorch.tg.copolymers.mixtures import Mixtures, fox

# A recipe must come within 1 K. The rest of that is left for rounding its fractions.
TOLERANCE_K = 0.85
SECANT_STEPS = 5


class Curve(NamedTuple):
    """A property of recipes: its value for each unit alone, and each pair's excess."""

    ends: Tensor  # [..., units]
    even: Tensor  # [..., units, units], A, symmetric
    odd: Tensor  # [..., units, units], B, antisymmetric

    def among(self, choice: Tensor) -> "Curve":
        """For each row's choice of units, [n, slots]."""
        pairs = choice[:, :, None], choice[:, None, :]
        return Curve(self.ends[choice], self.even[pairs], self.odd[pairs])

    def excess(self, fractions: Tensor) -> Tensor:
        first, second = fractions[:, :, None], fractions[:, None, :]
        return (first * second * (2 * self.even + 4 * self.odd * first)).sum(dim=(1, 2))


class Trials(NamedTuple):
    choice: Tensor  # [n, slots], units' indices; a unit that comes again has the fraction 0 there
    fractions: Tensor  # [n, slots], by mass
    tg_K: Tensor  # [n]
    cost: Tensor  # [n]; a recipe that misses the target costs more than any that meets it

    def take(self, rows: Tensor) -> "Trials":
        return Trials(*(tensor[rows] for tensor in self))


@dataclass(frozen=True)
class Landscape:
    tg: Curve  # in excess of the Fox equation
    cost: Curve  # the price, or else the interval's width, in excess of the mean by mass
    least: Tensor  # [units]
    most: Tensor  # [units]
    slack_K: float  # how far from the target a recipe may stay, where that is cheaper

    @classmethod
    @torch.no_grad()
    def of(cls, stock: Stock, mixing: Mixing) -> Self:
        count = len(stock.polymers)
        ends = Ends(stock.ends, [[row] for row in range(count)])
        alone = Mixtures.of(stock.polymers, ends.column("tg_K"), np.zeros((count, 0)))
        features = [[units.features(polymer.components[0].unit)] for polymer in stock.polymers]
        alone = alone._replace(features=alone.ends_K.new_tensor(features))

        # Each unit alone, and then each pair at 1:3 and at 3:1.
        pairs = torch.triu_indices(count, count, offset=1).T
        choice = torch.cat(
            [torch.arange(count)[:, None].expand(-1, 2), pairs.repeat_interleave(2, 0)]
        )
        first = alone.ends_K.new_tensor([1.0] * count + [0.25, 0.75] * len(pairs))
        fractions = torch.stack([first, 1 - first], dim=1)
        mixtures = Mixtures(
            alone.keys[choice, 0],
            alone.features[choice, 0],
            fractions,
            alone.ends_K[choice, 0],
            alone.end_keys[choice, 0],
            torch.ones_like(first),
            first.new_zeros(len(first), 0),
        )
        predicted = mixing(mixtures, ends.margins_K()[choice, 0], torch.full_like(first, math.inf))
        tg_K, width_K = predicted.tg_K, predicted.margins_K.sum(dim=1).nan_to_num(1e3)

        table = {
            name: torch.tensor(stock.table[name].to_numpy()) for name in ("min", "max", "price")
        }
        tg = _curve(tg_K[:count], pairs, (tg_K - fox(fractions, tg_K[choice]))[count:])
        if stock.has_prices:
            cost, slack_K = (
                _curve(table["price"], pairs, torch.zeros_like(first[count:])),
                TOLERANCE_K,
            )
        else:
            excess = width_K - (fractions * width_K[choice]).sum(dim=1)
            cost, slack_K = _curve(width_K[:count], pairs, excess[count:]), 0.0
        return cls(tg, cost, table["min"], table["max"], slack_K)

    @property
    def ceiling(self) -> float:
        """More than any recipe costs that meets the target."""
        ends, even, odd = self.cost
        return float(ends.max() + 2 * even.abs().max() + 2 * odd.abs().max()) + 1

    def trials(self, choice: Tensor, points: Tensor, target_K: float) -> Trials:
        """The recipes near some points that keep to the limits and, if they can, meet the target.

        Each point moves to the nearest fractions within the limits, and from there in a straight
        line towards the hardest or softest recipe of its units, until it reaches the target.
        """
        again = (choice[:, :, None] == choice[:, None, :]).tril(diagonal=-1).any(dim=2)
        least, most = self.least[choice] * ~again, self.most[choice] * ~again
        curve, start = self.tg.among(choice), _within_limits(points, least, most)

        def tg_at(fractions: Tensor) -> Tensor:
            return fox(fractions, curve.ends) + curve.excess(fractions)

        start_K = tg_at(start)
        goal_K = start_K.clamp(target_K - self.slack_K, target_K + self.slack_K)
        extreme = _within_limits((goal_K - start_K).sign()[:, None] * curve.ends, least, most)
        before, before_K, step = torch.zeros_like(start_K), start_K, torch.ones_like(start_K)
        for _ in range(SECANT_STEPS):
            tg_K = tg_at(start.lerp(extreme, step[:, None]))
            change = ((goal_K - tg_K) * (step - before) / (tg_K - before_K)).nan_to_num(0, 0, 0)
            before, before_K, step = step, tg_K, (step + change).clamp(0, 1)
        moved = start.lerp(extreme, step[:, None])
        is_closer = (tg_at(moved) - goal_K).abs() < (start_K - goal_K).abs()
        fractions = moved.where(is_closer[:, None], start)

        tg_K, costs = tg_at(fractions), self.cost.among(choice)
        cost = (fractions * costs.ends).sum(dim=1) + costs.excess(fractions)
        miss_K = (tg_K - target_K).abs()
        cost = cost.where(miss_K < TOLERANCE_K + 0.01, self.ceiling + miss_K)
        return Trials(choice, fractions, tg_K, cost.where(most.sum(dim=1) > 1 - 1e-9, math.inf))


def _curve(ends: Tensor, pairs: Tensor, excess: Tensor) -> Curve:
    """From each pair's excess at 1:3 and at 3:1, which is ¾(A - B/2) and ¾(A + B/2)."""
    (low, high), (first, second) = excess.view(-1, 2).T, pairs.T
    even, odd = ends.new_zeros(2, len(ends), len(ends))
    even[first, second], odd[first, second] = (high + low) / 1.5, (high - low) / 0.75
    return Curve(ends, even + even.T, odd - odd.T)


def _within_limits(points: Tensor, least: Tensor, most: Tensor) -> Tensor:
    """The nearest fractions that add up to 1 and keep to their limits, [n, slots].

    They are the point plus one shift, clamped. Their sum is piecewise linear in the shift, with a
    corner wherever a fraction meets a limit.
    """
    corners = torch.cat([least - points, most - points], dim=1).sort(dim=1).values
    sums = (points[:, None] + corners[..., None]).clamp(least[:, None], most[:, None]).sum(dim=2)
    upper = (sums < 1).sum(dim=1, keepdim=True).clamp(1, corners.shape[1] - 1)
    below, above = sums.gather(1, upper - 1), sums.gather(1, upper)
    share = ((1 - below) / (above - below)).nan_to_num(0).clamp(0, 1)
    shift = corners.gather(1, upper - 1).lerp(corners.gather(1, upper), share)
    return (points + shift).clamp(least, most)
