"""How far from the measurements a card may be, and at which temperatures it can be that close."""

import numpy as np
import pandas as pd

from polytorch.dma.prony.cards.material import Material, trimmed, under_law
from polytorch.dma.prony.maxwell.model import Model
from polytorch.dma.prony.measurements.observations import FINAL_SIZE, Observations, Quantity, Range
from polytorch.dma.prony.superposition.laws import fit_laws
from polytorch.dma.prony.superposition.master_curve import MasterCurve

# About twice the errors of the worst of the four reference measurements. The loss modulus is the
# harder one to measure, and matters less to a stress.
MOST_ERROR, MOST_LOSS_ERROR = 0.15, 0.40
MOST_FACTOR = 2.0  # by which the modulus of any one isotherm may be off
GOOD = 0.5  # the share of these limits within which a card is called good
MOST_CUTS, TRIAL_SIZE = 12, 500

LIMITS = (
    f"The limits are a mean error of {MOST_ERROR:.0%}, or {MOST_LOSS_ERROR:.0%} in the loss "
    f"modulus, and a factor of {MOST_FACTOR:g} at any one temperature."
)


def is_tolerable(curve: MasterCurve, material: Material) -> bool:
    return _share_of_limits(curve, curve.to_fit(material.observed, FINAL_SIZE), material.model) <= 1


def good_ranges(curve: MasterCurve, shift_law: str) -> list[Range]:
    """Ranges of temperature that each allow a good card, grown from the warm end downwards."""
    ranges: list[Range] = []
    for part in reversed(curve.stretches):
        isotherm = curve.isotherm_of(part)
        ends = np.unique(np.linspace(isotherm.min(), isotherm.max(), MOST_CUTS).round())[::-1]
        top, found = ends[0], None
        for bottom in ends[1:]:
            observed = part.take((isotherm >= bottom) & (isotherm <= top))
            if _allows_good_card(curve, observed, shift_law):
                found = observed.temperature_range_K
            else:
                ranges += [found] if found else []
                top, found = bottom, None
        ranges += [found] if found else []
    return ranges[::-1]


def _allows_good_card(curve: MasterCurve, observed: Observations, shift_law: str) -> bool:
    observed = curve.to_fit(observed, TRIAL_SIZE)
    series = trimmed(observed, curve.model)
    if shift_law == "none":
        return _share_of_limits(curve, observed, series) <= GOOD
    series = series.referred_to(float(np.median(observed.temperature_K)))
    laws = fit_laws(series.shift, observed.temperature_range_K)
    return any(
        _share_of_limits(curve, observed, under_law(observed, series, fit.law)) <= GOOD
        for name, fit in laws.items()
        if shift_law in ("best", name.lower()) and not fit.failure
    )


def _share_of_limits(curve: MasterCurve, observed: Observations, model: Model) -> float:
    """The worst error over its limit. A row counts as 100% off at most, lest an outlier decide."""
    residuals = pd.Series(model.residuals(observed))
    is_loss = observed.quantity == Quantity.LOSS
    errors = observed.weight * np.minimum(np.abs(np.expm1(residuals)), 1)
    shares = errors / np.where(is_loss, MOST_LOSS_ERROR, MOST_ERROR)
    isotherm = curve.isotherm_of(observed)
    offsets = residuals[~is_loss].groupby(isotherm[~is_loss]).median().abs() / np.log(MOST_FACTOR)
    return max(pd.Series(shares).groupby(observed.quantity).mean().max(), offsets.max())
