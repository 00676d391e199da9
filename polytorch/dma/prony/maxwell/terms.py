"""How many terms: start with more than the data can tell apart, and drop them while they may go."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polytorch.dma.prony.maxwell.model import Model, S
from polytorch.dma.prony.maxwell.refine import MARGIN_DECADES, refine
from polytorch.dma.prony.maxwell.spectrum import LN10, Spectrum
from polytorch.dma.prony.measurements.observations import (
    LOG_TWO_PI,
    Floats,
    Observations,
    Quantity,
)

MOST_TERMS = 100
DENSE_PER_DECADE = 2.0
SPARSE_PER_DECADE = 0.75
# A ripple in relaxation or creep is some twenty times as large in the loss modulus, so a series
# fitted to those alone is held to a finer standard.
NEGLIGIBLE, NEGLIGIBLE_IN_TIME = 1e-3, 1e-4  # misfits that do not matter
CHEAP_TERMS, CHEAP_TERMS_IN_TIME = 12, 24  # so many may be spent on a curve of fewer decades too


def dense_fit(observed: Observations, model: Model[S]) -> Model[S]:
    """The shifts under a spectrum too fine to bias them, laid out anew as the curve stretches."""
    for _ in range(4):
        span = model.span(observed)
        count = min(math.ceil(DENSE_PER_DECADE * (span + 1)), MOST_TERMS)
        model = refine(observed, evenly_spaced(observed, model, count), steps=30)
        if abs(model.span(observed) - span) < 0.5:
            break
    return model


def fewest_terms(observed: Observations, dense: Model[S], cap: int | None) -> Model[S]:
    """The shortest series that is about as good as the dense one, or else that of the cap."""
    model, (most, is_close) = dense, _standard(observed, dense, cap)
    most = min(most, max(observed.size // 2, 1))  # a term has two parameters
    while (terms := len(model.spectrum)) > 1:
        count = max(most, int(terms * 0.8)) if terms > most else int(terms * 0.96)
        fewer = with_terms(observed, model, count)
        if terms <= most and not is_close(fewer):
            break
        model = fewer
    return model


def with_terms(observed: Observations, model: Model[S], count: int) -> Model[S]:
    """The model refitted with no more than this many terms."""
    merged = replace(model, spectrum=_merged(model.spectrum, model.reduced(observed), count))
    return refit(observed, merged, hold_shifts=is_sparse(observed, merged))


def is_sparse(observed: Observations, model: Model) -> bool:
    """Whether so few terms would squeeze the master curve to hide their ripple, if they could."""
    return len(model.spectrum) < SPARSE_PER_DECADE * model.span(observed)


def refit(observed: Observations, model: Model[S], hold_shifts: bool) -> Model[S]:
    """The better of two fits, since terms seldom move past their neighbours to a better place."""
    starts = model, evenly_spaced(observed, model, len(model.spectrum))
    fits = (refine(observed, start, hold_shifts=hold_shifts) for start in starts)
    return min(fits, key=lambda fit: fit.misfit(observed))


def evenly_spaced(observed: Observations, model: Model[S], count: int) -> Model[S]:
    """The model with a new spectrum, roughly fitted."""
    start = replace(model, spectrum=first_spectrum(observed, model, count))
    return refine(observed, start, steps=8, hold_shifts=True)


def first_spectrum(observed: Observations, model: Model, count: int) -> Spectrum:
    """Evenly spaced terms, read off the master curve."""
    decades = model.reduced(observed)
    spacing = (np.ptp(decades) + 2 * MARGIN_DECADES) / count
    grid = decades.max() + MARGIN_DECADES - spacing * (np.arange(count) + 0.5)

    def near(places: Floats, chosen: np.ndarray) -> Floats:
        nearest = np.abs(places[:, None] - decades[chosen]).argsort(axis=1)[:, :5]
        return np.median(observed.modulus_Pa[chosen][nearest], axis=1)

    is_loss = observed.quantity == Quantity.LOSS
    stiffness = near(grid, ~is_loss)
    if observed.is_transient.any():  # a term takes away what the modulus loses around its time
        fall = near(grid + spacing / 2, ~is_loss) - near(grid - spacing / 2, ~is_loss)
        moduli = np.maximum(fall, 0.01 * spacing * stiffness)
    else:  # the spectrum's density is about 2/π times the loss modulus at ω = 1/τ
        moduli = 2 / np.pi * near(grid, is_loss) * LN10 * spacing
    long_term = stiffness[-1] / 2 if model.spectrum.long_term_Pa else 0.0
    return Spectrum(-grid - LOG_TWO_PI, moduli, long_term)


def leaves_only_noise(observed: Observations, model: Model) -> bool:
    """Whether the residuals are negligible, or a sign says little about the next in an isotherm."""
    order = np.lexsort([observed.decades, observed.temperature_K.round(), observed.quantity])
    signs = np.sign(model.residuals(observed)[order])
    return model.misfit(observed) < negligible(observed) or np.mean(signs[1:] * signs[:-1]) < 0.2


def negligible(observed: Observations) -> float:
    return NEGLIGIBLE_IN_TIME if observed.is_transient.all() else NEGLIGIBLE


def _standard(
    observed: Observations, dense: Model, cap: int | None
) -> tuple[int, Callable[[Model], bool]]:
    """The most terms allowed, and the test that a shorter series must pass.

    Real isotherms miss any master curve systematically, so terms beyond one a decade would cost
    the solver time and buy little truth. Where only noise is left, or the user has named a
    budget, terms stay for as long as they help.
    """
    believed = observed.take(observed.weight == 1)
    least_misfit, least_error = dense.misfit(observed), dense.error_percent(believed).sum()
    if cap or leaves_only_noise(observed, dense):
        most_misfit = 1.05 * least_misfit + negligible(observed)
        return cap or MOST_TERMS, lambda model: model.misfit(observed) <= most_misfit

    def is_close(model: Model) -> bool:
        """One outlier can swell the dense fit's error, so the misfit has a limit too."""
        has_small_misfit = model.misfit(observed) <= least_misfit + min(least_misfit, 0.035)
        return has_small_misfit and model.error_percent(believed).sum() <= 1.3 * least_error

    cheap = CHEAP_TERMS_IN_TIME if observed.is_transient.all() else CHEAP_TERMS
    return min(max(cheap, int(dense.span(observed))), MOST_TERMS), is_close


def _merged(spectrum: Spectrum, decades: Floats, count: int) -> Spectrum:
    """Join the neighbours whose joining changes storage and loss least, until `count` are left."""
    grid = np.arange(decades.min(), decades.max() + 0.2, 0.2)
    points = np.tile(grid, 2), np.repeat([Quantity.STORAGE, Quantity.LOSS], len(grid))
    total = spectrum(*points)[:, None]
    while len(spectrum) > count:
        moduli, moments = spectrum.moduli_Pa, spectrum.moduli_Pa * spectrum.log_tau
        sums = moduli[:-1] + moduli[1:]
        pairs = Spectrum((moments[:-1] + moments[1:]) / sums, sums, 0.0)
        single, joint = (each.response(*points).by_moduli[:, :-1] for each in (spectrum, pairs))
        i = np.square((joint - single[:, :-1] - single[:, 1:]) / total).sum(axis=0).argmin()
        log_tau, moduli = np.delete(spectrum.log_tau, i), np.delete(moduli, i)
        log_tau[i], moduli[i] = pairs.log_tau[i], sums[i]
        spectrum = Spectrum(log_tau, moduli, spectrum.long_term_Pa)
    return spectrum
