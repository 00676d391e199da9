"""Radial profiles: one Gaussian, or Gaussians of many widths that share a centre and a weight.

Each is a function of the squared distance in widths, and is 1 at the centre.
"""

import math

import torch
from torch import Tensor

# A Matérn 5/2 kernel is the mean of exp(-r²/2u) over u ~ Gamma(5/2, rate 5/2). These are the nodes
# and weights of the trapezoid rule for that mean in log u.
_VARIANCES = [2 / 3**k for k in range(10)]
_DENSITIES = [u**2.5 * math.exp(-2.5 * u) for u in _VARIANCES]
_SHARES = [density / sum(_DENSITIES) for density in _DENSITIES]
FLOOR = 2.0**-100  # tails are held at this, as subnormal numbers are many times slower


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """[n, inputs] and [m, inputs] -> [n, m], by differences, which keep what `cdist` loses."""
    b = b.T.contiguous().T
    total = (a[:, :1] - b[:, 0]).square()
    for i in range(1, a.shape[1]):
        difference = a[:, i, None] - b[:, i]
        total = torch.addcmul(total, difference, difference)
    return total


def gaussian(squared: Tensor) -> Tensor:
    """exp(-r²/2)"""
    return _decay(squared, 1 / 2)


def matern(squared: Tensor) -> Tensor:
    """The Matérn 5/2 kernel: Gaussians of all widths, which suit sharp and gentle features."""
    tail, leading = _matern_terms(squared)
    return torch.addcmul(leading, squared, tail, value=5 / 3)


def matern_and_slope(squared: Tensor) -> tuple[Tensor, Tensor]:
    """`matern`, and its derivative by the squared distance."""
    tail, leading = _matern_terms(squared)
    return torch.addcmul(leading, squared, tail, value=5 / 3), leading * (-5 / 6)


def ten_gaussians(squared: Tensor) -> Tensor:
    """A sum of ten Gaussians that is within 0.015 of `matern`."""
    term = _decay(squared, 1 / (2 * _VARIANCES[0]))
    total = term * _SHARES[0]
    for share in _SHARES[1:]:  # a third of the variance is the cube, which is cheaper than `exp`
        term = term.clamp(min=FLOOR).pow(3)
        total = total.add(term, alpha=share)
    return total


def _matern_terms(squared: Tensor) -> tuple[Tensor, Tensor]:
    """exp(-√5 r), and (1 + √5 r) times that."""
    # `rsqrt` is twice as fast as `sqrt`, and the floor keeps it and its gradient finite.
    r = squared * (squared + FLOOR).rsqrt()
    tail = _decay(r, math.sqrt(5))
    return tail, torch.addcmul(tail, r, tail, value=math.sqrt(5))


def _decay(x: Tensor, rate: float) -> Tensor:
    """exp(-rate · x). On some CPUs `exp2` is twice as fast as `exp`."""
    return (x * (-rate / math.log(2))).clamp_(min=math.log2(FLOOR)).exp2_()
