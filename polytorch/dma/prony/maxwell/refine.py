"""Levenberg-Marquardt on a spectrum and its shifts together.

The residuals are logarithms of predicted over measured, so each decade of modulus counts alike.
Moduli are fitted as logarithms too, which keeps them positive.
"""

from dataclasses import replace
from typing import Generic, NamedTuple

import numpy as np

from polytorch.dma.prony.maxwell.model import Model, S
from polytorch.dma.prony.maxwell.spectrum import LN10, Response, Spectrum
from polytorch.dma.prony.measurements.observations import (
    LOG_TWO_PI,
    Floats,
    Observations,
    Quantity,
)

SOFTNESS = 0.02  # errors count squared below this and by their size above, so outliers pull little
MARGIN_DECADES = 0.5  # a term further off the master curve could stand in for the long-term modulus
CREEP_MARGIN_DECADES = 1.5  # a strong term relaxes well before it shows in creep
TOLERANCE = 3e-4  # the relative gain at which a fit has converged


class _Point(NamedTuple, Generic[S]):
    parameters: Floats
    model: Model[S]
    response: Response
    residuals: Floats
    cost: float


def refine(
    observed: Observations, start: Model[S], steps: int = 60, hold_shifts: bool = False
) -> Model[S]:
    """The nearest model of least robust error. A liquid stays a liquid."""
    low, high = _bounds(observed, start, hold_shifts)

    def visit(parameters: Floats) -> _Point[S]:
        parameters = np.clip(parameters, low, high)
        model = _unpack(parameters, start)
        response = model.spectrum.response(model.reduced(observed), observed.quantity)
        residuals = np.log(response.modulus_Pa / observed.modulus_Pa)
        residuals += model.vertical(observed.temperature_K)
        cost = float(np.mean(observed.weight * (np.hypot(residuals, SOFTNESS) - SOFTNESS)))
        return _Point(parameters, model, response, residuals, cost)

    point, damping = visit(_pack(start)), 1e-3
    for _ in range(steps):
        weights = np.sqrt(observed.weight / np.hypot(point.residuals, SOFTNESS) / observed.size)
        jacobian = _jacobian(point, observed.temperature_K) * weights[:, None]
        gradient = jacobian.T @ (weights * point.residuals)
        free = np.where(gradient > 0, point.parameters > low, point.parameters < high)
        curvature = (jacobian.T @ jacobian)[np.ix_(free, free)]
        step, before = np.zeros_like(gradient), point.cost
        while point.cost == before and damping < 1e6:
            step[free] = np.linalg.solve(curvature + damping * np.eye(free.sum()), -gradient[free])
            trial = visit(point.parameters + step)
            point, damping = (trial, damping / 3) if trial.cost < before else (point, damping * 4)
        if before - point.cost <= TOLERANCE * before + 1e-10:
            break
    return replace(point.model, spectrum=point.model.spectrum.in_order())


def _pack(model: Model) -> Floats:
    """log₁₀ τᵢ, ln Eᵢ, ln E∞, then the parameters of the horizontal and the vertical shift."""
    spectrum = model.spectrum
    with np.errstate(divide="ignore"):
        moduli = np.log([*spectrum.moduli_Pa, spectrum.long_term_Pa])
    shifts = model.shift.parameters, model.vertical.parameters
    return np.concatenate([spectrum.log_tau, moduli, *shifts])


def _unpack(parameters: Floats, like: Model[S]) -> Model[S]:
    terms = len(like.spectrum)
    ends = np.cumsum([terms, terms + 1, len(like.shift.parameters)])
    log_tau, log_moduli, horizontal, vertical = np.split(parameters, ends)
    moduli = np.exp(log_moduli)
    return Model(
        Spectrum(log_tau, moduli[:-1], float(moduli[-1])),
        like.shift.with_parameters(horizontal),
        like.vertical.with_parameters(vertical),
    )


def _bounds(observed: Observations, model: Model, hold_shifts: bool) -> Floats:
    times = -model.reduced(observed) - LOG_TWO_PI
    before = np.where(observed.quantity == Quantity.CREEP, CREEP_MARGIN_DECADES, MARGIN_DECADES)
    log_tau = [(times - before).min(), times.max() + MARGIN_DECADES]
    log_modulus = np.log([observed.modulus_Pa.min() * 1e-4, observed.modulus_Pa.max() * 100])
    long_term = log_modulus if model.spectrum.long_term_Pa else [-np.inf, -np.inf]
    terms = len(model.spectrum)
    own = np.transpose([log_tau] * terms + [log_modulus] * terms + [long_term])
    shifts = model.shift, model.vertical
    return np.hstack([own, *([s.parameters] * 2 if hold_shifts else s.bounds for s in shifts)])


def _jacobian(point: _Point, temperature_K: Floats) -> Floats:
    """[observations, parameters]. A shift acts as the same change in every log τ would."""
    response, model = point.response, point.model
    modulus = response.modulus_Pa[:, None]
    by_times = LN10 * response.by_times / modulus
    by_shift = by_times.sum(axis=1, keepdims=True) * model.shift.jacobian(temperature_K)
    by_vertical = model.vertical.jacobian(temperature_K)
    return np.hstack([by_times, response.by_moduli / modulus, by_shift, by_vertical])
