"""A Gaussian RBF network along temperature, as smooth at each place as the rows there allow.

The centres are evenly spaced, and the prior is on the third differences of their weights, as in a
P-spline (Eilers and Marx, 1996). A glass transition is sharp where its plateaus are flat, and the
noise changes with the modulus, so the prior's variance and the noise both vary along the curve.
Each is re-estimated in turn from its neighbourhood, by the fixed point of the marginal likelihood
(MacKay, 1992): a sum of squares over the degrees of freedom that went into it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, lapack
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.float64]

# Tuned on the ramps of scripts/benchmark_analyze.py with seeds from 1000, which it does not score.
CENTRES = 40, 140  # the fewest and the most
WIDTH = 1.2  # of a Gaussian, in steps between centres; their sum then has no ripple
PADDING = 4  # centres beyond each end
ROUNDS = 5, 9  # with one smoothness for the whole curve, then with local ones
BENDS_WINDOW = 0.06  # the share of the range over which the smoothness is estimated
NOISE_WINDOW = 12  # the same for the noise, in rows
PRIOR_NOISE, MIN_NOISE = 0.01, 3e-4  # in log modulus; the first counts as a quarter of a row
FIRST_PRIOR, LEAST_PRIOR = 2.43e5, 24.3  # the variance of the bends: at first, and at least
TAIL = 3.0  # a row further off than this many standard deviations weighs less
MAX_ROWS = 600  # more are averaged in stretches of temperature
DRAWS = 100


class Curve(NamedTuple):
    """A logarithm on a grid of temperatures."""

    mean: Floats  # [grid]
    draws: Floats  # [DRAWS, grid], from the posterior

    @property
    def deviation(self) -> Floats:
        return self.draws.std(axis=0)


# On matrices this small, the threads of NumPy and of SciPy only wait for each other.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def smooth(temperature: Floats, logs: Floats, grid: Floats) -> list[Curve]:
    """Fit each column of `logs`, [rows, quantities], and evaluate it on `grid`.

    Args:
        temperature: Of the rows, in any order, with four different values or more.
        logs: The logarithms of what was measured.
        grid: Temperatures within the measured ones.

    Returns:
        A curve for each column. Their draws are seeded, and independent of each other.
    """
    x, logs = _at_most(temperature, logs)
    count = int(np.clip(2 * len(x), *CENTRES))
    step = np.ptp(x) / (count - 1)
    centres = x[0] + step * np.arange(-PADDING, count + PADDING)
    hidden, on_grid = (_activations(at, centres) for at in (x, grid))
    bends = np.diff(np.eye(len(centres)), n=3, axis=0)
    window = max(BENDS_WINDOW * count, 1.5 * count / len(np.unique(x)))
    windows = _window(len(x), NOISE_WINDOW), _window(len(bends), window)

    curves, generator = [], np.random.default_rng(0)
    for y in logs.T:
        weight, root = _posterior(hidden, y - y.mean(), bends, *windows)
        # Draws come in opposite pairs, so that their mean is the curve itself.
        errors = (on_grid @ (root @ generator.standard_normal((len(root), DRAWS // 2)))).T
        mean = y.mean() + on_grid @ weight
        curves.append(Curve(mean, mean + np.concatenate([errors, -errors])))
    return curves


def _posterior(
    hidden: Floats, y: Floats, bends: Floats, near_rows: Floats, near_bends: Floats
) -> tuple[Floats, Floats]:
    """The weights' mean, and a square root of their covariance."""
    noise, trust = np.full(len(y), PRIOR_NOISE**2), np.ones(len(y))
    # The variance of a third difference goes as the fifth power of the step between centres.
    prior = np.full(len(bends), FIRST_PRIOR / len(bends) ** 5)
    for round_ in range(sum(ROUNDS) + 1):
        rows, penalty = hidden * np.sqrt(trust / noise)[:, None], bends / np.sqrt(prior)[:, None]
        root = lapack.dtrtri(cholesky(rows.T @ rows + penalty.T @ penalty, check_finite=False))[0]
        weight = root @ (root.T @ (hidden.T @ (y * trust / noise)))
        if round_ == sum(ROUNDS):
            break
        # What a row's leverage leaves goes to the noise, and what the prior leaves to the curve.
        unfitted = (1 - np.square(rows @ root).sum(axis=1)).clip(min=1e-6)
        learned = (1 - np.square(np.diff(root, n=3, axis=0)).sum(axis=1) / prior).clip(min=1e-9)
        squares, bent = np.square(y - hidden @ weight), np.square(bends @ weight)

        overall = ((trust * squares).sum() + PRIOR_NOISE**2 / 4) / (unfitted.sum() + 1 / 4)
        typical = min(overall, np.median(noise)) if round_ else overall
        noise = (near_rows @ (trust * squares) + typical) / (near_rows @ unfitted + 1)
        noise = noise.clip(min=MIN_NOISE**2)
        trust = (TAIL**2 * noise * unfitted / (squares + 1e-300)).clip(max=1) ** 2
        trust[[0, -1]] = 1  # nothing tells a bad end from the start of a bend
        if round_ < ROUNDS[0]:
            prior[:] = bent.sum() / learned.sum()
        else:
            prior = (near_bends @ bent) / (near_bends @ learned)
        # The floor keeps the matrix within reach of float64, and the curve from being sure of
        # a straight line that a few more rows would bend.
        prior = prior.clip(min=max(1e-9 * noise.max(), LEAST_PRIOR / len(bends) ** 5), max=10)
    return weight, root


def _activations(temperature: Floats, centres: Floats) -> Floats:
    """[rows, centres], normalised so that equal weights give a constant."""
    distance = (temperature[:, None] - centres) / (WIDTH * (centres[1] - centres[0]))
    gaussians = np.exp(-np.square(distance).clip(max=100) / 2)
    return gaussians / gaussians.sum(axis=1, keepdims=True)


def _window(count: int, width: float) -> Floats:
    """The weights of a moving sum over `count` neighbours."""
    places = np.arange(count)
    return np.exp(-np.square((places[:, None] - places) / width).clip(max=100) / 2)


def _at_most(temperature: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """The rows by rising temperature. Past MAX_ROWS, those in each narrow stretch are averaged."""
    order = np.argsort(temperature, kind="stable")
    rows = np.column_stack([temperature, logs])[order]
    if len(rows) > MAX_ROWS:
        stretch = ((rows[:, 0] - rows[0, 0]) / np.ptp(rows[:, 0]) * (MAX_ROWS - 1)).round()
        _, starts, counts = np.unique(stretch, return_index=True, return_counts=True)
        rows = np.add.reduceat(rows, starts) / counts[:, None]
    return rows[:, 0], rows[:, 1:]
