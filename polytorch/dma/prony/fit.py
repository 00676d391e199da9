"""From a tidy table to a Prony series: isotherms, shifts, verdict, terms, laws."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np
import pandas as pd

from polytorch.dma.prony.isotherms import isotherms
from polytorch.dma.prony.laws import fit_laws
from polytorch.dma.prony.refine import misfit, refine
from polytorch.dma.prony.rows import FINAL_ROWS, SEARCH_ROWS, Rows
from polytorch.dma.prony.series import PronySeries
from polytorch.dma.prony.shifts import first_guesses
from polytorch.dma.prony.superposition import judge
from polytorch.dma.prony.terms import dense_fit, fewest_terms, is_sparse
from polytorch.dma.reading.passes import CHOICES, chosen_rows
from polytorch.dma.report.axes import info_of
from polytorch.dma.set_points import SAME_TEMPERATURE
from polytorch.errors import InputError

MIN_ROWS, MAX_ROWS = 4, 200_000


def fit_prony(
    table: pd.DataFrame,
    reference_K: float | None = None,
    terms: int | None = None,
    passes: str | None = None,
) -> PronySeries:
    """Shift `storage_Pa` and `loss_Pa` onto a master curve, and fit a Prony series to it.

    `reference_K` is any measured temperature or one between; by default that of the isotherm with
    the highest tan δ. `terms` caps the number of terms, which is otherwise chosen from the data.
    `passes` is "heating", "cooling" or "both", and needed only where the two disagree.
    """
    rows = Rows.of(table)
    if not MIN_ROWS <= len(table) <= MAX_ROWS:
        raise InputError(
            f"A master curve takes {MIN_ROWS} to {MAX_ROWS} rows; the table has {len(table)}."
        )
    if passes not in (None, *CHOICES):
        raise InputError(f"The passes are {' or '.join(CHOICES)}, not {passes!r}.")
    rows = rows.take(chosen_rows(table, passes, flag="--passes "))
    _check(rows, reference_K, terms)
    info = info_of(table)
    sweeps = isotherms(rows)
    some, most = rows.sample(SEARCH_ROWS), rows.sample(FINAL_ROWS)

    fits = (dense_fit(some, guess) for guess in first_guesses(sweeps))
    spectrum, shifts = refine(most, *min(fits, key=lambda fit: misfit(some, *fit)), steps=10)
    verdict = judge(most, spectrum, shifts)
    if len(verdict.gaps_K) == len(sweeps) - 1:
        raise InputError(
            "The isotherms do not overlap: no shift lays one on its neighbour. Measure at closer "
            "temperatures or over more frequencies."
        )
    spectrum, shifts = fewest_terms(some, spectrum, shifts, terms)
    hold = is_sparse(len(spectrum), rows, shifts)
    spectrum, shifts = refine(most, spectrum, shifts, hold_shifts=hold)

    # Chosen last, so that the fit is the same at every reference.
    if reference_K is None:
        damping = [np.median(sweep.moduli_Pa[:, 1] / sweep.moduli_Pa[:, 0]) for sweep in sweeps]
        reference_K = shifts.isotherms_K[np.argmax(damping)].round(2)
    spectrum = spectrum.slowed(shifts(np.array([reference_K]))[0])
    shifts = replace(shifts, reference_K=float(reference_K))
    laws = fit_laws(shifts, float(min(rows.temperature_K.min(), reference_K)))
    return PronySeries(spectrum, shifts, laws, verdict, rows, info)


def _check(rows: Rows, reference_K: float | None, terms: int | None) -> None:
    if terms is not None and not (isinstance(terms, Integral) and terms >= 1):
        raise InputError(f"The cap on the terms is a whole number from 1 up, not {terms!r}.")
    low, high = rows.temperature_K.min(), rows.temperature_K.max()
    if reference_K is not None and not (
        isinstance(reference_K, Real)
        and low - SAME_TEMPERATURE <= reference_K <= high + SAME_TEMPERATURE
    ):
        raise InputError(
            f"The reference temperature, {reference_K!r} K, is outside the measured ones. Choose "
            f"one from {low:.1f} to {high:.1f} K ({low - 273.15:.1f} to {high - 273.15:.1f} °C)."
        )
