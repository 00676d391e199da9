"""Shift factors with no law assumed: one free step from each isotherm to the next."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from polytorch.dma.prony.measurements.observations import Floats


@dataclass(frozen=True)
class ShiftCurve:
    """log₁₀ aT, which never rises with temperature. Straight beyond the outer isotherms.

    With one isotherm it is 0.
    """

    isotherms_K: Floats
    parameters: Floats  # the decades by which it falls from each isotherm to the next
    largest: Floats
    reference_K: float

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return np.zeros_like(self.largest), self.largest

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def __call__(self, temperature_K: Floats) -> Floats:
        """A cubic spline, since straight lines 10 K long miss a WLF curve by 0.15 decades.

        Its slopes are limited to three times the neighbouring secants, which keeps it monotonic.
        """
        if not self.parameters.size:
            return np.zeros(len(temperature_K))
        knots, fall = self.isotherms_K, np.append(0, self.parameters.cumsum())
        secants = np.pad(self.parameters / np.diff(knots), 1, mode="edge")
        steepest = 3 * np.minimum(secants[:-1], secants[1:])
        slopes = np.clip(CubicSpline(knots, fall)(knots, 1), 0, steepest)
        asked = np.append(temperature_K, self.reference_K)
        inside = np.clip(asked, knots[0], knots[-1])
        beyond = (asked - inside) * np.where(asked < inside, slopes[0], slopes[-1])
        values = CubicHermiteSpline(knots, fall, slopes)(inside) + beyond
        return values[-1] - values[:-1]

    def jacobian(self, temperature_K: Floats) -> Floats:
        """That of straight lines between the isotherms, which is close enough to steer by."""
        asked, knots = np.append(temperature_K, self.reference_K), self.isotherms_K
        passed = (asked[:, None] - knots[:-1]) / np.diff(knots)
        passed[:, 1:] = np.maximum(passed[:, 1:], 0)
        passed[:, :-1] = np.minimum(passed[:, :-1], 1)
        return passed[-1] - passed[:-1]
