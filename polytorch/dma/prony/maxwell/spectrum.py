"""The generalised Maxwell model, E(t) = E∞ + Σ Eᵢ exp(-t/τᵢ), and what each test sees of it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polytorch.dma.prony.measurements.observations import LOG_TWO_PI, Floats, Quantity

LN10 = math.log(10)
CHUNK = 4096  # values at a time, since creep takes hundreds of complex numbers for each


class Response(NamedTuple):
    """The derivatives of a modulus. Those by the moduli also sum to it, as it scales with them."""

    by_moduli: Floats  # by ln Eᵢ and, last, ln E∞: [observations, terms + 1]
    by_times: Floats  # by ln τᵢ: [observations, terms]

    @property
    def modulus_Pa(self) -> Floats:
        return self.by_moduli.sum(axis=1)


@dataclass(frozen=True)
class Spectrum:
    log_tau: Floats  # log₁₀ of seconds, ascending
    moduli_Pa: Floats
    long_term_Pa: float  # exactly 0 for a liquid

    def __len__(self) -> int:
        return len(self.log_tau)

    @property
    def instantaneous_Pa(self) -> float:
        return self.long_term_Pa + float(self.moduli_Pa.sum())

    @property
    def viscosity_Pa_s(self) -> float:
        """In steady flow, so infinite for a solid."""
        return math.inf if self.long_term_Pa else float(self.moduli_Pa @ 10**self.log_tau)

    def __call__(self, decades: Floats, quantity: ArrayLike) -> Floats:
        """The modulus at each log₁₀ of frequency in Hz, for one `Quantity` or one for each."""
        quantity, modulus = np.broadcast_to(quantity, len(decades)), np.empty(len(decades))
        for start in range(0, len(decades), CHUNK):
            part = slice(start, start + CHUNK)
            modulus[part] = self.response(decades[part], quantity[part]).modulus_Pa
        return modulus

    def response(self, decades: Floats, quantity: ArrayLike) -> Response:
        exponents = np.clip(decades[:, None] + LOG_TWO_PI + self.log_tau, -100, 100)
        omega_tau = np.exp(LN10 * exponents)
        by_moduli, by_times = np.empty((len(decades), len(self) + 1)), np.empty_like(omega_tau)
        quantity = np.broadcast_to(quantity, len(decades))
        for number in np.unique(quantity):
            own = quantity == number
            parts = _RESPONSES[Quantity(number)](self, omega_tau[own])
            by_moduli[own, :-1], by_moduli[own, -1], by_times[own] = parts
        return Response(by_moduli, by_times)

    def tan_delta(self, decades: Floats) -> Floats:
        return self(decades, Quantity.LOSS) / self(decades, Quantity.STORAGE)

    def shifted(self, decades: float, factor: float = 1.0) -> Self:
        """Slower by so many decades, and stiffer by the factor."""
        moduli, long_term = factor * self.moduli_Pa, factor * self.long_term_Pa
        return type(self)(self.log_tau + decades, moduli, long_term)

    def in_order(self) -> Self:
        order = self.log_tau.argsort()
        return replace(self, log_tau=self.log_tau[order], moduli_Pa=self.moduli_Pa[order])


# Each of these takes ωτᵢ, which is τᵢ/t over time, and gives derivatives by ln Eᵢ, ln E∞ and ln τᵢ.
_Parts = tuple[Floats, Floats | float, Floats]


def _storage(spectrum: Spectrum, x: Floats) -> _Parts:
    relaxed = 1 / (1 + x * x)
    parts = spectrum.moduli_Pa * x * x * relaxed
    return parts, spectrum.long_term_Pa, 2 * parts * relaxed


def _loss(spectrum: Spectrum, x: Floats) -> _Parts:
    relaxed = 1 / (1 + x * x)
    parts = spectrum.moduli_Pa * x * relaxed
    return parts, 0.0, parts * (2 * relaxed - 1)


def _relaxation(spectrum: Spectrum, x: Floats) -> _Parts:
    age = np.minimum(1 / x, 500)  # a liquid's modulus must keep a logarithm
    parts = spectrum.moduli_Pa * np.exp(-age)
    return parts, spectrum.long_term_Pa, parts * age


def _creep(spectrum: Spectrum, x: Floats) -> _Parts:
    """Of 1 / D(t), where D(t) is the inverse Laplace transform of 1 / (s E*(s))."""
    s_tau = _NODES[:, None] * x[:, None]  # [observations, nodes, terms]
    with np.errstate(invalid="ignore"):  # complex division warns of NaN, which stands for no value
        relaxed = 1 / (1 + s_tau)
        parts = spectrum.moduli_Pa * s_tau * relaxed
        transform = 1 / (spectrum.long_term_Pa + parts.sum(axis=2))
    compliance = (transform @ _WEIGHTS).real
    weights = _WEIGHTS * (transform / compliance[:, None]) ** 2
    by_moduli, by_times = (
        (weights[:, None] @ each)[:, 0].real for each in (parts, parts * relaxed)
    )
    return by_moduli, spectrum.long_term_Pa * weights.sum(axis=1).real, by_times


def _talbot_contour(points: int) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Nodes z and weights w such that Re Σ w F(z/t) is the inverse transform of F(s)/s at t.

    The contour is that of Trefethen, Weideman and Schmelzer (BIT 46:653, 2006). It encloses the
    negative real axis, where all poles of a compliance lie. The error falls as 3.9 ** -points, and
    by symmetry only the upper half of the points is needed.
    """
    angle = np.pi * np.arange(1, points, 2) / points
    cotangent = 1 / np.tan(0.6407 * angle)
    nodes = points * (0.5017 * angle * cotangent - 0.6122 + 0.2645j * angle)
    tangents = 0.5017 * (cotangent - 0.6407 * angle * (1 + cotangent**2)) + 0.2645j
    return nodes, -2j * np.exp(nodes) * tangents / nodes


_NODES, _WEIGHTS = _talbot_contour(14)
_RESPONSES = dict(zip(Quantity, (_storage, _loss, _relaxation, _creep), strict=True))
