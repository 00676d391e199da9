"""The storage modulus on either side of the glass transition, and the crosslink density."""

import math
from typing import NamedTuple

import numpy as np

from polytorch.dma.analysis.curves import Curves, Value, summarised, with_draws
from polytorch.dma.analysis.onsets import plateau_places
from polytorch.dma.analysis.peaks import Peak
from polytorch.dma.simulation import GAS_CONSTANT

RUBBERY_SLOPE = 0.1  # the steepest plateau, as a share of the transition's slope in log storage
# A network's modulus grows as T, which is 1 in |d ln(storage) / d ln T|. Flow is far steeper.
MAX_NETWORK_STEEPNESS = 4.0
MAX_NETWORK_TAN_DELTA = 0.25
MAX_NETWORK_PA = 2e8  # as E. Above it a plateau is held up by crystals or fibres.
MAX_LATER_FALL = 3.0  # a network neither flows nor melts
MAX_RISE = 1.6  # more than a rubber gains by its temperature, so it crystallises or cures
SHEAR_MODULI = {"E": 3, "G": 1}  # in each mode's modulus, for an incompressible rubber


class Modulus(NamedTuple):
    """The storage modulus at a temperature. All is NaN if there is none to give."""

    storage_Pa: Value = Value()
    temperature_K: float = math.nan


def modulus_at(curves: Curves, kelvin: float) -> Modulus:
    """Empty outside the measured temperatures."""
    if not curves.temperature[0] - 0.5 <= kelvin <= curves.temperature[-1] + 0.5:
        return Modulus()
    logs = [np.interp(kelvin, curves.temperature, draw) for draw in with_draws(curves.storage)]
    return Modulus(summarised(np.exp(logs)), kelvin)


def glassy_modulus(curves: Curves, alpha: Peak | None) -> Modulus:
    """On the plateau that gave the onset its flat tangent."""
    return modulus_at(curves, alpha.onset.plateau_K) if alpha and alpha.onset else Modulus()


def rubbery_modulus(curves: Curves, alpha: Peak | None) -> Modulus:
    """Where the modulus first levels off after the glass transition, if it does."""
    if not alpha:
        return Modulus()
    if (trough := trough_after(curves, alpha)) is not None:
        return modulus_at(curves, float(curves.temperature[trough]))
    peak_K = alpha.tan_delta_peak_K.value
    start = curves.place(peak_K + alpha.breadth_K / 2)
    slopes = np.gradient(with_draws(curves.storage), curves.step, axis=1)[:, start:]
    steepest = alpha.steepness / peak_K
    places = slopes.shape[1] - 1 - plateau_places(slopes[:, ::-1])
    if abs(slopes[0, places].mean()) > RUBBERY_SLOPE * steepest:
        return Modulus()
    return modulus_at(curves, float(np.median(curves.temperature[start + places])))


def trough_after(curves: Curves, alpha: Peak) -> int | None:
    """Where the modulus is least before it clearly rises again, if it does."""
    start = curves.place(alpha.tan_delta_peak_K.value)
    logs, doubt = curves.storage.mean[start:], 2 * curves.storage.deviation[start:]
    rises = logs - doubt - np.minimum.accumulate(logs + doubt) > math.log(MAX_RISE)
    return start + int(logs[: rises.argmax()].argmin()) if rises.any() else None


def crosslink_density(curves: Curves, rubbery: Modulus, mode: str) -> Value:
    """In mol/m³, as E′/3RT or G′/RT. Empty unless the mode is known and the rubber is a network."""
    if mode not in SHEAR_MODULI or math.isnan(rubbery.temperature_K):
        return Value()
    kelvin, logs = rubbery.temperature_K, curves.storage.mean
    cold, place, hot = (curves.place(kelvin + offset) for offset in (-8, 0, 8))
    steepness = (logs[cold] - logs[hot]) / math.log(
        curves.temperature[hot] / curves.temperature[cold]
    )
    shear, error = (part / SHEAR_MODULI[mode] for part in rubbery.storage_Pa)
    is_network = (
        abs(steepness) <= MAX_NETWORK_STEEPNESS
        and curves.tan_delta.mean[place] <= math.log(MAX_NETWORK_TAN_DELTA)
        and 3 * shear <= MAX_NETWORK_PA
        and logs[place] - logs[place:].min() <= math.log(MAX_LATER_FALL)
        and logs[place:].max() - logs[place] <= math.log(MAX_RISE)
    )
    thermal = GAS_CONSTANT * kelvin
    return Value(shear / thermal, error / thermal) if is_network else Value()
