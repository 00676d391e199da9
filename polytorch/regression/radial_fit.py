"""Fitting the RBF network as the mean of a Gaussian process, which gives its held-out errors free.

Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), sections 5.4 and 8.3.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from polytorch.nn import gaussian_process as gp
from polytorch.regression.features import Fingerprint, flattened
from polytorch.regression.radial import RadialTensors, neurons
from polytorch.regression.settings import SMOOTHNESS, RbfSettings

LIKELIHOOD_ROWS = 1000  # enough to settle the widths and amplitudes
MAX_ACTIVATIONS = 10**8  # rows × centres, which take 800 MB
OUTLIER = 4.0  # standard deviations
REWEIGHTINGS = 2
BLOCK_ROWS = 512


class Covariance(NamedTuple):
    """The prior covariance of the scaled target: a constant, a trend and the neurons."""

    widths: Tensor  # [inputs]
    smoothness: Tensor
    radial: Tensor
    linear: Tensor
    additive: Tensor  # of the fingerprints' part
    noise: Tensor  # of a row of weight 1

    def __call__(self, a: Tensor, b: Tensor, overlap: Tensor) -> Tensor:
        """`overlap`, [a, b], holds the products of the fingerprints."""
        a, b = a / self.widths, b / self.widths
        trend = 1 + self.linear * a @ b.T + self.additive * overlap
        return trend + self.radial * neurons(a, b, self.smoothness)


def fit_radial(
    x: Tensor,
    fingerprints: Sequence[Fingerprint],
    y: Tensor,
    weights: Tensor,
    settings: RbfSettings,
    seed: int,
    folds: Sequence[Tensor] = (),
) -> tuple[RadialTensors, Tensor]:
    """The network, and for each row what the network fitted without it predicts.

    No two rows may be the same. A row's noise variance is inversely proportional to its weight.
    Given `folds`, as row numbers, each row is predicted without its whole fold.
    """
    entries, keys, values = flattened(fingerprints)
    environments, columns = np.unique(keys, return_inverse=True)
    shares = sparse.csr_array((values, (entries, columns)), (len(x), len(environments)))

    def overlap(rows: np.ndarray, others: np.ndarray) -> Tensor:
        return torch.from_numpy((shares[rows] @ shares[others].T).toarray()).to(x)

    order = np.random.default_rng(seed).permutation(len(x))
    some = order[:LIKELIHOOD_ROWS]
    chosen = np.sort(order[: min(settings.centres, MAX_ACTIVATIONS // len(x))])
    prior = _likeliest(x[some], overlap(some, some), y[some], weights[some], settings)

    # With K = LLᵀ on the centres, the columns of K(rows, centres) L⁻ᵀ have standard normal weights.
    gram = prior(x[chosen], x[chosen], overlap(chosen, chosen))
    gram.diagonal().mul_(1 + 1e-10).add_(1e-8)
    factor = gp.cholesky(gram)
    del gram
    basis, unexplained = x.new_empty(len(x), len(chosen)), torch.empty_like(y)
    for rows in np.array_split(np.arange(len(x)), math.ceil(len(x) / BLOCK_ROWS)):
        basis[rows] = gp.whiten(factor, prior(x[rows], x[chosen], overlap(rows, chosen)))
        variance = prior(x[rows], x[rows], overlap(rows, rows)).diagonal()
        unexplained[rows] = (variance - basis[rows].square().sum(dim=1)).clamp(min=0)

    # Tables have wrong rows. One that the others contradict gets the noise that makes it plausible.
    noise = usual = prior.noise / weights + unexplained
    weight, held_out, variance = _ridge(basis, y, noise)
    for _ in range(REWEIGHTINGS):
        noise = usual.maximum(((y - held_out) / OUTLIER).square() - variance)
        weight, held_out, variance = _ridge(basis, y, noise)
    for fold in folds:
        others = _posterior(basis, y, noise.index_fill(0, fold, math.inf))[0]
        held_out[fold] = (basis @ others)[fold]

    dual = torch.linalg.solve_triangular(factor.T, weight[:, None], upper=True)[:, 0]
    centres, used = x[chosen] / prior.widths, np.unique(shares[chosen].indices)
    contributions = (shares[chosen].T @ dual.numpy(force=True))[used]
    network = RadialTensors(
        prior.widths,
        prior.smoothness,
        centres,
        weight=prior.radial * dual,
        slope=prior.linear * dual @ centres / prior.widths,
        bias=dual.sum(),
        environments=torch.from_numpy(environments[used]).to(x.device),
        contributions=prior.additive * torch.from_numpy(contributions).to(x),
    )
    return network, held_out


def _likeliest(
    x: Tensor, overlap: Tensor, y: Tensor, weights: Tensor, settings: RbfSettings
) -> Covariance:
    """Climb the marginal likelihood, from values that suit most tables."""
    inputs, steps = x.shape[1], settings.steps
    start = x.new_tensor([2 * math.sqrt(inputs), 0.7, 1.0, 0.08, 0.01, 1.0]).log()
    logs = x.new_zeros(len(start) + inputs, requires_grad=True)  # of the factors on `start`
    # Many inputs are allowed to differ little in width, or the widths would learn the noise.
    leeway = torch.cat([torch.full_like(start, 2.0), x.new_full([inputs], 3.5 / math.sqrt(inputs))])

    def covariance() -> Covariance:
        width, radial, linear, additive, noise, odds = (start + logs[: len(start)]).exp()
        widths = width * logs[len(start) :].exp()
        if settings.profile == "mixed":
            smoothness = odds**3 / (1 + odds**3)  # cubed, so that it can come very close to an end
        else:
            smoothness = torch.full_like(odds, SMOOTHNESS[settings.profile])
        return Covariance(
            widths, smoothness, radial, linear, additive, noise + settings.least_noise
        )

    optimizer = torch.optim.Adam([logs], lr=0.2, betas=(0.8, 0.95))
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.2 * min(1, 2 * (1 - step / steps))
        optimizer.zero_grad()
        now = covariance()
        misfit = gp.negative_log_likelihood(now(x, x, overlap) + (now.noise / weights).diag(), y)
        (misfit + (logs / leeway).square().sum() / 2).backward()
        optimizer.step()
    with torch.no_grad():
        return covariance()


def _posterior(basis: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The posterior mean of the basis's weights, and the Cholesky factor of their precision."""
    precision = basis.new_ones(basis.shape[1]).diag()
    for block, variances in zip(basis.split(BLOCK_ROWS), noise.split(BLOCK_ROWS), strict=True):
        precision.addmm_(block.T / variances, block)
    factor = gp.cholesky(precision)
    return gp.weights(factor, y / noise @ basis), factor


def _ridge(basis: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weights' posterior mean, and the mean and variance at each row without that row."""
    weight, factor = _posterior(basis, y, noise)
    blocks = basis.split(BLOCK_ROWS)
    variance = torch.cat([gp.whiten(factor, block).square().sum(dim=1) for block in blocks])
    kept = 1 - variance / noise  # one minus the row's leverage
    return weight, y - (y - basis @ weight) / kept, variance / kept
