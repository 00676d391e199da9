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

from polytorch.regression.radial import RadialTensors, matern
from polytorch.tg.descriptors.environments import Fingerprint
from polytorch.tg.settings import RbfSettings

EVIDENCE_ROWS = 1000  # enough to settle the widths and amplitudes
LEAST_NOISE = 4e-3  # a variance, where that of all Tg is 1
OUTLIER = 4.0  # standard deviations
REWEIGHTINGS = 2
BLOCK_ROWS = 512


class Kernel(NamedTuple):
    """The prior covariance of scaled Tg: a constant, a trend and the neurons."""

    widths: Tensor  # [inputs]
    radial: Tensor
    linear: Tensor
    additive: Tensor  # of the fingerprints' part
    noise: Tensor

    def __call__(self, a: Tensor, b: Tensor, overlap: Tensor) -> Tensor:
        """`overlap`, [a, b], holds the products of the fingerprints."""
        a, b = a / self.widths, b / self.widths
        return 1 + self.radial * matern(a, b) + self.linear * a @ b.T + self.additive * overlap


def fit_radial(
    x: Tensor, fingerprints: Sequence[Fingerprint], y: Tensor, settings: RbfSettings, seed: int
) -> tuple[RadialTensors, Tensor]:
    """The network, and for each row what the network fitted without it predicts.

    Each row must be a different polymer. Memory grows as rows × `settings.centres`.
    """
    environments, shares = _sparse(fingerprints)
    order = np.random.default_rng(seed).permutation(len(x))

    def overlap(rows: np.ndarray, others: np.ndarray) -> Tensor:
        return torch.from_numpy((shares[rows] @ shares[others].T).toarray())

    some, chosen = order[:EVIDENCE_ROWS], np.sort(order[: settings.centres])
    kernel = _likeliest(x[some], overlap(some, some), y[some], settings.steps)

    # With K = LLᵀ on the centres, the columns of K(rows, centres) L⁻ᵀ have standard normal weights.
    gram = kernel(x[chosen], x[chosen], overlap(chosen, chosen))
    gram.diagonal().add_(1e-8)
    upper = torch.linalg.cholesky(gram, upper=True)
    del gram
    basis, unexplained = x.new_empty(len(x), len(chosen)), torch.empty_like(y)
    for rows in np.array_split(np.arange(len(x)), math.ceil(len(x) / BLOCK_ROWS)):
        covariance = kernel(x[rows], x[chosen], overlap(rows, chosen))
        basis[rows] = torch.linalg.solve_triangular(upper, covariance, upper=True, left=False)
        prior = kernel(x[rows], x[rows], overlap(rows, rows)).diagonal()
        unexplained[rows] = (prior - basis[rows].square().sum(dim=1)).clamp(min=0)

    # Tables have wrong rows. One that the others contradict gets the noise that makes it plausible.
    noise = usual = kernel.noise + unexplained
    for _ in range(1 + REWEIGHTINGS):
        weight, held_out, variance = _ridge(basis, y, noise)
        noise = usual.maximum(((y - held_out) / OUTLIER).square() - variance)

    dual = torch.linalg.solve_triangular(upper, weight[:, None], upper=True)[:, 0]
    centres = x[chosen] / kernel.widths
    network = RadialTensors(
        kernel.widths,
        centres,
        weight=kernel.radial * dual,
        slope=kernel.linear * dual @ centres / kernel.widths,
        bias=dual.sum(),
        environments=torch.from_numpy(environments),
        contributions=kernel.additive * torch.from_numpy(shares[chosen].T @ dual.numpy()),
    )
    return network, held_out


def _sparse(fingerprints: Sequence[Fingerprint]) -> tuple[np.ndarray, sparse.csr_array]:
    """The environments that occur, and the fingerprints as [rows, environments]."""
    keys = np.array([key for row in fingerprints for key in row], dtype=np.int64)
    roots = np.array([root for row in fingerprints for root in row.values()], dtype=float)
    known, columns = np.unique(keys, return_inverse=True)
    starts = np.cumsum([0, *map(len, fingerprints)])
    return known, sparse.csr_array((roots, columns, starts), (len(fingerprints), len(known)))


def _likeliest(x: Tensor, overlap: Tensor, y: Tensor, steps: int) -> Kernel:
    """Climb the marginal likelihood, from values that suit most tables."""
    inputs = x.shape[1]
    start = x.new_tensor([2 * math.sqrt(inputs), 0.7, 1.0, 0.08, 0.01]).log()
    logs = x.new_zeros(len(start) + inputs, requires_grad=True)  # of the factors on `start`
    # Many inputs are allowed to differ little in width, or the widths would learn the noise.
    prior = torch.cat([torch.full_like(start, 2.0), x.new_full([inputs], 3.5 / math.sqrt(inputs))])

    def kernel() -> Kernel:
        width, radial, linear, additive, noise = (start + logs[: len(start)]).exp()
        widths = width * logs[len(start) :].exp()
        return Kernel(widths, radial, linear, additive, noise + LEAST_NOISE)

    optimizer = torch.optim.Adam([logs], lr=0.2, betas=(0.8, 0.95))
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.2 * min(1, 2 * (1 - step / steps))
        optimizer.zero_grad()
        now = kernel()
        covariance = now(x, x, overlap) + now.noise * torch.eye(len(x))
        # The likelihood's slope in K is (ααᵀ - K⁻¹)/2, so autograd need not enter the Cholesky.
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance.detach()))
        alpha = inverse @ y
        fit = ((inverse - alpha[:, None] * alpha) * covariance).sum()
        (fit + (logs / prior).square().sum()).backward()
        optimizer.step()
    with torch.no_grad():
        return kernel()


def _ridge(basis: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weights' posterior mean, and the mean and variance at each row without that row."""
    precision = torch.eye(basis.shape[1], dtype=basis.dtype)
    for block, variances in zip(basis.split(BLOCK_ROWS), noise.split(BLOCK_ROWS), strict=True):
        precision.addmm_(block.T / variances, block)
    lower = torch.linalg.cholesky(precision)
    weight = torch.cholesky_solve((y / noise @ basis)[:, None], lower)[:, 0]
    variance = torch.cat(
        [
            torch.linalg.solve_triangular(lower, block.T, upper=False).square().sum(dim=0)
            for block in basis.split(BLOCK_ROWS)
        ]
    )
    kept = 1 - variance / noise  # one minus the row's leverage
    return weight, y - (y - basis @ weight) / kept, variance / kept
