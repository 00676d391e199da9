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
from polytorch.regression.blocks import by_blocks
from polytorch.regression.features import Fingerprint, flattened
from polytorch.regression.radial import RadialTensors, neurons, warped
from polytorch.regression.settings import SMOOTHNESS, RbfSettings

LIKELIHOOD_ROWS = 1000  # enough to settle the widths and amplitudes
ROUGH_ROWS, FINE_STEPS = 400, 30  # all steps but the last take fewer rows, at a tenth of the cost
BEND_LEEWAY = 0.25  # tuned on the diabetes and Friedman sets
MAX_ACTIVATIONS = 5 * 10**7  # rows × centres, which take 400 MB
ROUNDING = 1e-9  # noise below this share of the amplitudes would leave float64 too few digits
OUTLIER = 4.0  # standard deviations
REWEIGHTINGS = 2
BLOCK_ROWS = 512


class Covariance(NamedTuple):
    """The prior covariance of the scaled target: a constant, a trend and the neurons."""

    widths: Tensor  # [inputs]
    bends: Tensor  # [inputs]
    smoothness: Tensor
    radial: Tensor
    linear: Tensor
    additive: Tensor  # of the fingerprints' part
    noise: Tensor  # of a row of weight 1

    def __call__(self, a: Tensor, b: Tensor, overlap: Tensor) -> Tensor:
        """`overlap`, [a, b], holds the products of the fingerprints."""
        trend = 1 + self.linear * (a / self.widths**2) @ b.T + self.additive * overlap
        return trend + self.radial * neurons(self.place(a), self.place(b), self.smoothness)

    def place(self, x: Tensor) -> Tensor:
        """Where rows lie among the neurons."""
        return warped(x, self.bends) / self.widths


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
    gram.diagonal().mul_(1 + ROUNDING / 10)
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
    used = np.unique(shares[chosen].indices)
    contributions = (shares[chosen].T @ dual.numpy(force=True))[used]
    network = RadialTensors(
        prior.widths,
        prior.bends,
        prior.smoothness,
        centres=prior.place(x[chosen]),
        weight=prior.radial * dual,
        slope=prior.linear * dual @ x[chosen] / prior.widths**2,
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
    # Many inputs are allowed to differ little in width, or the widths would learn the noise.
    sizes = [len(start), inputs, inputs]
    leeway = x.new_tensor([2.0, 3.5 / math.sqrt(inputs), BEND_LEEWAY])
    leeway = leeway.repeat_interleave(torch.tensor(sizes, device=x.device))
    # With few inputs the prior has the heavy tails of Student's t, which can switch some off.
    freedom = max(inputs / 4, 1)
    free = torch.zeros_like(leeway, requires_grad=True)

    def covariance() -> Covariance:
        shared, log_widths, bends = free.split(sizes)
        width, radial, linear, additive, noise, odds = (start + shared).exp()
        if settings.profile == "mixed":
            smoothness = odds**3 / (1 + odds**3)  # cubed, so that it can come very close to an end
        else:
            smoothness = torch.full_like(odds, SMOOTHNESS[settings.profile])
        shape = width * log_widths.exp(), settings.warp * bends.tanh(), smoothness
        noise = noise + settings.least_noise + ROUNDING * (radial + linear)
        return Covariance(*shape, radial, linear, additive, noise)

    optimizer = torch.optim.Adam([free], lr=0.2, betas=(0.8, 0.95))
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.2 * min(1, 2 * (1 - step / steps))
        optimizer.zero_grad()
        now, rows = covariance(), slice(ROUGH_ROWS if steps - step > FINE_STEPS else None)
        measured = now(x[rows], x[rows], overlap[rows, rows]) + (now.noise / weights[rows]).diag()
        prior = (freedom + 1) / 2 * ((free / leeway).square() / freedom).log1p().sum()
        (gp.negative_log_likelihood(measured, y[rows]) + prior).backward()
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
    variance = by_blocks(
        lambda rows: gp.whiten(factor, basis[rows]).square().sum(dim=1), len(y), BLOCK_ROWS
    )
    kept = 1 - variance / noise  # one minus the row's leverage
    return weight, y - (y - basis @ weight) / kept, variance / kept
