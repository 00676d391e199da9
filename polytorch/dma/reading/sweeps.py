"""Amplitude and time sweeps: many rows at one temperature and frequency, while the moduli change.

They measure how a specimen yields, cures or ages, so they are no replicates of one condition.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polytorch.io.tables.account import Account
from polytorch.io.tables.options import option
from polytorch.io.tables.sheet import NoTableError
from polytorch.io.tables.sources import Part

AMPLITUDE, TIME, EITHER = "an amplitude sweep", "a time sweep", "an amplitude or time sweep"

_FEWEST_ROWS = 4
_FEWEST_UNEXPLAINED_ROWS = 8  # where no title or column says what changes
_HOLD_K, _DRIFT_K = 2.0, 5.0  # how far the temperature may move: in a table's hold, in all of it
_SAME_FREQUENCY = 0.02  # in ln Hz
_TREND = 0.9  # rank correlation with the order of the rows
_DRIFT = np.log(1.15)  # of a modulus: more than settling after a step in temperature
_SWEPT = np.log(2.5)  # of an amplitude, beyond what the change in modulus explains
_STEPS = 3  # steady holds that make a programme of stepped isotherms

_TITLES = {
    AMPLITUDE: re.compile(r"(?:amplitude|strain|stress)n?[\s_-]*(?:sweep|scan|test)", re.I),
    TIME: re.compile(r"(?:time|zeit)[\s_-]*(?:sweep|scan|test)|oscillation time", re.I),
}
_is_amplitude = re.compile(
    r"strain|stress|amplit|displ|d[eé]form|dehnung|torque|force|gamma|[γεσ]"
    r"|歪|ひずみ|应变|^[xF] \[",
    re.I,
).search
_is_time = re.compile(r"time|zeit|^t\b", re.I).search


class _Hold(NamedTuple):
    part: int
    rows: slice
    kind: str  # empty for steady replicates
    is_certain: bool = False


def without_sweeps(parts: list[Part], account: Account) -> list[Part]:
    """The parts without their amplitude and time sweeps. Nothing but such sweeps is refused."""
    is_alone = sum(not part.table.empty for part in parts) == 1
    holds = [
        _judged(number, part, rows, is_alone)
        for number, part in enumerate(parts)
        for rows in _holds(part)
    ]
    # Among stepped isotherms, those in a transition drift too while the specimen warms through.
    steady = sum(not hold.kind for hold in holds)
    is_stepped = steady >= max(_STEPS, sum(hold.kind == TIME for hold in holds))
    is_grid = sum(hold.kind == EITHER for hold in holds) >= _STEPS  # of a further input
    kept = [np.ones(len(part.table), bool) for part in parts]
    dropped = [
        hold
        for hold in holds
        if hold.is_certain or (hold.kind and not is_stepped and (hold.kind == TIME or not is_grid))
    ]
    for number, rows, kind, _ in dropped:
        block, table = parts[number]
        kept[number][rows] = False
        account.leave_out(block.place, f"of {kind}", table.index[rows])
    if dropped and not any(rows.any() for rows in kept):
        raise NoTableError(
            f"{parts[dropped[0].part].block.place} is {dropped[0].kind}: its temperature and "
            "frequency stay the same from row to row. Give a temperature ramp or frequency sweeps. "
            "If they do change, check which columns were read with `polytorch read dma`. "
            f"To keep these rows, give {option('keep_sweeps', True)}."
        )
    return [Part(block, table[rows]) for (block, table), rows in zip(parts, kept, strict=True)]


def _holds(part: Part) -> Iterator[slice]:
    """The runs of rows under one title, at one frequency and one temperature."""
    table = part.table
    temperature = table["temperature_K"].fillna(0).to_numpy()
    frequency = np.log(table["frequency_Hz"].fillna(1).to_numpy())
    is_new = (np.abs(np.diff(frequency)) > _SAME_FREQUENCY) | (
        np.diff(part.block.titles_of(table.index)) != 0
    )
    edges = np.flatnonzero(np.r_[True, is_new, True])
    is_long = np.diff(edges) >= _FEWEST_ROWS
    for start, end in zip(edges[:-1][is_long], edges[1:][is_long], strict=True):
        for first, last in _isothermal(temperature[start:end]):
            yield slice(start + first, start + last)


def _isothermal(temperature: NDArray[np.float64]) -> list[tuple[int, int]]:
    """Where the temperature stands still. A slow ramp passes each degree in equally many rows."""
    if np.ptp(temperature) <= _HOLD_K or (
        np.ptp(temperature) <= _DRIFT_K and abs(_trend(temperature)) < _TREND
    ):
        return [(0, len(temperature))]
    values, starts = temperature.tolist(), [0]
    for row, value in enumerate(values):
        if abs(value - values[starts[-1]]) > _HOLD_K:
            starts.append(row)
    runs = list(pairwise([*starts, len(values)]))
    on_ramp = set()
    for one, other in pairwise(runs):
        if abs(values[other[0]] - values[other[0] - 1]) <= _HOLD_K:
            sizes = one[1] - one[0], other[1] - other[0]
            on_ramp |= {run for run in (one, other) if run[1] - run[0] <= 3 * min(sizes)}
    return [run for run in runs if run[1] - run[0] >= _FEWEST_ROWS and run not in on_ramp]


def _judged(number: int, part: Part, rows: slice, is_alone: bool) -> _Hold:
    block, table = part.block, part.table.iloc[rows]
    moduli = np.log(table[["storage_Pa", "loss_Pa"]].to_numpy().T)
    numbers = table.iloc[:, 5:].select_dtypes("number")
    for name in filter(_is_amplitude, numbers.columns):
        amplitude = numbers[name].abs().to_numpy(float)
        if amplitude.min() > 0 and abs(_trend(amplitude)) > _TREND:
            swept = np.ptp(np.log(amplitude)) - np.ptp(np.logaddexp(*moduli))
            if swept > _SWEPT or (swept > -_SWEPT and _is_set(amplitude)):
                return _Hold(number, rows, AMPLITUDE, True)
    title = block.titles[block.titles_of(table.index[:1])[0]]
    is_whole = np.sum(block.titles_of(part.table.index) == block.titles.index(title)) == len(table)
    for kind, pattern in _TITLES.items():
        if is_whole and pattern.search(" ".join([*title.nearest, block.sheet.name, block.file])):
            return _Hold(number, rows, kind, True)
    drifts = any(np.ptp(y) > _DRIFT and abs(_trend(y)) > _TREND for y in moduli)
    drifts = drifts or np.ptp(moduli[0]) > 10 * _DRIFT
    if any(
        _trend(numbers[name].to_numpy(float)) > _TREND for name in filter(_is_time, numbers.columns)
    ):
        is_everything = is_alone and len(table) == len(part.table)
        return _Hold(number, rows, TIME if drifts or is_everything else "")
    return _Hold(number, rows, EITHER if drifts and len(table) >= _FEWEST_UNEXPLAINED_ROWS else "")


def _is_set(amplitude: NDArray[np.float64]) -> bool:
    """Whether the amplitudes are set points, which lie evenly on a logarithmic scale."""
    steps = np.diff(np.log(amplitude))
    return bool(abs(steps.sum()) > _SWEPT and np.ptp(steps) < 0.2 * abs(steps.mean()))


def _trend(values: NDArray[np.float64]) -> float:
    """Spearman's correlation of the values with their order: 1 if they only rise."""
    ranks = pd.Series(values).rank().to_numpy()
    return float(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) if np.ptp(ranks) > 0 else 0.0
