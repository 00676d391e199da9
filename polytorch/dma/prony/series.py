"""A fitted Prony series with its shifts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from polytorch.dma.prony.cards.material import fit_material
from polytorch.dma.prony.cards.options import CardOptions
from polytorch.dma.prony.cards.writers import Cards, write_cards
from polytorch.dma.prony.laws import LawFit
from polytorch.dma.prony.refine import reduced
from polytorch.dma.prony.rows import COLUMNS, Floats, Rows
from polytorch.dma.prony.shifts import ShiftCurve
from polytorch.dma.prony.spectrum import LOG_TWO_PI, Spectrum
from polytorch.dma.prony.superposition import Verdict
from polytorch.dma.set_points import REACH_SHARE, SAME_FREQUENCY, SAME_TEMPERATURE
from polytorch.errors import InputError
from polytorch.io.arrays import numbers


@dataclass(frozen=True, eq=False, repr=False)
class PronySeries:
    """E(t, T) = E∞ + Σ Eᵢ exp(-t / (aT τᵢ)), in the modulus that was measured: E or G."""

    spectrum: Spectrum
    shift: ShiftCurve
    laws: Mapping[str, LawFit]
    verdict: Verdict
    rows: Rows
    info: Mapping[str, Any]  # the table's mode, units and sources

    def __repr__(self) -> str:
        storage, loss = self.error_percent
        return (
            f"PronySeries({len(self.spectrum)} terms at {self.reference_K:.2f} K, "
            f"error {storage:.1f}% in storage and {loss:.1f}% in loss)"
        )

    @property
    def reference_K(self) -> float:
        return self.shift.reference_K

    @property
    def long_term_Pa(self) -> float:
        return self.spectrum.long_term_Pa

    @property
    def instantaneous_Pa(self) -> float:
        return self.spectrum.instantaneous_Pa

    @property
    def terms(self) -> pd.DataFrame:
        """A row for each term, fastest first. `relative_modulus` is over the instantaneous one."""
        return pd.DataFrame(
            {
                "tau_s": 10**self.spectrum.log_tau,
                "modulus_Pa": self.spectrum.moduli_Pa,
                "relative_modulus": self.spectrum.moduli_Pa / self.instantaneous_Pa,
            }
        )

    @property
    def shifts(self) -> pd.DataFrame:
        """A row for each isotherm. Reduced frequency is frequency times aT."""
        temperatures, scatter = self.shift.isotherms_K, self.verdict.scatter_percent
        holds = np.where(scatter <= self.verdict.threshold_percent, "holds", "fails")
        return pd.DataFrame(
            {
                "temperature_K": temperatures,
                "log10_aT": self.shift(temperatures),
                "scatter_percent": scatter,
                "superposition": np.where(np.isnan(scatter), "no overlap", holds),
            }
        )

    @property
    def error_percent(self) -> Floats:
        """The mean relative error of storage and of loss over all measured rows."""
        return self.rows.error_percent(self.spectrum(reduced(self.rows, self.shift)))

    @property
    def master_curve(self) -> pd.DataFrame:
        """The measured rows with their reduced frequencies and the series' values."""
        decades = reduced(self.rows, self.shift)
        table = pd.DataFrame(np.column_stack(self.rows), columns=COLUMNS)
        table["reduced_frequency_Hz"] = 10**decades
        table[["series_storage_Pa", "series_loss_Pa"]] = self.spectrum(decades)
        return table

    def predict(self, table: pd.DataFrame, extrapolate: bool = False) -> pd.DataFrame:
        """Moduli for each row's `temperature_K` and `frequency_Hz`.

        `in_range` is false outside the measured temperatures or off the master curve's ends. Values
        are empty more than 5% of the span beyond those temperatures, unless `extrapolate` is set.
        """
        temperature, frequency = numbers(table, COLUMNS[:2], positive=True, blanks=True).T
        beyond, known = self._beyond(temperature), reduced(self.rows, self.shift)
        decades = np.log10(frequency) + self.shift(temperature)
        storage, loss = self.spectrum(np.where(extrapolate | (beyond <= 1), decades, np.nan)).T
        on_curve = np.abs(decades - decades.clip(known.min(), known.max())) <= SAME_FREQUENCY
        columns = {"storage_Pa": storage, "loss_Pa": loss, "tan_delta": loss / storage}
        return pd.DataFrame(columns | {"in_range": on_curve & (beyond == 0)}, index=table.index)

    def relaxation(
        self, time_s: ArrayLike | None = None, temperature_K: float | None = None
    ) -> pd.DataFrame:
        """The relaxation modulus; by default at the reference, over the times the data cover."""
        temperature = np.array([self.reference_K if temperature_K is None else temperature_K])
        if not self._beyond(temperature)[0] <= 1:
            raise InputError(f"{temperature_K} K is outside the measured temperatures.")
        shift = float(self.shift(temperature)[0])
        if time_s is None:
            covered = shift - reduced(self.rows, self.shift) - LOG_TWO_PI
            time_s = 10 ** (np.arange(np.ceil(10 * covered.min()), 10 * covered.max()) / 10)
        times = np.ravel(time_s).astype(float)
        if not np.all(times >= 0):
            raise InputError("Times are in seconds since the strain was applied, so 0 or more.")
        modulus = self.spectrum.slowed(shift).relaxation(times)
        return pd.DataFrame({"time_s": times, "relaxation_Pa": modulus})

    def cards(self, poisson: float, **options: Any) -> Cards:
        """Abaqus and ANSYS input. The options are the fields of `CardOptions`."""
        chosen = CardOptions(poisson, **options).settled(self.info)
        material = fit_material(self.rows, self.spectrum, self.shift, self.laws, chosen.shift_law)
        return write_cards(material, chosen, self.info["sources"], self.verdict.holds)

    def _beyond(self, temperature_K: Floats) -> Floats:
        """0 at a measured temperature, and 1 where the shifts' reach ends."""
        low, high = self.rows.temperature_K.min(), self.rows.temperature_K.max()
        outside = np.abs(temperature_K - temperature_K.clip(low, high)) - SAME_TEMPERATURE
        return np.maximum(outside, 0) / (REACH_SHARE * (high - low))
