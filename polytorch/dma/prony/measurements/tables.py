"""A caller's table, checked, with nothing but the rows and columns that can be fitted."""

from collections import Counter

import numpy as np
import pandas as pd

from polytorch.dma.prony.measurements.loading import screen, separate_tests
from polytorch.dma.prony.measurements.observations import Observations, Quantity
from polytorch.errors import InputError
from polytorch.io.arrays import numbers, require_columns

MIN_ROWS, MAX_ROWS = 4, 200_000
SWEEP_COLUMNS = ["frequency_Hz", "storage_Pa", "loss_Pa"]
TRANSIENTS = (Quantity.RELAXATION, Quantity.CREEP)
SHIFTED_DECADES = 5  # no ramp of temperature has so wide a range of frequencies


def checked(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The measurements of a table, and sentences on the rows left out.

    Each row is one of a sweep, of a relaxation test or of a creep test; its other cells are empty.
    """
    require_columns(table, [])
    if not MIN_ROWS <= len(table) <= MAX_ROWS:
        raise InputError(
            f"A master curve takes {MIN_ROWS} to {MAX_ROWS} rows; the table has {len(table)}."
        )
    transients = [quantity for quantity in TRANSIENTS if quantity.column in table]
    rows = pd.DataFrame({"temperature_K": temperatures(table)})
    if not transients or "storage_Pa" in table:
        rows[SWEEP_COLUMNS] = numbers(table, SWEEP_COLUMNS, positive=True, blanks=bool(transients))
    if transients:
        names = ["time_s", *(quantity.column for quantity in transients)]
        rows[names] = numbers(table, names, blanks=True)
    _refuse_incomplete(rows, transients)
    left_out = []
    for quantity in transients:
        # A reader has done this already, and with the strain or stress at hand.
        if "left_out" not in table.attrs or (rows[["time_s", quantity.column]] <= 0).any(axis=None):
            rows, sentences = _screened(rows, quantity)
            left_out += sentences
    if len(rows) < MIN_ROWS:
        raise InputError(" ".join([f"Fewer than {MIN_ROWS} rows are left to fit.", *left_out]))
    if _is_shifted(Observations.of(rows)):
        rows["temperature_K"] = np.nan
    return rows, left_out


def temperatures(table: pd.DataFrame) -> np.ndarray:
    """Each row's temperature, or NaN where the table has none."""
    if "temperature_K" not in table:
        return np.full(len(table), np.nan)
    return numbers(table, ["temperature_K"], positive=True, blanks=True)[:, 0]


def _refuse_incomplete(rows: pd.DataFrame, transients: list[Quantity]) -> None:
    known = rows.notna()
    kinds = [SWEEP_COLUMNS] * ("storage_Pa" in rows) + [["time_s", q.column] for q in transients]
    values = known.filter([quantity.column for quantity in Quantity]).sum(axis="columns")
    is_whole = np.any([known[k].all(axis="columns") & (values == len(k) - 1) for k in kinds], 0)
    if not is_whole.all():
        listed = " or ".join(", ".join(kind) for kind in kinds)
        raise InputError(
            f"Row {is_whole.argmin() + 1} of the table must have one measurement: {listed}. "
            "Correct or remove the row."
        )
    if known["temperature_K"].nunique() > 1:
        raise InputError(
            f"Row {known['temperature_K'].argmin() + 1} of the table has no temperature, but "
            "others have. Give each its temperature, or fit them one at a time."
        )


def _screened(rows: pd.DataFrame, quantity: Quantity) -> tuple[pd.DataFrame, list[str]]:
    own = rows[rows[quantity.column].notna()]
    time, temperature, values = (
        own[["time_s", "temperature_K", quantity.column]].to_numpy().T.copy()
    )
    reasons = np.full(len(own), "", dtype=object)
    for test in separate_tests(time, temperature) if len(own) else ():
        time[test], values[test], reasons[test] = screen(time[test], values[test], quantity)
    rows.loc[own.index, ["time_s", quantity.column]] = np.column_stack([time, values])
    counts = Counter(reasons[reasons != ""])
    sentences = [f"Left out {n} row{'s' * (n > 1)} {reason}." for reason, n in counts.items()]
    return rows.drop(own.index[reasons != ""]), sentences


def _is_shifted(observed: Observations) -> bool:
    """Whether these are a master curve's rows, each with the temperature it was measured at.

    On a master curve the frequency falls as the temperature rises. In raw data they are unrelated.
    """
    if not (np.ptp(observed.decades) > SHIFTED_DECADES and np.ptp(observed.temperature_K) > 10):
        return False
    return bool(np.corrcoef(observed.temperature_K, observed.decades)[0, 1] < -0.8)
