"""Frequency sweeps at one temperature: those measured in steps, or cut from a ramp's surface."""

import math

import numpy as np
import pandas as pd

from polytorch.dma.prony.rows import COLUMNS, Rows
from polytorch.dma.set_points import (
    MAX_DRIFT,
    MIN_DECADES,
    SAME_TEMPERATURE,
    frequency_levels,
    temperature_levels,
)
from polytorch.errors import InputError

MOST_ISOTHERMS = 80
RAMP_STEP_K = 2.5


def isotherms(rows: Rows) -> list[Rows]:
    """At least two sweeps, coldest first."""
    if np.ptp(rows.decades) < MIN_DECADES:
        raise InputError(
            f"The data have one frequency ({np.median(rows.frequency_Hz):.3g} Hz), so there is no "
            "curve to shift. Measure several frequencies at each temperature."
        )
    sweeps = _stepped(rows)
    if len(sweeps) < 2 or np.median([np.ptp(sweep.temperature_K) for sweep in sweeps]) > MAX_DRIFT:
        return _from_ramp(rows)
    kept = np.linspace(0, len(sweeps) - 1, min(len(sweeps), MOST_ISOTHERMS))
    return [sweeps[i] for i in kept.round().astype(int)]


def _stepped(rows: Rows, allow_short: bool = True) -> list[Rows]:
    """The rows split by temperature for as long as nearly all of them stay in sweeps.

    Some sweeps may be short, as where a soft specimen gave no signal at the low frequencies.
    Splitting again finds fine steps through a transition among coarse steps elsewhere; there, short
    ones would be pieces of one jittering isotherm.
    """
    levels = temperature_levels(rows.temperature_K)
    if levels.max() == 0 or np.ptp(rows.temperature_K) <= SAME_TEMPERATURE:
        return [rows]
    ranges = pd.Series(rows.decades).groupby(levels).agg(["min", "max", "size"])
    spans = (ranges["max"] - ranges["min"]).to_numpy()
    is_sweep = spans > np.ptp(rows.decades) / 3
    if allow_short and is_sweep[levels].mean() > 0.5:
        is_sweep |= (spans > MIN_DECADES) & (ranges["size"].to_numpy() >= 3)
    if is_sweep.sum() < 2 or is_sweep[levels].mean() < 0.9:
        return [rows]
    parts = (rows.take(levels == i) for i in np.flatnonzero(is_sweep))
    return [sweep for part in parts for sweep in _stepped(part, allow_short=False)]


def _from_ramp(rows: Rows) -> list[Rows]:
    by_frequency = pd.DataFrame(dict(zip(COLUMNS[:2], rows, strict=False))).groupby(
        frequency_levels(rows.frequency_Hz)
    )
    ranges = by_frequency["temperature_K"].agg(["min", "max", "nunique"])
    ranges = ranges[ranges["max"] - ranges["min"] > RAMP_STEP_K]
    if len(ranges) < 2:
        raise _not_a_ramp(rows)
    low, high = ranges["min"].median(), ranges["max"].median()
    count = min(math.ceil((high - low) / RAMP_STEP_K) + 1, ranges["nunique"].median())
    temperatures = np.linspace(low, high, int(np.clip(count, 2, MOST_ISOTHERMS)))
    frequencies = by_frequency["frequency_Hz"].median()[ranges.index]
    grid = pd.MultiIndex.from_product([temperatures, frequencies], names=COLUMNS[:2])
    surface = Rows.of(_surface(rows, grid.to_frame(index=False)))
    return [surface.take(surface.temperature_K == temperature) for temperature in temperatures]


def _not_a_ramp(rows: Rows) -> InputError:
    if np.ptp(rows.temperature_K) <= 2 * MAX_DRIFT:
        return InputError(
            f"The data are one isotherm, near {np.median(rows.temperature_K):.1f} K, so there is "
            "nothing to shift it against. Add sweeps at other temperatures."
        )
    return InputError(
        "The data are neither frequency sweeps at several temperatures nor a ramp at several "
        "frequencies, so there are no curves to shift. Measure each frequency at each temperature."
    )


def _surface(rows: Rows, conditions: pd.DataFrame) -> pd.DataFrame:
    # Only a ramp pays for importing torch and Lightning.
    from polytorch.dma.fit import fit
    from polytorch.dma.settings import DataSettings, DmaSettings, Split
    from polytorch.training.session import Session
    from polytorch.training.settings import TrainerSettings

    table = pd.DataFrame(np.column_stack(rows), columns=COLUMNS)
    data = DataSettings(passes="both")  # the rows are already those that the user chose
    settings = DmaSettings(data=data, split=Split(test_frequency_Hz=None, validation=0))
    model = fit(table, settings, Session(TrainerSettings())).model
    return conditions.join(model.predict(conditions, extrapolate=True))
