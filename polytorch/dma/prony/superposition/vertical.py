"""The vertical shift factor bT, by which every modulus grows with temperature."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polytorch.dma.prony.measurements.observations import Floats, Range

# Rubber elasticity, ρT, has an exponent of about 0.8, and a glass that expands about -1. A freer
# factor would hide isotherms that do not superpose.
LARGEST_EXPONENT, LARGEST_FACTOR = 1.5, 2.0
EXPANSION_PER_K = 6e-4  # of the volume, as is typical above the glass transition


@dataclass(frozen=True)
class VerticalShift:
    """ln bT. Locally bT is a power of T, whose exponent changes linearly with ln T."""

    range_K: Range
    parameters: Floats  # the exponent at each end of the range; none where bT is 1
    reference_K: float

    @property
    def is_fitted(self) -> bool:
        return bool(self.parameters.size)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        if not self.is_fitted:
            return self.parameters, self.parameters
        low, high = self.range_K
        largest = np.full(2, min(LARGEST_EXPONENT, np.log(LARGEST_FACTOR) / np.log(high / low)))
        return -largest, largest

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def __call__(self, temperature_K: Floats) -> Floats:
        return self.jacobian(temperature_K) @ self.parameters

    def jacobian(self, temperature_K: Floats) -> Floats:
        if not self.is_fitted:
            return np.zeros((len(temperature_K), 0))
        low, high = self.range_K
        rise = np.log(np.append(temperature_K, self.reference_K).clip(low, high) / low)
        warm = rise**2 / (2 * np.log(high / low))
        columns = np.column_stack([rise - warm, warm])
        return columns[:-1] - columns[-1]


NO_VERTICAL_SHIFT = VerticalShift((0.0, 0.0), np.zeros(0), 0.0)


def rubber_elasticity(temperature_K: Floats, reference_K: float) -> Floats:
    """ρT over its value at the reference: the bT that theory expects of a rubber or a melt."""
    return temperature_K / reference_K * np.exp(-EXPANSION_PER_K * (temperature_K - reference_K))
