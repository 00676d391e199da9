"""The relaxations in one frequency's curves: peaks of tan δ that rows and storage bear out."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.signal import find_peaks, peak_widths

from polytorch.dma.analysis.curves import Curves, Value, summarised, with_draws
from polytorch.dma.analysis.onsets import Onset, find_onset
from polytorch.dma.analysis.smoothing import Curve, Floats

MIN_PROMINENCE = 0.05  # in log tan δ
SIGNIFICANCE = 2.0  # standard deviations, at the peak and again at its foot
MIN_WIDTH_K = 4.0  # no relaxation is narrower
MAX_ERROR = 0.2  # of a temperature that counts as resolved, as a share of the peak's width

# Steepness is -d ln(storage) / d ln T. By the Kramers-Kronig relations it is about
# (2/π) · tan δ · Ea/RT, and Ea/RT is 25 or more for any relaxation at the frequencies of a DMA.
MIN_STEEPNESS_PER_TAN_DELTA = 3.0
# The steepest flat tangent that counts as a plateau, as a share of the steep one. Secondary
# relaxations overlap, so they seldom have a level one.
PLATEAU, SECONDARY_PLATEAU = 0.3, 0.8
MIN_GLASS_STEEPNESS = 4.0  # secondary relaxations have 1 to 2.5, and a glass transition 6 to 200
MIN_GLASS_FALL = 1.3


@dataclass(frozen=True)
class Peak:
    """One relaxation at one frequency."""

    tan_delta_peak_K: Value
    tan_delta_height: Value
    tan_delta_width_K: Value  # at half its height
    loss_peak_K: Value
    onset: Onset | None  # on a logarithmic scale
    linear_onset: Onset | None
    storage_inflection_K: Value
    breadth_K: float  # at half its prominence, which an overlapped peak has too
    before_Pa: float  # the storage modulus on its cold side,
    after_Pa: float  # and on its hot side
    steepness: float
    prominence: float  # its tan δ over that of the higher valley beside it

    @property
    def storage_onset_K(self) -> Value:
        return self.onset.temperature_K if self.onset else Value()

    @property
    def storage_onset_linear_K(self) -> Value:
        return self.linear_onset.temperature_K if self.linear_onset else Value()

    @property
    def fall(self) -> float:
        """The factor by which the storage modulus falls."""
        return self.before_Pa / self.after_Pa

    @property
    def is_strong(self) -> bool:
        """Whether the modulus falls as at a glass transition or a melt."""
        return self.steepness >= MIN_GLASS_STEEPNESS and self.fall >= MIN_GLASS_FALL


def read_peaks(curves: Curves) -> list[Peak]:
    """The resolved relaxations, coldest first."""
    places = _clear_peaks(curves.tan_delta)
    edges = [0, *places, len(curves.temperature) - 1]
    valleys = [a + int(curves.tan_delta.mean[a : b + 1].argmin()) for a, b in pairwise(edges)]
    found = (_read(curves, edges[i], valleys[i], at, valleys[i + 1]) for i, at in enumerate(places))
    return [peak for peak in found if peak]


def _clear_peaks(curve: Curve) -> list[int]:
    """The maxima that stand clear of the uncertainty on both sides, unlike noise or an edge."""
    places, found = find_peaks(curve.mean, prominence=MIN_PROMINENCE)
    low, high = (curve.mean + sign * SIGNIFICANCE * curve.deviation for sign in (-1, 1))
    return [
        int(place)
        for place, left, right in zip(
            places, found["left_bases"], found["right_bases"], strict=True
        )
        if low[place] > max(high[left:place].min(), high[place : right + 1].min())
    ]


def _read(curves: Curves, previous: int, start: int, place: int, end: int) -> Peak | None:
    """The peak at `place`, between the valleys `start` and `end`, unless it is no relaxation."""
    tan_delta, storage = np.exp(curves.tan_delta.mean), with_draws(curves.storage)
    _, level, left, right = (v[0] for v in peak_widths(tan_delta[start : end + 1], [place - start]))
    left, right = start + math.floor(left), start + math.ceil(right)
    cold, hot = curves.temperature[[left, right]]
    breadth, fall = hot - cold, summarised(storage[:, left] - storage[:, right])
    expected = (
        MIN_STEEPNESS_PER_TAN_DELTA * math.atan(tan_delta[place] - level) * math.log(hot / cold)
    )
    rows_inside = np.unique(curves.measured[(curves.measured > cold) & (curves.measured < hot)])
    if (
        breadth < MIN_WIDTH_K
        or np.ptp(rows_inside if rows_inside.size else [0]) < min(breadth / 5, 1.5)
        or fall.value < max(expected, SIGNIFICANCE * fall.error)
    ):
        return None

    def resolved(value: Value) -> Value:
        return value if value.error <= MAX_ERROR * max(breadth, 15) else Value()

    top, height = _summit(curves, curves.tan_delta, left, right)
    if math.isnan(resolved(top).value):
        return None
    # The storage modulus falls before tan δ peaks, and on a linear scale long before.
    reach = right - left
    before, after = max(left - reach, start), min(right + reach // 2, end)
    falling = slice(before, right + 1)
    onset, linear = (find_onset(curves, previous, falling, scale) for scale in (False, True))
    steepness = -onset.steep.slope * onset.steep.temperature_K
    limit = PLATEAU if steepness >= MIN_GLASS_STEEPNESS else SECONDARY_PLATEAU

    def on_plateau(found: Onset, share: float) -> Onset | None:
        is_level = onset.flat.slope >= limit * onset.steep.slope
        is_level &= found.flat.slope >= share * found.steep.slope
        return found if is_level and resolved(found.temperature_K).value > 0 else None

    # The loss peaks where the modulus falls, so a bump on the glassy plateau is not its peak.
    linear_onset = on_plateau(linear, max(limit, 0.6))
    fallen = curves.place(linear_onset.temperature_K.value) if linear_onset else 0
    loss_peak = _loss_peak(curves, max((previous + start) // 2, fallen), place + reach // 8)
    return Peak(
        top,
        height,
        _width(curves, start, place, end),
        resolved(loss_peak),
        on_plateau(onset, limit),
        linear_onset,
        resolved(onset.inflection_K),
        float(breadth),
        math.exp(storage[0, before]),
        math.exp(storage[0, after]),
        steepness,
        float(tan_delta[place] / max(tan_delta[start], tan_delta[end])),
    )


def _summit(curves: Curves, curve: Curve, left: int, right: int) -> tuple[Value, Value]:
    """The temperature and height of the top of the parabola through the highest three points."""
    logs = with_draws(curve)
    at = (left + logs[:, left : right + 1].argmax(axis=1)).clip(1, logs.shape[1] - 2)
    before, top, after = (logs[np.arange(len(logs)), at + k] for k in (-1, 0, 1))
    offset = ((after - before) / (2 * (2 * top - before - after)).clip(min=1e-12)).clip(-1, 1)
    return summarised(curves.kelvin(at + offset)), summarised(np.exp(top))


def _loss_peak(curves: Curves, start: int, end: int) -> Value:
    """The last maximum before the tan δ peak, as storage falls with temperature.

    Its error is taken over all that the loss does from `start` on, in case another bump is higher.
    """
    places = [place for place in _clear_peaks(curves.loss) if start < place <= end]
    if not places:
        return Value()
    previous = places[-2] if len(places) > 1 else start
    valley = previous + int(curves.loss.mean[previous : places[-1]].argmin())
    return _summit(curves, curves.loss, valley, end + 1)[0]


def _width(curves: Curves, start: int, place: int, end: int) -> Value:
    """Of tan δ at half its height above zero, if it comes down that far on both sides."""
    logs = with_draws(curves.tan_delta)
    above = logs - logs[:, place, None] + math.log(2)
    sides = above[:, start : place + 1][:, ::-1], above[:, place : end + 1]
    return summarised(curves.step * (_first_zero(sides[0]) + _first_zero(sides[1])))


def _first_zero(values: Floats) -> Floats:
    """Where each row, which starts positive, first crosses zero; NaN if it never does."""
    at, each = (values < 0).argmax(axis=1), np.arange(len(values))
    before, after = values[each, at - 1], values[each, at]
    return np.where(at > 0, at - after / np.minimum(after - before, -1e-12), np.nan)
