"""First guesses of the shifts, from each pair of neighbouring isotherms."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from polytorch.dma.prony.measurements.observations import Floats, Observations, Quantity
from polytorch.dma.prony.superposition.shifts import ShiftCurve
from polytorch.errors import InputError

# The widest gap between two isotherms in a guess, and in the fit. An isotherm that is held closer
# than it belongs would drag its neighbours off their places.
GUESSED_GAP_DECADES, WIDEST_GAP_DECADES = 2.0, 12.0
GAP_FACTOR, GAP_DECADES = 2.0, 1.0  # isotherms further apart in both modulus and rate are refused


class _Curve(NamedTuple):
    """An isotherm, slowest first."""

    temperature_K: float
    decades: Floats
    log_moduli: Floats  # of storage and loss, or else of the one modulus: [2 or 1, points]
    log_size: Floats  # ln |E*|
    slope: Floats  # d ln |E*| / d ln f

    @classmethod
    def of(cls, isotherm: Observations) -> Self:
        isotherm = isotherm.take(np.lexsort([isotherm.modulus_Pa, isotherm.decades]))
        temperature = float(np.median(isotherm.temperature_K))
        storage, loss = isotherm.only(Quantity.STORAGE), isotherm.only(Quantity.LOSS)
        if loss.size:  # the slope is about 2δ/π
            modulus = storage.modulus_Pa + 1j * loss.modulus_Pa
            logs, slope = np.log([modulus.real, modulus.imag]), 2 / np.pi * np.angle(modulus)
            return cls(temperature, loss.decades, logs, np.log(np.abs(modulus)), slope)
        decades, logs = isotherm.decades, np.log(isotherm.modulus_Pa)
        rise = np.interp(decades + 0.5, decades, logs) - np.interp(decades - 0.5, decades, logs)
        run = np.minimum(decades + 0.5, decades[-1]) - np.maximum(decades - 0.5, decades[0])
        slope = np.maximum(rise / run / np.log(10), 1e-3)
        return cls(temperature, decades, logs[None], logs, slope)

    def at(self, decades: Floats, values: Floats) -> Floats:
        return np.interp(decades, self.decades, values)


def first_guesses(isotherms: Sequence[Observations]) -> list[ShiftCurve]:
    """Curves to refine: sliding is exact on clean data, but follows artefacts in the glass."""
    curves = list(map(_Curve.of, isotherms))
    pairs = list(pairwise(curves))
    for cold, warm in pairs:
        _refuse_wide_gap(cold, warm)
    temperatures = np.array([curve.temperature_K for curve in curves])
    touching = np.array([_touching(*pair) for pair in pairs])
    largest, middle = touching + WIDEST_GAP_DECADES, temperatures[len(curves) // 2]
    methods = (_by_sliding, _by_slope) if pairs else (_by_sliding,)
    guesses = (np.array([method(*pair) for pair in pairs]) for method in methods)
    return [
        ShiftCurve(temperatures, steps.clip(0, touching + GUESSED_GAP_DECADES), largest, middle)
        for steps in guesses
    ]


def most_damping_K(isotherms: Sequence[Observations]) -> float:
    """The temperature of the isotherm with the highest tan δ, which is also the steepest."""
    steepest = max(map(_Curve.of, isotherms), key=lambda curve: float(np.median(curve.slope)))
    return round(steepest.temperature_K, 2)


def _touching(cold: _Curve, warm: _Curve) -> float:
    """The step at which two isotherms meet end to end."""
    return max(warm.decades[-1] - cold.decades[0], 0)


def _by_sliding(cold: _Curve, warm: _Curve) -> float:
    """The step at which the moduli agree best."""
    steps = np.linspace(0, _touching(cold, warm), 100)
    shared = _shared(cold, warm, steps)
    differences = [
        cold.at(shared, one) - warm.at(shared + steps[:, None], other)
        for one, other in zip(cold.log_moduli, warm.log_moduli, strict=False)
    ]
    # Two curves agree by chance more easily over a short stretch.
    mismatch = (np.abs(differences).mean(axis=(0, 2)) + 0.005) / np.sqrt(np.ptp(shared, 1) + 0.5)
    return steps[mismatch.argmin()]


def _by_slope(cold: _Curve, warm: _Curve) -> float:
    """The step that explains the fall in modulus, given the slope of the curves."""
    shared = _shared(cold, warm, np.zeros(1))[0]
    return float(np.median(_apart(cold, shared, warm, shared)))


def _apart(cold: _Curve, at_cold: Floats, warm: _Curve, at_warm: Floats) -> Floats:
    """The decades on the master curve between points of two isotherms."""
    fall = cold.at(at_cold, cold.log_size) - warm.at(at_warm, warm.log_size)
    slope = (cold.at(at_cold, cold.slope) + warm.at(at_warm, warm.slope)) / 2
    return fall / slope / np.log(10)


def _shared(cold: _Curve, warm: _Curve, steps: Floats) -> Floats:
    """Points of the colder isotherm that the warmer one covers after each step, [steps, points]."""
    start = np.maximum(cold.decades[0], warm.decades[0] - steps)
    end = np.minimum(cold.decades[-1], warm.decades[-1] - steps)
    return np.linspace(start, end, 15, axis=1)


def _refuse_wide_gap(cold: _Curve, warm: _Curve) -> None:
    softest, stiffest = cold.log_moduli[0].argmin(), warm.log_moduli[0].argmax()
    factor = np.exp(cold.log_moduli[0, softest] - warm.log_moduli[0, stiffest])
    decades = _apart(cold, cold.decades[softest], warm, warm.decades[stiffest])
    if factor > GAP_FACTOR and decades > GAP_DECADES:
        raise InputError(
            f"The isotherms at {cold.temperature_K:.1f} K and {warm.temperature_K:.1f} K do not "
            f"overlap: their moduli stay a factor of {factor:.3g} apart, so the shift between them "
            "is unknown. Measure between them or over more decades, or keep one side with "
            "--between."
        )
