"""A smooth spectrum for relaxation and creep.

A few terms can follow a noisy relaxation curve and still ripple by 10% in the loss modulus, which
that test does not see. Unless the data show separate relaxation times, a smooth spectrum is the
likelier one, and it predicts the other tests far better.
"""

import math
from dataclasses import replace

import numpy as np

from polytorch.dma.prony.maxwell.model import Model, S
from polytorch.dma.prony.maxwell.refine import SOFTNESS
from polytorch.dma.prony.maxwell.terms import first_spectrum, leaves_only_noise, negligible
from polytorch.dma.prony.measurements.observations import Floats, Observations

TERMS_PER_DECADE = 1.5  # which leaves a ripple of 0.7% in the loss modulus
FEWEST_TERMS = 5
PENALTIES = np.geomspace(1, 1e-7, 15)


def smooth_if_likelier(observed: Observations, few: Model[S], most_terms: int) -> Model[S]:
    """Of `few` and smooth spectra under its shifts, the best by Bayes's information criterion.

    A smooth one takes more terms, which are spent only where it explains all but the noise.
    """
    count = math.ceil(TERMS_PER_DECADE * (few.span(observed) + 1))
    if not FEWEST_TERMS <= count <= min(most_terms, observed.size / 2):
        return few

    def criterion(model: Model, parameters: float) -> float:
        misfit = math.hypot(model.misfit(observed), negligible(observed))
        return 2 * observed.size * math.log(misfit) + parameters * math.log(observed.size)

    best, least = few, criterion(few, 2 * len(few.spectrum) + 1)
    model = replace(few, spectrum=first_spectrum(observed, few, count))
    for penalty in PENALTIES:
        model, parameters = _penalised(observed, model, penalty)
        # The penalty was chosen too, and counts as a parameter.
        if (score := criterion(model, parameters + 1)) < least:
            best, least = model, score
    return best if leaves_only_noise(observed, best) else few


def _penalised(observed: Observations, model: Model[S], penalty: float) -> tuple[Model[S], float]:
    """Gauss-Newton on ln Eᵢ and ln E∞, with a penalty on the bends of ln Eᵢ over log τ.

    Returns the fit and its effective number of parameters.
    """
    spectrum, decades = model.spectrum, model.reduced(observed)
    measured = observed.modulus_Pa / model.factor(observed.temperature_K)
    bends = np.diff(np.eye(len(spectrum), len(spectrum) + 1), 2, axis=0)
    roughness = penalty * bends.T @ bends
    for _ in range(20):
        response = spectrum.response(decades, observed.quantity)
        residuals = np.log(response.modulus_Pa / measured)
        jacobian: Floats = response.by_moduli / response.modulus_Pa[:, None]
        weighted = jacobian.T * SOFTNESS / np.hypot(residuals, SOFTNESS)
        curvature = weighted @ jacobian
        inverse = np.linalg.inv(curvature + roughness + 1e-8 * np.eye(len(curvature)))
        gradient = weighted @ residuals + roughness[:, :-1] @ np.log(spectrum.moduli_Pa)
        step = np.clip(-inverse @ gradient, -1, 1)
        moduli, long_term = spectrum.moduli_Pa * np.exp(step[:-1]), spectrum.long_term_Pa
        spectrum = replace(spectrum, moduli_Pa=moduli, long_term_Pa=long_term * math.exp(step[-1]))
        if np.abs(jacobian @ step).max() < 1e-4:
            break
    return replace(model, spectrum=spectrum), float(np.trace(inverse @ curvature))
