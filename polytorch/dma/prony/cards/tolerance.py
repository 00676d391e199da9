"""How far from the measurements a card may be, and at which temperatures it can be that close."""

import numpy as np
import pandas as pd

from polytorch.dma.prony.cards.material import Material, trimmed, under_law
from polytorch.dma.prony.maxwell.model import Model
from polytorch.dma.prony.maxwell.terms import dense_fit, is_sparse
from polytorch.dma.prony.measurements.observations import (
    SEARCH_SIZE,
    Floats,
    Observations,
    Quantity,
    Range,
)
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
    return _share_of_limits(curve, material.observed, material.model) <= 1


def needs_more_terms(curve: MasterCurve, material: Material) -> bool:
    """Whether many terms would meet the limits. They cannot where the rows disagree."""
    if not is_sparse(curve.observed, curve.model):
        return False
    dense = dense_fit(curve.to_fit(material.observed, SEARCH_SIZE), material.model)
    return _share_of_limits(curve, material.observed, dense) <= 1


def limits(observed: Observations) -> Floats:
    """The largest mean relative error of each of the observed quantities."""
    return np.where(np.equal(observed.quantities, Quantity.LOSS), MOST_LOSS_ERROR, MOST_ERROR)


def counted_errors(observed: Observations, model: Model) -> Floats:
    """The mean relative error of each quantity, as it counts towards its limit.

    A row counts as 100% off at most, lest an outlier decide, and for less if it is in doubt.
    """
    pairs = zip(model.ratios(observed), observed.quantities, strict=True)
    return np.array(
        [np.mean(observed.only(q).weight * np.abs(r - 1).clip(max=1)) for r, q in pairs]
    )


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
    some = curve.to_fit(observed, TRIAL_SIZE)
    series = trimmed(some, curve.model)
    if shift_law == "none":
        return _share_of_limits(curve, observed, series) <= GOOD
    series = series.referred_to(float(np.median(some.temperature_K)))
    laws = fit_laws(series.shift, observed.temperature_range_K)
    return any(
        _share_of_limits(curve, observed, under_law(some, series, fit.law)) <= GOOD
        for name, fit in laws.items()
        if shift_law in ("best", name.lower()) and not fit.failure
    )


def _share_of_limits(curve: MasterCurve, observed: Observations, model: Model) -> float:
    """The worst error over its limit.

    It is judged over all rows, as the header states it, since curves that disagree cancel in a bin
    of time. It is judged over those bins too, since evenly timed rows outweigh the early decades.
    """
    binned = observed.condensed(curve.isotherm_of(observed))
    shares = [counted_errors(rows, model) / limits(rows) for rows in (observed, binned)]
    moduli = binned.take(binned.quantity != Quantity.LOSS)
    offsets = pd.Series(model.residuals(moduli)).groupby(curve.isotherm_of(moduli)).median()
    return float(max(np.max(shares), offsets.abs().max() / np.log(MOST_FACTOR)))
