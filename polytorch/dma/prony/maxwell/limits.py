"""What the two ends of a master curve show: steady flow, and the instantaneous modulus."""

from dataclasses import replace

from polytorch.dma.prony.maxwell.model import Model, S
from polytorch.dma.prony.maxwell.refine import refine
from polytorch.dma.prony.maxwell.terms import NEGLIGIBLE
from polytorch.dma.prony.measurements.observations import Observations, Quantity

# Loss can exceed storage in a glass transition too, but not fivefold, nor below a rubber's modulus.
FLOW_TAN_DELTA, SOFTEST_RUBBER_PA = 5.0, 1e5
PLATEAU_RISE = 1.2  # the most that storage rises from a plateau's last decade on


def liquid_if_flowing(observed: Observations, model: Model[S]) -> Model[S]:
    """The model with E∞ = 0, if the master curve ends in flow and fits as well without E∞."""
    slowest = model.reduced(observed).min(keepdims=True)
    spectrum = replace(model.spectrum, long_term_Pa=0.0)
    is_soft = model.spectrum(slowest, Quantity.STORAGE)[0] < SOFTEST_RUBBER_PA
    liquid = refine(observed, replace(model, spectrum=spectrum), steps=15, hold_shifts=True)
    flows = liquid.spectrum.tan_delta(slowest)[0] > (1 if is_soft else FLOW_TAN_DELTA)
    fits = liquid.misfit(observed) <= 1.05 * model.misfit(observed) + NEGLIGIBLE
    return liquid if flows and fits else model


def levels_off(observed: Observations, model: Model) -> bool:
    """Whether the master curve reaches a plateau at its fast end."""
    spectrum, fastest = model.spectrum, model.reduced(observed).max(keepdims=True)
    return spectrum.instantaneous_Pa < PLATEAU_RISE * spectrum(fastest - 1, Quantity.STORAGE)[0]
