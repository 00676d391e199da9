"""The activation table for the CPU kernel.

exp, log and sin are polynomials here, because the C library computes one lane at a time. All are
good to a few float32 roundings, and pass NaN on.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from polytorch.kernels.cpu.compiling import inlined
from polytorch.kernels.cpu.lanes import (
    Lanes,
    exponent,
    fabs,
    fma,
    power_of_two,
    repeat,
    rint,
    sqrt,
    where,
)
from polytorch.nn.activations import BUILT_IN, SOFT_FLAT, SOFT_LEAST, SOFT_MOST

SIGMOID, BIPOLAR, LOGSIG, TANSIG, SINUS, RADIAL, LOGISTIC, TANH, BENT, SOFT, LINEAR, LEAKY, RELU = (
    range(len(BUILT_IN))
)


def _quartic(function: Callable[[Any], Any], end: float, squared: bool) -> tuple[float, ...]:
    """The coefficients, lowest first, of f(r)/r up to |r| = end, as a polynomial in r or r²."""
    r = end * np.cos(np.pi * (np.arange(40) + 0.5) / 40)  # Chebyshev's nodes even out the error
    return tuple(np.polyfit(r * r if squared else r, function(r) / r, 4)[::-1].tolist())


EXP2 = _quartic(lambda r: np.exp2(r) - 1, 0.5, squared=False)
SIN = _quartic(np.sin, math.pi / 2, squared=True)
LOG = _quartic(lambda r: 2 * np.arctanh(r), 0.172, squared=True)
PI_HIGH, LOG2_E = float(np.float32(math.pi)), 1 / math.log(2)
FLAT = 86.0  # beyond this the bounded activations are flat, and 2⁻ˣ is still far from subnormal


@inlined
def _polynomial(c: tuple[float, ...], x: Lanes) -> Lanes:
    """Estrin's order, whose chain of dependent operations is shorter than Horner's."""
    square = x * x
    return fma(fma(square, c[4], fma(x, c[3], c[2])), square, fma(x, c[1], c[0]))


@inlined
def _clamp(x: Lanes, least: float, most: float) -> Lanes:
    x = where(x < least, least, x)
    return where(x > most, most, x)


@inlined
def _exp2_minus(x: Lanes, offset: float, most: float) -> Lanes:
    """2ˣ - offset for x clamped to [-FLAT, most], as 2ⁿ·(2ʳ - 1) + (2ⁿ - offset)."""
    x = _clamp(x, -FLAT, most)
    n = rint(x)
    r, power = x - n, power_of_two(n)
    return fma(power * r, _polynomial(EXP2, r), power - offset)


@inlined
def _log1p(x: Lanes) -> Lanes:
    """n·ln 2 + 2·atanh(f / (2 + f)), where 1 + x = 2ⁿ·(1 + f) > 0 and f is small."""
    whole = 1.0 + x
    n = _clamp(exponent(whole * math.sqrt(2)), -126.0, 126.0)
    f = where(fabs(n) < 0.5, x, fma(whole, power_of_two(0.0 - n), -1.0))
    r = f / (2.0 + f)
    value = fma(n, math.log(2), r * _polynomial(LOG, r * r))
    return where(whole < math.inf, value, whole)


@inlined
def _sin(x: Lanes) -> Lanes:
    """±sin(x - nπ). The clamp is for an x so large that float32 has lost its phase."""
    n = rint(x * (1 / math.pi))
    r = _clamp(fma(n, PI_HIGH - math.pi, fma(n, -PI_HIGH, x)), -2.0, 2.0)
    odd = fabs(n * 0.5 - rint(n * 0.5)) > 0.25
    return where(odd, 0.0 - r, r) * _polynomial(SIN, r * r)


@inlined
def activate(x: Lanes, choice: int, alpha: float) -> Lanes:
    """One neuron's values, with one branch for all lanes."""
    if choice in (SIGMOID, LOGSIG, LOGISTIC):
        slope = alpha if choice == SIGMOID else 1.0
        return 1.0 / _exp2_minus(-slope * LOG2_E * x, -1.0, FLAT)
    if choice in (BIPOLAR, TANSIG, TANH):
        slope = alpha if choice == BIPOLAR else 2.0
        rise = _exp2_minus(slope * LOG2_E * x, 1.0, FLAT)
        return rise / (rise + 2.0)
    if choice == SINUS:
        return _sin(x)
    if choice == RADIAL:
        return _exp2_minus(-LOG2_E * x * x, 0.0, FLAT)
    if choice == BENT:
        root = where(fabs(x) > 1e18, fabs(x), sqrt(fma(x, x, 1.0)))  # where x² would overflow
        return fma(root - 1.0, 0.5, x)
    if choice == SOFT and alpha > SOFT_FLAT:
        return fma(_exp2_minus(alpha * LOG2_E * x, 1.0, SOFT_MOST * LOG2_E), 1 / alpha, alpha)
    if choice == SOFT and alpha < -SOFT_FLAT:
        x = -alpha * (x + alpha)
        return _log1p(where(x < SOFT_LEAST, SOFT_LEAST, x)) * (-1 / alpha)
    if choice in (LEAKY, RELU):
        return where(x < 0.0, x * 0.01 if choice == LEAKY else repeat(0), x)
    return x
