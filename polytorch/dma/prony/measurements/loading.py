"""The part of a relaxation or creep test that shows the material, and the parts that do not.

A test is meant to be a step of strain or stress at time zero. A real one ramps up to its load, may
take it off again, and may fall below what the instrument can resolve.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polytorch.dma.prony.measurements.observations import Floats, Quantity
from polytorch.dma.prony.measurements.signals import NOISE_ROWS, noise_of, smoothed
from polytorch.dma.prony.measurements.start import (
    baseline_rows,
    end_of_acceleration,
    require_time_since_load,
)
from polytorch.dma.prony.measurements.steps import HELD, Step

RAMP, UNLOADED, NOISE = "of the loading ramp", "after the unloading", "in the noise floor"
FURTHER = "after a further step of the load"

# With time counted from the middle of a ramp, the error is under 0.5% after this many ramp times.
SETTLING_RAMPS = 5
FLOOR_STEPS = 8  # the noise floor in typical steps of the noise, which are about one deviation
STEEP, FLAT = 0.8, 0.5  # slopes of log compliance over log time, before and after a ramp's end
NEW_TEST_K = 2.0  # a larger jump from one row to the next starts another test
SHORTEST_TEST = 4  # rows


class Screened(NamedTuple):
    time_s: Floats  # since the middle of the loading ramp
    values: Floats  # less the baseline
    reasons: NDArray[np.object_]  # why a row is left out; empty for the others


def separate_tests(time_s: Floats, temperature_K: Floats) -> Iterator[NDArray[np.int64]]:
    """The positions of each test's rows, earliest first."""
    steps = np.sign(np.diff(time_s))
    jumps = np.abs(np.diff(temperature_K)) > NEW_TEST_K
    test = np.append(0, jumps | (steps == (1 if steps.sum() < 0 else -1))).cumsum()
    if np.median(np.bincount(test)) < SHORTEST_TEST:  # the rows are not in the order of measurement
        distinct, position = np.unique(np.nan_to_num(temperature_K), return_inverse=True)
        test = np.append(0, np.diff(distinct) > NEW_TEST_K / 2).cumsum()[position]
    for rows in pd.Series(test).groupby(test).indices.values():
        yield np.asarray(rows)[time_s[rows].argsort(kind="stable")]


def screen(
    time_s: Floats, values: Floats, quantity: Quantity, step: Step | None = None
) -> Screened:
    """Sort out the rows of one test, earliest first.

    `step` is that of the strain in relaxation, or of the stress in creep. Without it, the start,
    the ramp and the recovery are told from the shape of the curve.
    """
    reasons = np.full(len(time_s), "", dtype=object)
    if step is None:
        start = end = 0.0
        if waiting := baseline_rows(time_s, values):
            start, end = time_s[waiting - 1 : waiting + 1]
            values = values - np.median(values[:waiting])
        loaded = _rows_under_load(values) if quantity is Quantity.CREEP else len(values)
        end = max(end, start + _end_of_ramp(time_s[:loaded] - start, values[:loaded], quantity))
        reasons[loaded:] = UNLOADED
    else:
        held, size = np.flatnonzero(step.held), np.abs(step.load)
        start, end = _ramp(time_s[: held[0] + 1], size[: held[0] + 1])
        loaded = held[-1] + 1
        is_raised = np.median(size[loaded - 1 :]) > size[loaded - 1]
        reasons[loaded:] = FURTHER if is_raised else UNLOADED
    if start == 0:
        require_time_since_load(time_s[:loaded], values[:loaded], quantity)
    reasons[(time_s <= start) | (time_s < start + SETTLING_RAMPS * (end - start))] = RAMP
    # The signal is weakest at the end of a relaxation, and at the start of creep.
    fading = np.flatnonzero(reasons == "")[:: quantity.exponent]
    reasons[fading[_is_noise(values[fading])]] = NOISE
    return Screened(time_s - (start + end) / 2, values, reasons)


def _ramp(time_s: Floats, load: Floats) -> tuple[float, float]:
    """When a steady ramp would start and end, from the rows up to the first one at full load."""
    share = load / load[-1]
    rising = (share > 0.1) & (share < 1 - HELD)
    if rising.sum() > 1 and np.ptp(share[rising]) > 0.2:
        duration, start = np.polyfit(share[rising], time_s[rising], 1)
        return start, start + duration
    if len(time_s) == 1:
        return 0.0, 0.0
    return time_s[share <= 0.1].max(initial=min(time_s[0], 0)), time_s[-1]


def _rows_under_load(compliance: Floats) -> int:
    """How many rows precede the recovery. Under load, a compliance cannot fall."""
    smooth = smoothed(compliance, 5)
    top = int(smooth.argmax())
    noise = noise_of(compliance[: max(top, 3)])
    clear = max(HELD * smooth[top], FLOOR_STEPS * noise)
    if top < SHORTEST_TEST or min(smooth[top] - smooth[0], smooth[top] - smooth[-1]) <= clear:
        return len(compliance)
    return top + int(np.argmax(compliance[top:] < smooth[top] - max(clear / 4, 3 * noise)))


def _end_of_ramp(time_s: Floats, values: Floats, quantity: Quantity) -> float:
    """When the load was reached, by the curve alone; 0 if it shows no ramp.

    A modulus cannot rise with time. On a ramp it does, and a compliance rises as fast as time.
    """
    time_s, values = time_s[time_s > 0], values[time_s > 0]
    if len(values) < SHORTEST_TEST:
        return 0.0
    if quantity is Quantity.RELAXATION:
        end = _first_peak(values)
        return float(time_s[end]) if end else 0.0
    end = _first_peak(values / time_s**STEEP)
    # Creep can be as steep as a ramp, but then flattens slowly. A ramp ends in a kink.
    doubled = np.interp(2 * time_s[end], time_s, values)
    has_kink = end > 0 and 2 * time_s[end] < time_s[-1] and doubled < 2**FLAT * values[end]
    return float(time_s[end]) if has_kink else end_of_acceleration(time_s, values)


def _first_peak(values: Floats) -> int:
    """Where the values end a rise from the first one that is more than noise; 0 without one."""
    smooth = smoothed(values, 3)
    highest = np.maximum.accumulate(smooth)
    has_turned = (smooth < 0.8 * highest) & (highest > smooth.max() / 2)
    peak = highest[has_turned.argmax() if has_turned.any() else -1]
    # A tail that fades into the noise says nothing of how well the first rows are known.
    ends = values[:NOISE_ROWS], values[-NOISE_ROWS:]
    noise = min(noise_of(rows) / (np.abs(rows).max() or 1) for rows in ends)
    has_risen = smooth[0] < (1 - np.clip(3 * noise, HELD, 0.3)) * peak
    end = int(np.argmax(smooth >= (1 - min(noise, HELD)) * peak))
    return end if has_risen and end < len(values) - 1 else 0


def _is_noise(fading: Floats) -> NDArray[np.bool_]:
    """The values from the first one that is lost in the noise, of a signal that can only fall.

    Whatever rises, or is negative, among the last values is noise.
    """
    tail = fading[-int(np.clip(len(fading) // 4, 6, NOISE_ROWS)) :]
    steps = np.diff(tail)
    rises = steps[steps > 0] if np.any(steps < 0) else steps[:0]  # a steady rise is no noise
    noise = [np.median(sizes) for sizes in (rises, -tail[tail < 0]) if len(sizes) > 1]
    floor = FLOOR_STEPS * max(noise, default=0)
    return np.logical_or.accumulate(smoothed(fading, 5) <= floor) | (fading <= 0)
