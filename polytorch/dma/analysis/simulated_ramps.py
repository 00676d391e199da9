"""Temperature ramps whose transitions are known exactly, to test the analysis against."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import erf, expit

from polytorch.dma.analysis.smoothing import Floats
from polytorch.dma.simulation import GAS_CONSTANT


class Ramp(NamedTuple):
    table: pd.DataFrame  # the noisy rows, at 1 Hz
    truth: dict[str, float]  # by the columns of `analyze`, from the exact curve
    exact: pd.DataFrame  # that curve, every 0.05 K
    traits: dict[str, object]


def random_ramp(seed: int) -> Ramp:
    """A ramp that varies in Tg, line shape, breadth, noise and spacing.

    Half have a secondary relaxation, a fifth melt, and a fifth break.
    """
    draw = np.random.default_rng(seed)
    tg, noise = draw.uniform(230, 470), np.exp(draw.uniform(np.log(0.005), np.log(0.05)))
    shape = str(draw.choice(["Cole-Cole", "Havriliak-Negami", "Gaussian"]))
    ending = str(draw.choice(["plateau", "melts", "breaks"], p=[0.6, 0.2, 0.2]))
    has_secondary, spacing = draw.random() < 0.5, float(draw.choice([0.5, 1, 2, 3]))
    glassy = draw.uniform(1.5e9, 4e9)
    rubbery = glassy / np.exp(draw.uniform(*np.log((5, 20) if ending == "melts" else (30, 500))))

    kelvin = np.arange(tg - (140 if has_secondary else 70), tg + 130, 0.05)
    modulus = _glass_transition(kelvin, tg, glassy, rubbery, shape, draw)
    if has_secondary:
        peak, strength = tg - draw.uniform(80, 105), draw.uniform(0.15, 0.5) * glassy
        modulus += strength * _relaxation(kelvin, peak, 35 * GAS_CONSTANT * peak, 0.45, 1)
    truth = _truth(kelvin, modulus, tg)

    end = min(
        truth["tan_delta_peak_K"] + draw.uniform(1.2, 2) * truth["tan_delta_width_K"], tg + 110
    )
    if ending == "melts":  # with a tan δ peak of its own, often the higher one
        across = (kelvin - end - 10) / draw.uniform(1, 2.5)
        tan_delta = modulus.imag / modulus.real + draw.uniform(0.3, 2) * np.exp(-(across**2) / 8)
        modulus = modulus.real * 300 ** -expit(across) * (1 + 1j * tan_delta)
    exact = pd.DataFrame(
        {"temperature_K": kelvin, "storage_Pa": modulus.real, "loss_Pa": modulus.imag}
    )
    table = exact[kelvin < end + 25].iloc[:: round(spacing / 0.05)].reset_index(drop=True)
    table.iloc[:, 1:] *= np.exp(noise * draw.standard_normal((len(table), 2)))
    if ending == "breaks":
        gone = table["temperature_K"].to_numpy() > end
        floor = 3e3 * np.exp(0.5 * draw.standard_normal((gone.sum(), 2)))
        table.loc[gone, ["storage_Pa", "loss_Pa"]] = floor
    traits = {"shape": shape, "ending": ending, "noise": noise, "spacing_K": spacing}
    return Ramp(table.assign(frequency_Hz=1.0, mode="E"), truth, exact, traits)


def _glass_transition(
    kelvin: Floats, tg: float, glassy: float, rubbery: float, shape: str, draw: np.random.Generator
) -> np.ndarray:
    if shape == "Gaussian":  # a peak in tan δ, and its integral in log storage
        across = (kelvin - tg - 10) / draw.uniform(4, 14)
        storage = glassy * (rubbery / glassy) ** ((1 + erf(across / 2**0.5)) / 2)
        modulus = storage * (1 + 1j * draw.uniform(0.3, 1.5) * np.exp(-(across**2) / 2))
    else:
        skew = draw.uniform(0.4, 0.9) if shape == "Havriliak-Negami" else 1
        energy = draw.uniform(130, 280) * GAS_CONSTANT * tg
        relaxing = _relaxation(kelvin, tg, energy, draw.uniform(0.35, 0.75), skew)
        modulus = rubbery + (glassy - rubbery) * relaxing
    softening = np.exp(-draw.uniform(0, 2e-3) * (np.minimum(kelvin, tg + 10) - kelvin[0]))
    return (modulus + 0.01j * modulus.real) * softening


def _relaxation(
    kelvin: Floats, peak_K: float, energy: float, breadth: float, skew: float
) -> np.ndarray:
    """At 1 Hz, with Arrhenius's shift."""
    omega_tau = np.exp(energy / GAS_CONSTANT * (1 / kelvin - 1 / peak_K))
    return unrelaxed_share(omega_tau, breadth, skew)


def unrelaxed_share(omega_tau: Floats, breadth: float, skew: float) -> np.ndarray:
    """Havriliak and Negami's complex share of a modulus. With a skew of 1 it is Cole and Cole's."""
    return 1 - (1 + (1j * omega_tau) ** breadth) ** -skew


def _truth(kelvin: Floats, modulus: np.ndarray, tg: float) -> dict[str, float]:
    tan_delta, near = modulus.imag / modulus.real, kelvin > tg - 40
    top = int(np.where(near, tan_delta, 0).argmax())
    below = np.flatnonzero(tan_delta < tan_delta[top] / 2)
    left, right = below[below < top].max(), below[below > top].min(initial=len(kelvin) - 1)
    truth = {
        "tan_delta_peak_K": kelvin[top],
        "tan_delta_height": tan_delta[top],
        "tan_delta_width_K": kelvin[right] - kelvin[left],
        "loss_peak_K": kelvin[np.where(near, modulus.imag, 0).argmax()],
    }
    for name, y in (
        ("storage_onset_linear_K", modulus.real),
        ("storage_onset_K", np.log(modulus.real)),
    ):
        slope = np.gradient(y, kelvin)
        steep = int(np.where(near, slope, 0).argmin())
        flat = int(np.where(kelvin > tg - 80, np.abs(slope), np.inf)[:steep].argmin())
        gap = y[flat] + slope[flat] * (kelvin[steep] - kelvin[flat]) - y[steep]
        truth[name] = kelvin[steep] - gap / (slope[flat] - slope[steep])
    return truth | {"storage_inflection_K": kelvin[steep]}
