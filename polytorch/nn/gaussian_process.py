"""The algebra of Gaussian-process regression, for any covariance function.

An RBF network with a neuron on each row is the mean of a Gaussian process. That view supplies its
widths, from the marginal likelihood, and its held-out errors without a second fit. Equation numbers
are those of Rasmussen and Williams, Gaussian Processes for Machine Learning (2006).

C is the covariance of the measured rows, noise included, and `factor` is its lower Cholesky factor.
Nothing here reads a value on the host, so a GPU is never made to wait.
"""

import torch
from torch import Tensor


def cholesky(covariance: Tensor) -> Tensor:
    """The lower factor of [..., rows, rows]. It is NaN where C is not positive definite."""
    factor, failed = torch.linalg.cholesky_ex(covariance)
    return factor.masked_fill(failed[..., None, None] != 0, torch.nan)


def weights(factor: Tensor, y: Tensor) -> Tensor:
    """C⁻¹y, [..., rows]: the weight of each row's neuron in the posterior mean (2.27)."""
    return torch.cholesky_solve(y[..., None], factor)[..., 0]


def whiten(factor: Tensor, hidden: Tensor) -> Tensor:
    """Activations, [..., new rows, rows], in the basis in which the rows are uncorrelated.

    The squares of a new row's result add up to the variance that the measured rows explain (2.26).
    """
    return torch.linalg.solve_triangular(factor.mT, hidden, upper=True, left=False)


def likelihood_and_slope(covariance: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Minus the log marginal likelihood of y, [rows], up to a constant, and its derivative by C.

    The derivative is (C⁻¹ - wwᵀ) / 2 with w = C⁻¹y (5.9). Neither result carries a gradient.
    """
    factor = cholesky(covariance.detach())
    precision = torch.cholesky_inverse(factor.nan_to_num(1)).mT  # symmetric; this is contiguous
    weight = precision @ y
    value = weight @ y / 2 + factor.diagonal().log().sum()
    return value, precision.addr_(weight, weight, beta=0.5, alpha=-0.5)


def negative_log_likelihood(covariance: Tensor, y: Tensor) -> Tensor:
    """The value of `likelihood_and_slope`, with a gradient that need not pass through Cholesky."""
    value, slope = likelihood_and_slope(covariance, y)
    linear = (slope * covariance).sum()
    return value + (linear - linear.detach())


def leave_one_out(factor: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's error when the other rows predict it, and that error's variance (5.12)."""
    variance = 1 / torch.cholesky_inverse(factor).diagonal(dim1=-2, dim2=-1)
    return weights(factor, y) * variance, variance
