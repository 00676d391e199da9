"""Fits the `Correction`: its prior by marginal likelihood, with less weight on outlying rows."""

import torch
from torch import Tensor

from polytorch.nn import gaussian_process
from polytorch.tg.copolymers import pairs, units
from polytorch.tg.copolymers.correction import Correction, Posterior, linear_basis
from polytorch.tg.copolymers.mixtures import Mixtures, fox
from polytorch.tg.copolymers.pairs import PairPrior, Pairs

ROUNDS, STEPS, LEARNING_RATE = 3, 10, 0.15
TUNING_ROWS = 800  # the likelihood is that of the first rows, since a step costs their cube
NOISE_K = 3.0  # the centre of the prior on a source's scatter
LEAST_NOISE_K = 0.5  # Tg is seldom reported more finely
DEGREES_OF_FREEDOM = 10  # of the measurements' Student-t distribution
AMPLITUDE_SPREAD, LENGTH_SPREAD = 1.0, 0.7  # the log-normal priors' standard deviations


@torch.enable_grad()
def fit_correction(
    rows: Mixtures, tg_K: Tensor, end_spread_K: Tensor, source: Tensor
) -> tuple[Mixtures, Correction]:
    """Learn from measured rows how their ends and pairs depart from the Fox equation.

    Args:
        rows: The polymers, with the homopolymer model's values as their ends.
        tg_K: Their measured values, at infinite molar mass.
        end_spread_K: How far each of those ends may be off, [rows, slots].
        source: Each row's source, counted from 0, which has a scatter of its own. The first row's
            source sets the noise of a new measurement.

    Returns:
        The rows with corrected ends, and the correction.
    """
    adjustable = rows.end_keys != 0
    end_keys, end = rows.end_keys[adjustable].unique(return_inverse=True)
    spread_K = tg_K.new_zeros(len(end_keys)).scatter_reduce(
        0, end, end_spread_K[adjustable], "amax"
    )
    correction = Correction.none()._replace(end_keys=end_keys, end_spread_K=spread_K)

    sizes = [len(pairs.AMPLITUDES), units.FEATURES, int(source.max()) + 1]
    centre = tg_K.new_tensor(
        [*pairs.AMPLITUDES.values(), *[pairs.LENGTH] * sizes[1], *[NOISE_K] * sizes[2]]
    )
    widths = tg_K.new_tensor([AMPLITUDE_SPREAD, LENGTH_SPREAD, AMPLITUDE_SPREAD])
    widths = widths.repeat_interleave(torch.tensor(sizes))
    logs = torch.zeros_like(centre, requires_grad=True)
    optimizer = torch.optim.Adam([logs], lr=LEARNING_RATE)

    def hyperparameters() -> tuple[PairPrior, Tensor]:
        amplitudes, lengths, noise_K = (centre * logs.exp()).split(sizes)
        return PairPrior(amplitudes, lengths), noise_K.square()[source] + LEAST_NOISE_K**2

    # The Fox equation is linearised about the ends, and again in each round once they have moved.
    given_K, inflation, first = rows.ends_K, torch.ones_like(tg_K), slice(TUNING_ROWS)
    for _ in range(ROUNDS):
        moved_K = (rows.slopes() * (rows.ends_K - given_K)).sum(dim=1)
        residual_K = tg_K - fox(rows.fractions, rows.ends_K) + moved_K
        unbonded = _unbonded_variance(rows, correction.prior)
        tuned, basis = Pairs.of(rows.take(first)), linear_basis(rows.take(first), rows, correction)
        fixed = basis @ basis.T + unbonded[first].diag()
        for _ in range(STEPS):
            optimizer.zero_grad()
            prior, noise = hyperparameters()
            covariance = pairs.covariance(tuned, tuned, prior) + (noise * inflation)[first].diag()
            loss = gaussian_process.negative_log_likelihood(covariance + fixed, residual_K[first])
            (loss + (logs / widths).square().sum() / 2).backward()
            optimizer.step()

        with torch.no_grad():
            prior, noise = hyperparameters()
            variance = noise * inflation + unbonded
            noise_K = (noise * inflation)[source == source[0]].mean().sqrt()
            correction = Correction(*prior, end_keys, spread_K, residual_K, variance, tg_K, noise_K)
            posterior = Posterior(rows, correction)
            inflation = _inflation(posterior, noise + unbonded)
            rows = rows._replace(ends_K=given_K + posterior.offsets_K(rows))
    return posterior.rows, correction


def _unbonded_variance(rows: Mixtures, prior: PairPrior) -> Tensor:
    """Blocks and blends depart from Fox in ways of their own, which count as noise."""
    found = Pairs.of(rows)
    return pairs.unexplained_variance(found, (found.contact > 0).double(), prior)


def _inflation(posterior: Posterior, scale: Tensor) -> Tensor:
    """Each row's variance as a multiple of `scale`: one EM step for Student-t errors."""
    variance = posterior.correction.variance
    precision = torch.cholesky_inverse(posterior.factor).diagonal()
    squared_error = (variance * posterior.weights).square() + variance - variance**2 * precision
    return (DEGREES_OF_FREEDOM + squared_error / scale) / (DEGREES_OF_FREEDOM + 1)
