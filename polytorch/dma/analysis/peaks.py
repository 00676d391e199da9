"""The temperatures that people read off one frequency's curves."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, peak_widths

Curve = NDArray[np.float64]

MIN_PROMINENCE = 0.05  # in log tan δ
MIN_WIDTH_K = 5.0  # no relaxation is narrower; the highest peak may be, as in melting
SIGNIFICANCE = 2.5  # standard deviations, at the peak and again at its foot
PLATEAU = 0.8  # the glassy tangent is at most this steep, as a share of the steepest


class Peak(NamedTuple):
    tan_delta_peak_K: float
    loss_peak_K: float
    storage_onset_K: float
    tan_delta: float
    width_K: float  # at half its prominence


def read_peaks(temperature: Curve, logs: Curve, deviation: Curve) -> list[Peak]:
    """The relaxations along evenly spaced temperatures, coldest first.

    `logs` is [temperatures, (storage, loss, tan δ)], and `deviation` the uncertainty of the last.
    A peak must stand clear of that on both sides, so neither noise nor an edge makes one.
    """
    storage, loss, tan_delta = logs.T
    places, found = find_peaks(tan_delta, prominence=MIN_PROMINENCE)
    if not len(places):
        return []
    widths = peak_widths(tan_delta, places)[0]
    step, peaks = temperature[1] - temperature[0], []
    low, high = tan_delta - SIGNIFICANCE * deviation, tan_delta + SIGNIFICANCE * deviation
    clear = (step * widths >= MIN_WIDTH_K) | (tan_delta[places] == tan_delta[places].max())
    for i, (left, right) in enumerate(zip(found["left_bases"], found["right_bases"], strict=True)):
        surest = left + int(low[left : right + 1].argmax())
        sides = high[left : surest + 1].min(), high[surest : right + 1].min()
        clear[i] &= low[surest] > max(sides)
    places, widths = places[clear], widths[clear]

    for previous, place, width in zip([0, *places], places, widths, strict=False):
        start = previous + int(tan_delta[previous:place].argmin())
        positions = (
            _summit(tan_delta, place),
            _loss_peak(loss, (previous + start) // 2, place),
            _onset(storage, start, place, width),
        )
        kelvin = temperature[0] + step * np.array(positions)
        peaks.append(Peak._make([*kelvin, math.exp(tan_delta[place]), step * width]))
    return peaks


def _summit(curve: Curve, place: int) -> float:
    """The top of the parabola through a highest point and its neighbours."""
    before, top, after = curve[place - 1 : place + 2]
    return place + (after - before) / (2 * (2 * top - before - after) or 1)


def _loss_peak(loss: Curve, start: int, place: int) -> float:
    """Storage falls with temperature, so the loss peaks before tan δ does."""
    places = find_peaks(loss, prominence=MIN_PROMINENCE / 2)[0]
    places = places[(places > start) & (places <= place + 1)]
    return _summit(loss, places[loss[places].argmax()]) if len(places) else math.nan


def _onset(storage: Curve, start: int, place: int, width: float) -> float:
    """Where the steepest tangent meets the flattest one before it, if that is a plateau."""
    smooth = max(width / 20, 1)
    slope = gaussian_filter1d(np.gradient(storage), smooth, mode="nearest")
    steep = start + int(slope[start : place + int(width / 8) + 1].argmin())
    flat = start + int(slope[start : steep + 1].argmax())
    if slope[steep] >= 0 or slope[flat] < PLATEAU * slope[steep]:
        return math.nan
    gap = storage[flat] + slope[flat] * (steep - flat) - storage[steep]
    return steep - gap / (slope[flat] - slope[steep])
