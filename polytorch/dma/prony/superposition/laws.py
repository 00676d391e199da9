"""The WLF and Arrhenius laws, fitted to shift factors."""

import math
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np

from polytorch.dma.prony.maxwell.spectrum import LN10
from polytorch.dma.prony.measurements.observations import Floats, Range
from polytorch.dma.prony.superposition.shifts import ShiftCurve
from polytorch.dma.simulation import GAS_CONSTANT

VALID_DECADES = 0.3  # a law is valid where it gives time to within a factor of two
SLOPES = (1e-4, 10.0)  # decades per K at the reference
POLE_DISTANCES_K = (1.0, 5000.0)  # below the coldest row


@dataclass(frozen=True)
class Law:
    """log₁₀ aT = -C1 (T - Tref) / (C2 + T - Tref).

    Arrhenius's law is exactly the case C2 = Tref, which puts the pole at absolute zero.
    """

    name: str
    reference_K: float
    coldest_K: float
    parameters: Floats  # ln(C1 / C2), and ln of the pole's distance below `coldest_K`

    @property
    def c1(self) -> float:
        return math.exp(self.parameters[0]) * self.c2_K

    @property
    def c2_K(self) -> float:
        return self.reference_K - self.coldest_K + math.exp(self.parameters[1])

    @property
    def activation_energy_kJ_mol(self) -> float:
        """The apparent one, at the reference temperature."""
        return GAS_CONSTANT * LN10 * self.c1 / self.c2_K * self.reference_K**2 / 1000

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        distances = POLE_DISTANCES_K if self.name == "WLF" else (self.coldest_K,) * 2
        low, high = np.log([SLOPES, distances]).T
        return low, high

    @property
    def failure(self) -> str:
        """The bound that the fit ran into, if any."""
        at_low, at_high = (np.isclose(self.parameters, bound, atol=1e-3) for bound in self.bounds)
        if at_low[0] or at_high[0]:
            return "its slope ran into a bound (the shifts hardly change, or they jump)"
        if self.name == "WLF" and at_low[1]:
            return "its pole ran into the measured temperatures"
        if self.name == "WLF" and at_high[1]:
            return (
                "C2 ran into its upper bound (the shifts do not flatten as the temperature rises)"
            )
        return ""

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def __call__(self, temperature_K: Floats) -> Floats:
        above = temperature_K - self.reference_K
        return -self.c1 * above / (self.c2_K + above)

    def jacobian(self, temperature_K: Floats) -> Floats:
        above, values = temperature_K - self.reference_K, self(temperature_K)
        by_pole = math.exp(self.parameters[1]) * above / (self.c2_K * (self.c2_K + above))
        return np.column_stack([values, values * by_pole])


@dataclass(frozen=True)
class LawFit:
    law: Law
    failure: str
    error_decades: float  # root mean square over all isotherms
    valid_K: Range | None


def fit_laws(
    shifts: ShiftCurve, range_K: Range, errors_decades: Floats | float = 0
) -> dict[str, LawFit]:
    """Least squares in log aT at the isotherms in the range. One isotherm gives no law.

    `errors_decades` are those of the isotherms' shifts, which count less where they are uncertain.
    For a given pole the slope is linear, so the pole is scanned.
    """
    inside = shifts.isotherms_K == shifts.isotherms_K.clip(*range_K)
    temperatures = shifts.isotherms_K[inside]
    weights = 1 / (VALID_DECADES**2 + np.broadcast_to(errors_decades, len(inside))[inside] ** 2)
    if len(temperatures) < 2:
        return {}
    reference = shifts.reference_K
    coldest_K = min(range_K[0], reference)
    target, above = shifts(temperatures), temperatures - reference
    scans = {"WLF": np.geomspace(*POLE_DISTANCES_K, 10_000), "Arrhenius": np.array([coldest_K])}
    fits = {}
    for name, distances in scans.items():
        shapes = -above / (1 + above / (reference - coldest_K + distances[:, None]))
        slopes = np.clip(shapes @ (weights * target) / (np.square(shapes) @ weights), *SLOPES)
        best = (np.square(slopes[:, None] * shapes - target) @ weights).argmin()
        law = Law(name, reference, coldest_K, np.log([slopes[best], distances[best]]))
        errors = law(temperatures) - target
        is_short = name == "WLF" and len(temperatures) < 3
        failure = "two constants need at least three isotherms" if is_short else law.failure
        valid = None if failure else _longest_run(temperatures, np.abs(errors) <= VALID_DECADES)
        fits[name] = LawFit(law, failure, float(np.sqrt(np.mean(errors**2))), valid)
    return fits


def _longest_run(temperatures: Floats, is_valid: np.ndarray) -> Range | None:
    runs = groupby(zip(temperatures.tolist(), is_valid, strict=True), key=lambda pair: pair[1])
    run = max(([t for t, _ in pairs] for valid, pairs in runs if valid), key=len, default=[])
    return (run[0], run[-1]) if len(run) > 1 else None
