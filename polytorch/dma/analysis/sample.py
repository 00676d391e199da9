"""All that is read off one pass of one specimen."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polytorch.dma.analysis import plateaus
from polytorch.dma.analysis.curves import Curves, Value
from polytorch.dma.analysis.peaks import Peak
from polytorch.dma.analysis.plateaus import Modulus
from polytorch.dma.analysis.relaxations import (
    MIN_TEMPERATURES,
    Relaxation,
    by_frequency,
    curves_of,
    find_relaxations,
)
from polytorch.dma.analysis.transitions import DEFINITIONS, error_column, readings

MODULI = ("glassy_Pa", "rubbery_Pa", "crosslink_density_mol_m3")
QUANTITIES = (*DEFINITIONS, *MODULI)  # each has a standard error
HIGH_TAN_DELTA = 0.2  # more than a glass has
MIN_RAMP_CORRELATION = 0.95  # of temperature with time, for a heating rate


class Choices(NamedTuple):
    """Where values are read. None leaves the choice to the analysis."""

    frequency_Hz: float | None = None
    glassy_K: float | None = None
    rubbery_K: float | None = None


@dataclass(frozen=True)
class Sample:
    """`rows`, `curves` and `alpha` are of the one frequency at which the sample is reported."""

    name: str
    heat: str
    mode: str
    rows: pd.DataFrame
    frequency_Hz: float = math.nan
    curves: Curves | None = None
    relaxations: list[Relaxation] = field(default_factory=list)
    alpha: Peak | None = None
    glassy: Modulus = Modulus()  # noqa: RUF009
    rubbery: Modulus = Modulus()  # noqa: RUF009
    heating_rate_K_min: float = math.nan
    notes: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.name, self.heat)))

    def row(self) -> dict[str, Any]:
        """The sample's row of results, without the quantities that it does not show."""
        row: dict[str, Any] = {"sample": self.name, "heat": self.heat, "mode": self.mode}
        row["frequency_Hz"] = self.frequency_Hz
        row |= readings(self.relaxations[0], self.alpha) if self.alpha else {}
        density = Value()
        if self.curves:
            density = plateaus.crosslink_density(self.curves, self.rubbery, self.mode)
        values = self.glassy.storage_Pa, self.rubbery.storage_Pa, density
        for name, value in zip(MODULI, values, strict=True):
            row[name], row[error_column(name)] = value
        return row | {
            "glassy_at_K": self.glassy.temperature_K,
            "rubbery_at_K": self.rubbery.temperature_K,
            "heating_rate_K_min": self.heating_rate_K_min,
            "note": " ".join(self.notes),
        }


def read_sample(name: str, heat: str, mode: str, rows: pd.DataFrame, choices: Choices) -> Sample:
    """Read the sound rows of one series. What they do not show stays empty, with a note."""
    parts = by_frequency(rows)
    if not parts:
        note = f"Transitions need {MIN_TEMPERATURES} or more temperatures at one frequency."
        return Sample(name, heat, mode, rows, notes=[note])
    every = {frequency: curves_of(part) for frequency, part in parts.items()}
    relaxations = find_relaxations(every)
    alphas = relaxations[0].peaks if relaxations and relaxations[0].name == "alpha" else {}
    candidates = list(every if choices.frequency_Hz or not alphas else alphas)
    frequency = nearest_frequency(candidates, choices.frequency_Hz or 1.0)
    curves, alpha, notes = every[frequency], alphas.get(frequency), []
    if not alpha:
        notes.append("No glass transition is resolved within the measured temperatures.")
        if curves.tan_delta.mean[-1] >= max(curves.tan_delta.mean.max(), math.log(HIGH_TAN_DELTA)):
            notes.append("Tan δ is still rising at the last of them, so its peak may lie beyond.")
    elif plateaus.trough_after(curves, alpha) is not None and not choices.rubbery_K:
        notes.append("The rubbery modulus is the least before the sample crystallises or cures.")

    moduli = []
    for word, kelvin, default in (
        ("glassy", choices.glassy_K, plateaus.glassy_modulus),
        ("rubbery", choices.rubbery_K, plateaus.rubbery_modulus),
    ):
        moduli.append(plateaus.modulus_at(curves, kelvin) if kelvin else default(curves, alpha))
        if math.isnan(moduli[-1].temperature_K) and kelvin:
            notes.append(f"The temperature given for the {word} modulus was not measured.")
        elif math.isnan(moduli[-1].temperature_K) and alpha:
            notes.append(f"The rows do not reach a {word} plateau.")
    glassy, rubbery = moduli
    own = parts[frequency]
    return Sample(
        name, heat, mode, own, frequency, curves, relaxations, alpha, glassy, rubbery,
        _heating_rate(own), notes,
    )  # fmt: skip


def nearest_frequency(frequencies: list[float], wanted_Hz: float = 1.0) -> float:
    return min(frequencies, key=lambda frequency: abs(math.log(frequency / wanted_Hz)))


def _heating_rate(rows: pd.DataFrame) -> float:
    """In K/min, negative on cooling. Holds at either end of the ramp do not count."""
    if "time_s" not in rows:
        return math.nan
    kelvin, seconds = rows["temperature_K"], pd.to_numeric(rows["time_s"], errors="coerce")
    moving = kelvin.between(kelvin.min() + 1, kelvin.max() - 1) & np.isfinite(seconds)
    kelvin, minutes = kelvin[moving], seconds[moving] / 60
    if minutes.nunique() < 3 or abs(minutes.corr(kelvin)) < MIN_RAMP_CORRELATION:
        return math.nan
    return float(minutes.cov(kelvin) / minutes.var())
