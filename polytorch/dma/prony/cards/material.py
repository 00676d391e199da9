"""The material that a solver gets: a series refitted under a law, in place of the free shifts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from polytorch.dma.prony.laws import Law, LawFit
from polytorch.dma.prony.refine import Shifts, misfit, reduced, refine
from polytorch.dma.prony.rows import FINAL_ROWS, SEARCH_ROWS, Floats, Rows
from polytorch.dma.prony.shifts import ShiftCurve
from polytorch.dma.prony.spectrum import Spectrum
from polytorch.dma.prony.terms import is_sparse, refit
from polytorch.errors import InputError

LEAST_LONG_TERM = 1e-10  # of the instantaneous modulus: rounded shares must still sum to under 1


@dataclass(frozen=True)
class Material:
    spectrum: Spectrum
    law: Law | None  # None: the material at the reference temperature alone
    reference_K: float
    measured_K: tuple[float, float]
    error_percent: Floats  # of storage and loss at every measured row


def fit_material(
    rows: Rows, spectrum: Spectrum, shifts: ShiftCurve, laws: Mapping[str, LawFit], choice: str
) -> Material:
    """`choice` names a law, or is "none", or "best": the closest of those that did not fail."""
    some, hold = rows.sample(SEARCH_ROWS), is_sparse(len(spectrum), rows, shifts)

    def under(law: Law) -> tuple[Spectrum, Law]:
        fit = refine(rows.sample(FINAL_ROWS), *refit(some, spectrum, law, hold), hold_shifts=hold)
        return refit(some, spectrum, law, hold_shifts=True) if fit[1].failure else fit

    wanted = {name: fit for name, fit in laws.items() if choice in ("best", name.lower())}
    fits = [under(fit.law) for fit in wanted.values() if not fit.failure]
    if wanted and not fits:
        causes = " ".join(f"The {name} fit failed: {fit.failure}." for name, fit in wanted.items())
        raise InputError(
            f"{causes} Choose another --shift-law, or narrow the range with --between."
        )
    spectrum, law = min(fits, key=lambda fit: misfit(rows, *fit), default=(spectrum, None))

    least = LEAST_LONG_TERM * spectrum.instantaneous_Pa
    spectrum = replace(spectrum, long_term_Pa=max(spectrum.long_term_Pa, least))
    used: Shifts = law or shifts
    measured = float(np.min(rows.temperature_K)), float(np.max(rows.temperature_K))
    errors = rows.error_percent(spectrum(reduced(rows, used)))
    return Material(spectrum, law, shifts.reference_K, measured, errors)
