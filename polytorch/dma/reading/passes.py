"""Heating and cooling passes, which often differ by thermal lag or by what the heat has done."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from polytorch.dma.set_points import frequency_levels, temperature_levels
from polytorch.errors import InputError
from polytorch.io.arrays import numbers

CHOICES = ("heating", "cooling", "both")
TURN_K = 3.0  # a smaller change is drift, not a step of a pass
MIN_LEVELS = 3  # in the pass that the other is compared with
MIN_ORDERED = 0.8  # of the steps must lie in passes; otherwise the table is not in time order
AGREEMENT = 0.05  # in log modulus, beyond the noise
BANDS = 10


def chosen_rows(
    table: pd.DataFrame, choice: str | None, inputs: Sequence[str] = (), flag: str = "data.passes="
) -> NDArray[np.bool_]:
    """The rows to fit. Without a `choice` that is all, unless heating and cooling disagree."""
    values = numbers(table, ["temperature_K", "frequency_Hz", "storage_Pa", "loss_Pa"])
    direction = directions(table)
    if choice in ("heating", "cooling"):
        rows = direction == (1 if choice == "heating" else -1)
        if not rows.any():
            raise InputError(
                f"The table has no {choice} pass. Passes are told by the order of the rows, or by "
                "a column that says heating or cooling."
            )
        return rows
    if choice is None and {1, -1} <= set(direction):
        series = np.column_stack([frequency_levels(values[:, 1]), numbers(table, inputs)])
        series = np.unique(series, axis=0, return_inverse=True)[1]
        if worst := _disagreement(values[:, 0], np.log(values[:, 2:]), direction, series):
            raise InputError(
                f"Heating and cooling disagree by {np.expm1(worst[0]):.0%} near {worst[1]:.0f} K, "
                f"so one fit would describe neither. Fit one pass with {flag}heating or "
                f"{flag}cooling, or their mean with {flag}both."
            )
    return np.ones(len(table), bool)


def has_both(table: pd.DataFrame) -> bool:
    """Whether some temperatures were passed through both on heating and on cooling."""
    ranges = table["temperature_K"].groupby(directions(table)).agg(["min", "max"])
    ranges = ranges.reindex([1, -1])
    return bool(ranges["max"].min(skipna=False) - ranges["min"].max() > TURN_K)


def directions(table: pd.DataFrame) -> NDArray[np.int64]:
    """1 for each row of a heating pass, -1 for cooling, and 0 where that cannot be told."""
    for _, column in table.select_dtypes(exclude="number").items():
        words = column.astype(str).str.lower().str.extract("(heat|cool)", expand=False)
        if words.notna().all() and words.nunique() == 2:
            return np.where(words == "heat", 1, -1)

    temperature, frequency = numbers(table, ["temperature_K", "frequency_Hz"]).T
    span = np.ptp(temperature)
    turn = max(min(TURN_K, span / 6), span / 50, 1)
    steps = [0]  # the rows at which the temperature has moved on
    for row, value in enumerate(temperature):
        if abs(value - temperature[steps[-1]]) > turn:
            steps.append(row)
    # A step belongs to a pass if it is one of several the same way. A return to the start is not.
    signs = np.sign(np.diff(temperature[steps])).astype(np.int64)
    run = np.diff(signs, prepend=0).astype(bool).cumsum()
    signs *= np.bincount(run)[run] >= 2
    if not signs.any() or signs.astype(bool).mean() < MIN_ORDERED:
        return np.zeros(len(table), np.int64)

    direction = np.full(len(table), signs[-1])
    for i, sign in enumerate(signs):
        direction[steps[i] : steps[i + 1]] = sign or signs[i - 1]
        if i and sign == -signs[i - 1] != 0:  # the turn is at the extreme, or halfway along a hold
            start = steps[i - 1]
            height = -sign * temperature[start : steps[i + 1]]
            top = np.flatnonzero(height >= height.max() - turn / 10)
            sweep = frequency_levels(frequency[start + top]).max()  # which is never split
            middle = start + top[max((len(top) - 1) // 2, sweep)] + 1
            direction[start:middle], direction[middle : steps[i + 1]] = -sign, sign
    return direction


def _disagreement(
    temperature: NDArray, logs: NDArray, direction: NDArray, series: NDArray
) -> tuple[float, float] | None:
    """The largest difference over a stretch of temperatures, and where, if it is beyond noise."""
    compared = []
    for rows in pd.Series(series).groupby(series).indices.values():
        rows = np.asarray(rows)
        up, down = (rows[direction[rows] == sign] for sign in (1, -1))
        sparse, dense = sorted((up, down), key=len)
        known = pd.DataFrame(np.column_stack([temperature[dense], logs[dense]]))
        if len(dense):
            known = known.groupby(temperature_levels(temperature[dense])).mean()
        if len(known) < MIN_LEVELS:
            continue
        at, *moduli = known.to_numpy().T
        sparse = sparse[(temperature[sparse] >= at[0] - 1) & (temperature[sparse] <= at[-1] + 1)]
        for modulus, y in enumerate(moduli):
            curved = PchipInterpolator(at, y)(kelvin := temperature[sparse])
            slack = np.abs(curved - np.interp(kelvin, at, y))  # the interpolation's own doubt
            difference = (logs[sparse, modulus] - curved) * direction[sparse]
            columns = {"T": kelvin, "difference": difference, "slack": slack, "modulus": modulus}
            compared.append(pd.DataFrame(columns))
    if not compared or (pairs := pd.concat(compared)).empty:
        return None
    bands = pairs.groupby([pairs["modulus"], pd.cut(pairs["T"], BANDS)], observed=True)
    mean = bands[["T", "difference", "slack"]].median()
    noise = bands["difference"].sem().groupby("modulus").transform("median").fillna(0)
    # A band may be noisier than the rest. Its successive differences show that, free of any trend.
    own = bands["difference"].agg(lambda values: values.diff().abs().median() / len(values) ** 0.5)
    noise = noise.clip(lower=1.3 * own.fillna(0))
    excess = mean["difference"].abs() - mean["slack"] - 4 * noise
    worst = mean.iloc[int(excess.argmax())]
    return (abs(worst["difference"]), worst["T"]) if excess.max() > AGREEMENT else None
