"""The rows of a table that one fit should get."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytorch.dma.analysis.pooling import chosen_series
from polytorch.dma.analysis.screening import Mask
from polytorch.dma.analysis.unsound import unsound_rows
from polytorch.dma.set_points import SAME_TEMPERATURE
from polytorch.errors import InputError
from polytorch.io.arrays import numbers
from polytorch.io.tables.units import parse_quantity

MAX_NAMES = 6


class Selection(NamedTuple):
    kept: Mask
    notes: list[str]  # sentences on what was left out, and what was pooled


def select_rows(
    table: pd.DataFrame,
    passes: str | None = None,
    inputs: Sequence[str] = (),
    between: Sequence[str | float] = (),
    flag: str = "data.passes=",
) -> Selection:
    """Crop a table, take the chosen passes, and leave out broken specimens and bad isotherms.

    Args:
        table: Tidy rows.
        passes: The `choice` of `chosen_rows`, as are `inputs` and `flag`.
        between: Two temperatures, as for `rows_between`.

    Raises:
        InputError: The series differ by more than specimens of one material do.
    """
    inside = np.flatnonzero(rows_between(table, between))
    cropped, kept, notes = table.iloc[inside], np.zeros(len(table), bool), []
    if between:
        notes.append(f"Only the rows between {between[0]} and {between[1]} were used.")
    chosen = chosen_series(cropped, passes, inputs, flag)
    names = list(dict.fromkeys(repr(series.name) for series in chosen if series.name))
    listed = ", ".join(names[:MAX_NAMES]) + " and others" * (len(names) > MAX_NAMES)
    if len(names) > 1:
        notes.append(f"These series were fitted together: {listed}.")
    elif names and sum(len(series.rows) for series in chosen) < len(cropped):
        notes.append(f"Only the series {listed} was used.")
    for series in chosen:
        left_out, sentences = unsound_rows(cropped.iloc[series.rows])
        kept[inside[series.rows[~left_out]]] = True
        notes += [f"{series.name}: {text}" if len(names) > 1 else text for text in sentences]
    return Selection(kept, notes)


def rows_between(table: pd.DataFrame, between: Sequence[str | float]) -> Mask:
    """The rows within two temperatures, such as `("25C", "180C")` or in kelvin; all for `()`."""
    if not len(between):
        return np.ones(len(table), bool)
    if isinstance(between, str) or len(between) != 2:
        raise InputError(f"The range takes two temperatures, such as 25C 180C, not {between!r}.")
    low, high = sorted(map(as_kelvin, between))
    temperature = numbers(table, ["temperature_K"])[:, 0]
    inside = (temperature >= low - SAME_TEMPERATURE) & (temperature <= high + SAME_TEMPERATURE)
    if not inside.any():
        raise InputError(f"No row lies between {between[0]} and {between[1]}. Widen --between.")
    return inside


def as_kelvin(temperature: str | float) -> float:
    """Text with a unit, such as `25C`, or a number of kelvin."""
    text = temperature if isinstance(temperature, str) else f"{temperature}K"
    return parse_quantity(text, "temperature")
