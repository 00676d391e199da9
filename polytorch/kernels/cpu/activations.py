"""The activation table for the CPU kernel.

exp, log and sin are polynomials here, because the C library computes one lane at a time. All are
good to a few float32 roundings, and pass NaN on.
"""

import math

import numpy as np
from numpy.typing import NDArray

from polytorch.kernels.cpu.compiling import inlined
from polytorch.kernels.cpu.lanes import (
    Lanes,
    exponent,
    fabs,
    fma,
    load,
    power_of_two,
    repeat,
    rint,
    sqrt,
    store,
    where,
)
from polytorch.nn.activations import BUILT_IN, SOFT_LEAST, SOFT_MOST

SIGMOID, BIPOLAR, LOGSIG, TANSIG, SINUS, RADIAL, LOGISTIC, TANH, BENT, SOFT, LINEAR, LEAKY, RELU = (
    range(len(BUILT_IN))
)

# Taylor coefficients, highest power first, of (eʳ - 1)/r in r, of sin(r)/r and 2·atanh(r)/r in r²
EXP = tuple(1 / math.factorial(k) for k in range(7, 0, -1))
SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(6, -1, -1))
LOG = tuple(2 / (2 * k + 1) for k in range(4, -1, -1))
PI_HIGH = float(np.float32(math.pi))
FLAT = 60.0  # beyond this the bounded activations are flat, and e⁻ˣ is still far from subnormal


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = repeat(coefficients[0])
    for k in range(1, len(coefficients)):
        value = fma(value, x, coefficients[k])
    return value


@inlined
def _clamp(x: Lanes, least: float, most: float) -> Lanes:
    x = where(x < least, least, x)
    return where(x > most, most, x)


@inlined
def _exp_minus(x: Lanes, offset: float, most: float) -> Lanes:
    """eˣ - offset for x clamped to [-FLAT, most], as 2ⁿ·(eʳ - 1) + (2ⁿ - offset)."""
    x = _clamp(x, -FLAT, most)
    n = rint(x * (1 / math.log(2)))
    r = fma(n, 2.12194440e-4, fma(n, -0.693359375, x))  # ln 2 in two parts
    power = power_of_two(n)
    return fma(power, r * _polynomial(EXP, r), power - offset)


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
def activate(
    values: NDArray[np.float32], vectors: int, neuron: int, choice: int, alpha: float
) -> None:
    """Apply one activation in place to values[:vectors, neuron], with one branch for all rows."""
    if choice in (SIGMOID, LOGSIG, LOGISTIC):
        slope = -alpha if choice == SIGMOID else -1.0
        for v in range(vectors):
            store(values, v, neuron, 1.0 / _exp_minus(slope * load(values, v, neuron), -1.0, FLAT))
    elif choice in (BIPOLAR, TANSIG, TANH):
        slope = alpha if choice == BIPOLAR else 2.0
        for v in range(vectors):
            rise = _exp_minus(slope * load(values, v, neuron), 1.0, FLAT)
            store(values, v, neuron, rise / (rise + 2.0))
    elif choice == SINUS:
        for v in range(vectors):
            store(values, v, neuron, _sin(load(values, v, neuron)))
    elif choice == RADIAL:
        for v in range(vectors):
            x = load(values, v, neuron)
            store(values, v, neuron, _exp_minus(0.0 - x * x, 0.0, FLAT))
    elif choice == BENT:
        for v in range(vectors):
            x = load(values, v, neuron)
            root = where(fabs(x) > 1e18, fabs(x), sqrt(fma(x, x, 1.0)))  # where x² would overflow
            store(values, v, neuron, fma(root - 1.0, 0.5, x))
    elif choice == SOFT and alpha > 0:
        for v in range(vectors):
            rise = _exp_minus(alpha * load(values, v, neuron), 1.0, SOFT_MOST)
            store(values, v, neuron, rise / alpha + alpha)
    elif choice == SOFT and alpha < 0:
        for v in range(vectors):
            x = -alpha * (load(values, v, neuron) + alpha)
            store(values, v, neuron, _log1p(where(x < SOFT_LEAST, SOFT_LEAST, x)) / -alpha)
    elif choice in (LEAKY, RELU):
        for v in range(vectors):
            x = load(values, v, neuron)
            store(values, v, neuron, where(x < 0.0, x * 0.01 if choice == LEAKY else repeat(0), x))
