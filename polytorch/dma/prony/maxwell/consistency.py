"""Whether storage and loss can belong to one linear material.

The Kramers-Kronig relations tie the loss modulus to the rise of the storage modulus with frequency.
Every Prony series obeys them, so where a dense one that follows the storage modulus misses the loss
for decades on end, the two contradict each other. The storage modulus is then believed, since a
small error in the phase angle hardly changes it, and can multiply the loss.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytorch.dma.prony.maxwell.model import Model
from polytorch.dma.prony.maxwell.refine import refine
from polytorch.dma.prony.measurements.observations import Observations, Quantity

LEAST_FACTOR, LEAST_DECADES = 1.5, 2
TOKEN_WEIGHT = 0.03  # of the loss, in the fit that looks for contradictions
DOUBTED_WEIGHT = 0.125  # of the loss, where there are some; tuned on pyvisco's example master curve


class Contradiction(NamedTuple):
    slowest_decades: float  # log₁₀ of the reduced frequency in Hz
    fastest_decades: float
    factor: float  # the measured loss over that which the storage modulus allows

    def shifted(self, decades: float) -> "Contradiction":
        slowest, fastest, factor = self
        return Contradiction(slowest + decades, fastest + decades, factor)


def contradictions(observed: Observations, dense: Model) -> list[Contradiction]:
    """The stretches of the master curve in which the loss contradicts the storage modulus."""
    loss = observed.only(Quantity.LOSS)
    if not loss.size:
        return []
    dense = refine(doubting_loss(observed, TOKEN_WEIGHT), dense, steps=20, hold_shifts=True)
    decades, excess = dense.reduced(loss), -dense.residuals(loss)
    bins = np.floor(decades - decades.min())
    medians = pd.Series(excess).groupby(bins).median()
    signs = np.sign(medians) * (medians.abs() > np.log(LEAST_FACTOR))
    found = []
    for sign, run in groupby(medians.index, key=signs.get):
        if sign and len(members := list(run)) >= LEAST_DECADES:
            inside = np.isin(bins, members)
            factor = np.exp(np.median(excess[inside]))
            found.append(Contradiction(decades[inside].min(), decades[inside].max(), factor))
    return found


def doubting_loss(observed: Observations, weight: float = DOUBTED_WEIGHT) -> Observations:
    return observed._replace(weight=np.where(observed.quantity == Quantity.LOSS, weight, 1))
