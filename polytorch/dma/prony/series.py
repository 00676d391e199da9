"""A fitted Prony series with its shifts."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from polytorch.dma.prony import stored
from polytorch.dma.prony.cards.options import CardOptions
from polytorch.dma.prony.cards.writers import Cards, write_cards
from polytorch.dma.prony.maxwell.consistency import Contradiction, doubting_loss
from polytorch.dma.prony.maxwell.model import Model
from polytorch.dma.prony.measurements.observations import (
    Floats,
    Observations,
    Quantity,
    decades_of,
    seconds_of,
)
from polytorch.dma.prony.measurements.tables import temperatures
from polytorch.dma.prony.superposition.laws import LawFit, fit_laws
from polytorch.dma.prony.superposition.master_curve import MasterCurve
from polytorch.dma.prony.superposition.shifts import ShiftCurve
from polytorch.dma.prony.superposition.verdict import Verdict
from polytorch.dma.prony.superposition.vertical import rubber_elasticity
from polytorch.errors import InputError
from polytorch.io import container
from polytorch.io.arrays import numbers, require_columns


@dataclass(frozen=True, eq=False, repr=False)
class PronySeries:
    """E(t, T) = bT (E∞ + Σ Eᵢ exp(-t / (aT τᵢ))), in the modulus that was measured: E or G.

    `fit_prony` returns one, and `polytorch.load` opens one.

    Attributes:
        model: The terms, with the horizontal shift aT and the vertical shift bT.
        verdict: Where superposition holds: `holds`, `holds_K`, `fails_K` and `gaps_K`.
        contradictions: Where the measured storage and loss cannot both be right.
        rows: The measurements.
        info: Their mode, units and sources.
    """

    task: ClassVar[str] = stored.TASK

    model: Model[ShiftCurve]
    verdict: Verdict
    contradictions: Sequence[Contradiction]
    rows: pd.DataFrame
    info: Mapping[str, Any]

    def __repr__(self) -> str:
        at = "" if self.reference_K is None else f" at {self.reference_K:.2f} K"
        errors = zip(self.error_percent, self.observations.quantities, strict=True)
        listed = " and ".join(f"{error:.1f}% in {each.name.lower()}" for error, each in errors)
        return f"PronySeries({len(self.model.spectrum)} terms{at}, error {listed})"

    @cached_property
    def observations(self) -> Observations:
        """The measured values as the fit weighs them."""
        observed = Observations.of(self.rows)
        return doubting_loss(observed) if self.contradictions else observed

    @property
    def reference_K(self) -> float | None:
        """None for a curve of unknown temperature."""
        reference = self.model.shift.reference_K
        return None if math.isnan(reference) else reference

    @property
    def long_term_Pa(self) -> float:
        """E∞, which is 0 for a liquid."""
        return self.model.spectrum.long_term_Pa

    @property
    def instantaneous_Pa(self) -> float:
        """E∞ + Σ Eᵢ, the modulus at time zero."""
        return self.model.spectrum.instantaneous_Pa

    @property
    def viscosity_Pa_s(self) -> float:
        """A liquid's at the reference temperature, in shear or extension as measured; else inf."""
        return self.model.spectrum.viscosity_Pa_s

    @property
    def terms(self) -> pd.DataFrame:
        """A row for each term, fastest first. `relative_modulus` is over the instantaneous one."""
        spectrum = self.model.spectrum
        return pd.DataFrame(
            {
                "tau_s": 10**spectrum.log_tau,
                "modulus_Pa": spectrum.moduli_Pa,
                "relative_modulus": spectrum.moduli_Pa / self.instantaneous_Pa,
            }
        )

    @property
    def shifts(self) -> pd.DataFrame:
        """A row for each isotherm. The master curve has frequency times aT, and modulus over bT."""
        kelvin, scatter = self.verdict.isotherms_K, self.verdict.scatter_percent
        holds = np.where(scatter <= self.verdict.threshold_percent, "holds", "fails")
        return pd.DataFrame(
            {
                "temperature_K": kelvin,
                "log10_aT": self.model.shift(kelvin),
                "scatter_percent": scatter,
                "superposition": np.where(np.isnan(scatter), "no overlap", holds),
                "bT": self.model.factor(kelvin),
                "rho_T_ratio": rubber_elasticity(kelvin, self.model.shift.reference_K),
            }
        )

    @cached_property
    def laws(self) -> dict[str, LawFit]:
        """The WLF and Arrhenius fits to the shifts. There are none for a single curve."""
        shift, errors = self.model.shift, self._curve.shift_errors_decades
        bridged = self._curve.stretch_near(shift.reference_K).temperature_range_K
        everywhere = self.observations.temperature_range_K
        return fit_laws(shift, bridged, errors) or fit_laws(shift, everywhere, errors)

    @property
    def error_percent(self) -> Floats:
        """The mean relative error over all rows: of storage and loss, relaxation, creep."""
        return self.model.error_percent(self.observations)

    @property
    def master_curve(self) -> pd.DataFrame:
        """The measured rows with their reduced frequencies or times, and the series' values."""
        table, observed = self.rows.copy(), self.observations
        shift = 10 ** self.model.shift(table["temperature_K"].to_numpy())
        for name, exponent in (("frequency_Hz", 1), ("time_s", -1)):
            if name in table:
                table[f"reduced_{name}"] = table[name] * shift**exponent
        for quantity in observed.quantities:
            values = self.model(observed.only(quantity)) ** quantity.exponent
            table.loc[table[quantity.column].notna(), f"series_{quantity.column}"] = values
        return table.assign(bT=self.model.factor(table["temperature_K"].to_numpy()))

    def predict(self, table: pd.DataFrame, extrapolate: bool = False) -> pd.DataFrame:
        """The series' values at the conditions of each row.

        Args:
            table: `frequency_Hz` or `time_s`, and `temperature_K` if several were measured.
            extrapolate: Give values also more than 5% of the span beyond the measured temperatures.

        Returns:
            `storage_Pa`, `loss_Pa` and `tan_delta` for frequencies, or else `relaxation_Pa` and
            `compliance_per_Pa`. `in_range` is false at temperatures and on parts of the master
            curve that the data do not cover.
        """
        require_columns(table, [])
        if self.verdict.is_tested:
            require_columns(table, ["temperature_K"])
        kelvin = temperatures(table)
        if not self.verdict.is_tested:
            kelvin[np.isnan(kelvin)] = self.model.shift.reference_K
        is_timed = "time_s" in table and "frequency_Hz" not in table
        name = "time_s" if is_timed else "frequency_Hz"
        rate = numbers(table, [name], positive=True, blanks=True)[:, 0]
        decades = (decades_of(rate) if is_timed else np.log10(rate)) + self.model.shift(kelvin)
        given = np.where(extrapolate | self._curve.reaches(kelvin), decades, np.nan)
        values = {
            quantity.column: self._values(given, kelvin, quantity)
            for quantity in Quantity
            if quantity.is_transient == is_timed
        }
        result = pd.DataFrame(values, index=table.index)
        if not is_timed:
            result["tan_delta"] = result["loss_Pa"] / result["storage_Pa"]
        return result.assign(in_range=self._curve.covers(kelvin, decades))

    def relaxation(
        self, time_s: ArrayLike | None = None, temperature_K: float | None = None
    ) -> pd.DataFrame:
        """The stress per unit strain after a step of strain.

        Args:
            time_s: Since the step. By default, ten a decade over the times that the data cover.
            temperature_K: By default, the reference temperature.

        Returns:
            `time_s` and `relaxation_Pa`.
        """
        return self._after_step(Quantity.RELAXATION, time_s, temperature_K)

    def creep(
        self, time_s: ArrayLike | None = None, temperature_K: float | None = None
    ) -> pd.DataFrame:
        """The strain per unit stress after a step of stress.

        Args:
            time_s: Since the step. By default, ten a decade over the times that the data cover.
            temperature_K: By default, the reference temperature.

        Returns:
            `time_s` and `compliance_per_Pa`.
        """
        return self._after_step(Quantity.CREEP, time_s, temperature_K)

    def cards(
        self,
        poisson: float | None = None,
        *,
        bulk_modulus_Pa: float | None = None,
        constant_poisson: bool = False,
        mode: str | None = None,
        units: str = "",
        shift_law: str = "best",
        name: str = "POLYMER",
        number: int = 1,
        density: float | None = None,
    ) -> Cards:
        """The material as input for finite-element solvers.

        Args:
            poisson: Poisson's ratio of the glass, which gives the constant bulk modulus. Data
                too far short of the glass to give a plausible one get a typical 2 GPa.
            bulk_modulus_Pa: That modulus itself, in place of `poisson`.
            constant_poisson: Keep the ratio constant instead, so that bulk relaxes as shear does.
            mode: "E" or "G", where the table does not say.
            units: Of the solver's model, such as "MPa,C,s". By default, the file's.
            shift_law: "wlf", "arrhenius", the "best" of those, or "none".
            name: Of the material in Abaqus.
            number: Of the material in ANSYS and LS-DYNA.
            density: For LS-DYNA, in the model's units.

        Returns:
            The cards, as `abaqus`, `ansys`, `lsdyna` and `comsol`, with their `material`.

        Raises:
            InputError: If a card would be too far from the measurements. The message says over
                which temperatures a good one is possible.
        """
        options = CardOptions(
            poisson,
            bulk_modulus_Pa,
            constant_poisson,
            mode,
            units,
            shift_law,
            name,
            number,
            density,
        )
        return write_cards(self._curve, options.settled(self.info), self.info)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `polytorch.load` opens. It holds the measured rows too.

        Args:
            path: The file, which may replace a model but no other file.
        """
        parts = self.model, self.verdict, self.contradictions, self.rows, self.info
        container.write({Path(path): stored.contents(*parts)})

    @classmethod
    def from_file(cls, path: Path, contents: container.Contents) -> Self:
        """The series that `save` wrote to `path`, for `polytorch.load`."""
        return cls(*stored.parts(contents))

    def _after_step(
        self, quantity: Quantity, time_s: ArrayLike | None, temperature_K: float | None
    ) -> pd.DataFrame:
        kelvin = np.array([self.model.shift.reference_K])
        if temperature_K is not None:
            kelvin[0] = temperature_K
            if self.reference_K is None or not self._curve.reaches(kelvin)[0]:
                raise InputError(f"{temperature_K} K is outside the measured temperatures.")
        shift = self.model.shift(kelvin)
        if time_s is None:
            stretch = self._curve.stretch_near(kelvin[0])
            covered = np.log10(seconds_of(self.model.reduced(stretch) - shift))
            time_s = 10 ** (np.arange(np.ceil(10 * covered.min() - 1e-6), 10 * covered.max()) / 10)
        times = np.ravel(time_s).astype(float)
        if not np.all(times >= 0):
            raise InputError("Times are in seconds since the load was applied, so 0 or more.")
        values = self._values(decades_of(times) + shift, kelvin, quantity)
        return pd.DataFrame({"time_s": times, quantity.column: values})

    def _values(self, reduced: Floats, temperature_K: Floats, quantity: Quantity) -> Floats:
        modulus = self.model.factor(temperature_K) * self.model.spectrum(reduced, quantity)
        return modulus**quantity.exponent

    @cached_property
    def _curve(self) -> MasterCurve:
        return MasterCurve(self.observations, self.model, self.verdict)
