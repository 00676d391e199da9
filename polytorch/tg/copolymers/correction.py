"""What measured copolymers add to the Fox equation, as one Gaussian process.

A row's residual from Fox has three parts. Its ends may be off, and each unit has one offset for
that. Its pairs of units deviate, as `pairs` describes. Further inputs shift it along a parabola.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from polytorch.nn import gaussian_process
from polytorch.tg.copolymers import pairs, units
from polytorch.tg.copolymers.mixtures import Mixtures, fox
from polytorch.tg.copolymers.pairs import PairPrior, Pairs

BLOCK_ROWS = 256
# The prior standard deviations of a further input's slope and curvature, in K for a standard score.
SLOPE_K, CURVATURE_K = 20.0, 5.0


class Correction(NamedTuple):
    """The prior and the rows that a fit leaves, from which the posterior follows."""

    amplitudes: Tensor  # see PairPrior
    lengths: Tensor
    end_keys: Tensor  # [ends], in rising order: the ends that have an offset
    end_spread_K: Tensor  # [ends], the prior standard deviation of that offset
    residual_K: Tensor  # [rows], from Fox's equation before the offsets
    variance: Tensor  # [rows], of each measurement, in K²
    measured_K: Tensor  # [rows]
    noise_K: Tensor  # [], the standard deviation of a new measurement

    @classmethod
    def none(cls) -> Self:
        """The correction from no rows, which leaves the Fox equation."""
        nothing = torch.zeros(0, dtype=torch.float64)
        amplitudes = nothing.new_zeros(len(pairs.AMPLITUDES))
        lengths = nothing.new_full([units.FEATURES], pairs.LENGTH)
        return cls(
            amplitudes, lengths, nothing.long(), nothing, nothing, nothing, nothing, nothing.sum()
        )

    @property
    def prior(self) -> PairPrior:
        return PairPrior(self.amplitudes, self.lengths)


class Estimate(NamedTuple):
    """For chains of infinite length."""

    tg_K: Tensor  # [rows]
    variance: Tensor  # [rows], in K², without that of the ends that are not `fitted`
    ends_K: Tensor  # [rows, slots], with their offsets
    fitted: Tensor  # [rows, slots], whether the end has an offset
    familiarity: Tensor  # [rows], the mean of `pairs.familiarity` by weight; 1 for a homopolymer


def linear_basis(mixtures: Mixtures, rows: Mixtures, correction: Correction) -> Tensor:
    """The offsets' and further inputs' effects, for weights with a standard normal prior.

    Further inputs are standardised over the training `rows`. The result is [mixtures, weights].
    """
    end, fitted = _find_ends(mixtures, correction)
    slopes = mixtures.slopes() * fitted
    offsets = slopes.new_zeros(len(slopes), len(correction.end_keys) + 1).scatter_add(
        1, end, slopes
    )
    scores = mixtures.further
    if scores.shape[1]:
        spread = rows.further.std(dim=0, correction=0)
        scores = (scores - rows.further.mean(dim=0)) / spread.where(spread > 0, torch.inf)
    parts = offsets[:, :-1] * correction.end_spread_K, SLOPE_K * scores, CURVATURE_K * scores**2
    return torch.cat(parts, dim=1)


class Posterior:
    """The Gaussian process, conditioned on its training rows."""

    def __init__(self, rows: Mixtures, correction: Correction) -> None:
        self.rows, self.correction = rows, correction
        self.pairs, self.basis = Pairs.of(rows), linear_basis(rows, rows, correction)
        covariance = pairs.covariance(self.pairs, self.pairs, correction.prior)
        covariance += self.basis @ self.basis.T + correction.variance.diag()
        self.factor = gaussian_process.cholesky(covariance)
        self.weights = gaussian_process.weights(self.factor, correction.residual_K)

    def offsets_K(self, mixtures: Mixtures) -> Tensor:
        """What to add to each end, [rows, slots]."""
        spread_K = self.correction.end_spread_K
        offsets = spread_K * (self.weights @ self.basis[:, : len(spread_K)])
        end, fitted = _find_ends(mixtures, self.correction)
        return torch.nn.functional.pad(offsets, (0, 1))[end] * fitted

    def __call__(self, mixtures: Mixtures) -> Estimate:
        starts = range(0, max(len(mixtures.keys), 1), BLOCK_ROWS)
        blocks = [self._block(mixtures.take(slice(i, i + BLOCK_ROWS))) for i in starts]
        return Estimate(*map(torch.cat, zip(*blocks, strict=True)))

    def _block(self, mixtures: Mixtures) -> Estimate:
        correction, prior = self.correction, self.correction.prior
        mixtures = mixtures._replace(ends_K=mixtures.ends_K + self.offsets_K(mixtures))
        new, basis = Pairs.of(mixtures), linear_basis(mixtures, self.rows, correction)
        between = pairs.covariance(new, self.pairs, prior)
        further = slice(len(correction.end_keys), None)  # the offsets are in the ends already
        deviation = (between + basis[:, further] @ self.basis[:, further].T) @ self.weights

        explained = gaussian_process.whiten(self.factor, between + basis @ self.basis.T)
        variance = pairs.covariance(new, new, prior).diagonal() + basis.square().sum(dim=1)
        variance = (variance - explained.square().sum(dim=1)).clamp(min=0)
        familiar = pairs.familiarity(new, self.pairs, prior)
        variance += pairs.unexplained_variance(new, familiar, prior)
        # The interval of an end that is not fitted allows for the measurement's noise already.
        fitted = _find_ends(mixtures, correction)[1]
        variance += correction.noise_K.square() * (mixtures.fractions * fitted).sum(dim=1)

        ones = variance.new_ones(len(new.keys), 1)
        mean_familiar = (new.summed(new.even * familiar, ones) / new.summed(new.even, ones))[:, 0]
        tg_K = fox(mixtures.fractions, mixtures.ends_K) + deviation
        return Estimate(tg_K, variance, mixtures.ends_K, fitted, mean_familiar.nan_to_num(1))


def _find_ends(mixtures: Mixtures, correction: Correction) -> tuple[Tensor, Tensor]:
    """Each slot's place among the ends that have an offset, and whether it is one of them."""
    keys = mixtures.end_keys.contiguous()
    return torch.searchsorted(correction.end_keys, keys), torch.isin(keys, correction.end_keys)
