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
# A tensor, because the ONNX exporter rounds plain numbers to float32, and large weights show that.
_LOG2_E = torch.tensor(math.log2(math.e), dtype=torch.float64)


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
    return _decay(squared / 2)


def matern(squared: Tensor) -> Tensor:
    """The Matérn 5/2 kernel: Gaussians of all widths, which suit sharp and gentle features."""
    return _matern_terms(squared)[0]


def matern_and_slope(squared: Tensor) -> tuple[Tensor, Tensor]:
    """`matern`, and its derivative by the squared distance."""
    value, leading = _matern_terms(squared)
    return value, leading * (-5 / 6)


def ten_gaussians(squared: Tensor) -> Tensor:
    """A sum of ten Gaussians that is within 0.015 of `matern`."""
    term = _decay(squared / (2 * _VARIANCES[0]))
    total = term * _SHARES[0]
    for share in _SHARES[1:]:  # a third of the variance is the cube, which is cheaper than `exp`
        term = term.clamp(min=FLOOR).pow(3)
        total = total.add(term, alpha=share)
    return total


def _matern_terms(squared: Tensor) -> tuple[Tensor, Tensor]:
    """(1 + s + s²/3) exp(-s) with s = √5 r, and the same without its last term."""
    s_squared = (5 * squared).clamp_(min=FLOOR)  # at 0 the root would have no gradient
    s = s_squared * s_squared.rsqrt()  # which is faster than `sqrt`
    tail = _decay(s)
    leading = torch.addcmul(tail, s, tail)
    return torch.addcmul(leading, s_squared / 3, tail), leading


def _decay(x: Tensor) -> Tensor:
    """exp(-x). On some CPUs `exp2` is three times as fast as `exp`."""
    return (x * -_LOG2_E).clamp_(min=math.log2(FLOOR)).exp2_()
