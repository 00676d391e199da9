"""A spectrum with its dependence on temperature, and how far it lies from observations."""

from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from polytorch.dma.prony.maxwell.spectrum import Spectrum
from polytorch.dma.prony.measurements.observations import Floats, Observations
from polytorch.dma.prony.superposition.shifts import ShiftCurve
from polytorch.dma.prony.superposition.vertical import NO_VERTICAL_SHIFT, VerticalShift


class Shift(Protocol):
    """log₁₀ aT as a function of temperature, with parameters between two bounds."""

    @property
    def parameters(self) -> Floats: ...
    @property
    def bounds(self) -> tuple[Floats, Floats]: ...
    def with_parameters(self, parameters: Floats) -> Self: ...
    def __call__(self, temperature_K: Floats) -> Floats: ...
    def jacobian(self, temperature_K: Floats) -> Floats: ...


S = TypeVar("S", bound=Shift, covariant=True)


@dataclass(frozen=True)
class Model(Generic[S]):
    """E(t, T) = bT E(t / aT)."""

    spectrum: Spectrum
    shift: S
    vertical: VerticalShift = NO_VERTICAL_SHIFT

    def referred_to(self: "Model[ShiftCurve]", reference_K: float) -> "Model[ShiftCurve]":
        """The same model, with its spectrum as it is at this temperature."""
        at = np.array([reference_K])
        return Model(
            self.spectrum.shifted(self.shift(at)[0], self.factor(at)[0]),
            replace(self.shift, reference_K=reference_K),
            replace(self.vertical, reference_K=reference_K),
        )

    def reduced(self, observed: Observations) -> Floats:
        """log₁₀ of each observation's frequency on the master curve."""
        return observed.decades + self.shift(observed.temperature_K)

    def span(self, observed: Observations) -> float:
        """The decades that the master curve covers."""
        return float(np.ptp(self.reduced(observed)))

    def factor(self, temperature_K: Floats) -> Floats:
        """bT."""
        return np.exp(self.vertical(temperature_K))

    def __call__(self, observed: Observations) -> Floats:
        """The modulus that the model gives for each observation."""
        master = self.spectrum(self.reduced(observed), observed.quantity)
        return self.factor(observed.temperature_K) * master

    def residuals(self, observed: Observations) -> Floats:
        """ln(predicted / measured) of the moduli."""
        return np.log(self(observed) / observed.modulus_Pa)

    def misfit(self, observed: Observations) -> float:
        """About the mean relative error, but not ruled by one outlier."""
        return float(np.mean(observed.weight * np.abs(self.residuals(observed))))

    def ratios(self, observed: Observations) -> list[Floats]:
        """Predicted over measured, for each of the observed quantities."""
        ratios = self(observed) / observed.modulus_Pa
        return [ratios[observed.quantity == each] ** each.exponent for each in observed.quantities]

    def error_percent(self, observed: Observations) -> Floats:
        """The mean relative error of each of the observed quantities."""
        return np.array([100 * np.abs(ratios - 1).mean() for ratios in self.ratios(observed)])
