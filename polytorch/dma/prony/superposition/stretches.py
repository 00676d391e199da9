"""The parts of a master curve between the gaps that the data do not bridge.

The shift across such a gap is a guess, so what lies beyond it says nothing about this side.
"""

import numpy as np

from polytorch.dma.prony.measurements.isotherms import nearest_isotherm
from polytorch.dma.prony.measurements.observations import Observations
from polytorch.dma.prony.superposition.verdict import Verdict

BRIDGED_DECADES = 1.0  # across a narrower gap, the slopes on its two sides fix the shift


def stretches(observed: Observations, verdict: Verdict) -> list[Observations]:
    """The observations of each part, coldest first."""
    of_isotherm = np.append(0, verdict.gap_decades > BRIDGED_DECADES).cumsum()
    part = of_isotherm[nearest_isotherm(observed.temperature_K, verdict.isotherms_K)]
    return [observed.take(part == number) for number in np.unique(part)]


def nearest_stretch(parts: list[Observations], temperature_K: float) -> Observations:
    return min(parts, key=lambda part: np.abs(part.temperature_K - temperature_K).min())
