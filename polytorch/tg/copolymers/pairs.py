"""The prior of a copolymer's deviation from the Fox equation: a sum over its pairs of units.

A pair with mass fractions v and w adds 4vw·(A + B·(v - w)), the first two terms of a
Redlich-Kister series. A is a Gaussian process over the pairs. Two pairs are alike if their units
are, in either order, so what was measured on some pairs carries over to similar ones and fades to
nothing for unfamiliar ones. One part of A grows with the gap between the two ends. B, and another
part of A, are each pair's own.
"""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

from polytorch.tg.copolymers.mixtures import Mixtures

# Where marginal likelihood starts, and the centres of its log-normal priors. They were chosen on
# the acrylics of Penzel et al. (1997), with folds other than the published ones.
AMPLITUDES = {"even": 8.0, "own_even": 3.5, "own_odd": 4.0, "gap": 1.0}
LENGTH = 1.4
GAP_LENGTH = 2.0  # the gap term carries further than the others, to any similar family
UNFAMILIAR_K = 10.0  # the standard deviation from Fox's value at 1:1 of a pair like none measured


class PairPrior(NamedTuple):
    amplitudes: Tensor  # in the order of AMPLITUDES
    lengths: Tensor  # [units.FEATURES]


class Pairs(NamedTuple):
    """The distinct pairs in some mixtures, and one *entry* for each time that a row has one."""

    keys: Tensor  # [pairs, 2]
    features: Tensor  # [pairs, 2, units.FEATURES]
    rows: int
    entries: Tensor  # [2, entries]: the row and the pair
    even: Tensor  # [entries], 4vw
    skew: Tensor  # [entries], v - w
    gap_K: Tensor  # [entries], by how much the mean of the two ends exceeds Fox's value at 1:1
    contact: Tensor  # [entries]

    @classmethod
    def of(cls, mixtures: Mixtures) -> Self:
        rows, slots = mixtures.keys.shape
        both = torch.triu_indices(slots, slots, offset=1).T
        row, pair = (mixtures.fractions[:, both] > 0).all(dim=2).nonzero().T
        at = row[:, None], both[pair]
        (v, w), (first_K, second_K) = mixtures.fractions[at].T, mixtures.ends_K[at].T
        keys, distinct = mixtures.keys[at].unique(dim=0, return_inverse=True)
        features = mixtures.features.new_zeros(len(keys), 2, mixtures.features.shape[2])
        features[distinct] = mixtures.features[at]
        gap_K = (first_K - second_K).square() / (2 * (first_K + second_K))
        entries = torch.stack([row, distinct])
        return cls(keys, features, rows, entries, 4 * v * w, v - w, gap_K, mixtures.contact[row])

    def summed(self, weights: Tensor, by_pair: Tensor) -> Tensor:
        """Σ over each row's entries of weight times the pair's values: [pairs, n] -> [rows, n]"""
        row, pair = self.entries
        terms = weights[:, None] * by_pair[pair]
        return terms.new_zeros(self.rows, by_pair.shape[1]).index_add(0, row, terms)


def covariance(a: Pairs, b: Pairs, prior: PairPrior) -> Tensor:
    """Between the deviations of two sets of rows, in K², [a.rows, b.rows]."""
    variance = dict(zip(AMPLITUDES, prior.amplitudes.square(), strict=True))
    alike = _both_orders(_matern(_squared_distances(a, b, prior.lengths)))
    same = _both_orders((a.keys.T[:, None, :, None] == b.keys.T[None, :, None, :]).double())
    related = _both_orders(torch.exp(-_squared_distances(a, b, GAP_LENGTH) / 2))
    unlike = _unlikeness(a, prior)[:, None] * _unlikeness(b, prior)

    def term(between_pairs: Tensor, weights_a: Tensor | int, weights_b: Tensor | int) -> Tensor:
        over_b = b.summed(b.contact * b.even * weights_b, between_pairs.T)
        return a.summed(a.contact * a.even * weights_a, over_b.T)

    even = unlike * (variance["even"] * alike.even + variance["own_even"] * same.even)
    odd = unlike * (variance["own_odd"] * same.odd)
    gap = variance["gap"] * related.even
    return term(even, 1, 1) + term(odd, a.skew, b.skew) + term(gap, a.gap_K, b.gap_K)


def familiarity(new: Pairs, measured: Pairs, prior: PairPrior) -> Tensor:
    """For each new entry, 1 if its pair was measured, and near 0 if none like it was.

    Copolymers tell nothing about blocks and blends, whose units are not bonded to each other.
    """
    alike = _matern(_squared_distances(new, measured, prior.lengths))
    alike = torch.maximum(alike[0, 0] * alike[1, 1], alike[0, 1] * alike[1, 0])
    bonded = alike[:, measured.entries[1, measured.contact > 0].unique()]
    nearest = torch.nn.functional.pad(bonded, (0, 1)).amax(dim=1)
    return nearest[new.entries[1]] * (new.contact > 0)


def unexplained_variance(pairs: Pairs, familiar: Tensor, prior: PairPrior) -> Tensor:
    """What a fit to other chemistry cannot know, however closely that obeyed Fox. K², [rows]"""
    at_half = torch.hypot(UNFAMILIAR_K * _unlikeness(pairs, prior)[pairs.entries[1]], pairs.gap_K)
    spread = at_half * pairs.even * pairs.contact.clamp(min=1) * (1 - familiar)
    return spread.new_zeros(pairs.rows).index_add(0, pairs.entries[0], spread.square())


class _Symmetrised(NamedTuple):
    even: Tensor  # unchanged when the units of one pair swap places
    odd: Tensor  # changes its sign


def _both_orders(between_units: Tensor) -> _Symmetrised:
    """A covariance between pairs from one between their units, [2, 2, pairs, other pairs]."""
    straight = between_units[0, 0] * between_units[1, 1]
    crossed = between_units[0, 1] * between_units[1, 0]
    return _Symmetrised(straight + crossed, straight - crossed)


def _unlikeness(pairs: Pairs, prior: PairPrior) -> Tensor:
    """0 for a pair of equal units, which must obey Fox, and 1 for very different ones. [pairs]"""
    first, second = (pairs.features / prior.lengths).unbind(dim=1)
    return (1 - _matern((first - second).square().sum(dim=1)) + 1e-12).sqrt()


def _squared_distances(a: Pairs, b: Pairs, lengths: Tensor | float) -> Tensor:
    """From each unit of a's pairs to each unit of b's, [2, 2, a's pairs, b's pairs]."""
    x, y = (a.features / lengths).transpose(0, 1)[:, None], (b.features / lengths).transpose(0, 1)
    squares = x.square().sum(dim=-1)[..., None] + y.square().sum(dim=-1)[:, None]
    return (squares - 2 * x @ y.mT).clamp(min=0)


def _matern(squared_distance: Tensor) -> Tensor:
    r = math.sqrt(3) * (squared_distance + 1e-12).sqrt()  # the root has no slope at 0
    return (1 + r) * torch.exp(-r)
