"""The relaxations in one frequency's curves: peaks of tan δ that rows and storage bear out."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks, peak_widths

from polytorch.dma.analysis.curves import Curves, Value, summarised, with_draws
from polytorch.dma.analysis.onsets import Onset, find_onset
from polytorch.dma.analysis.smoothing import Curve, Floats

MIN_PROMINENCE, MIN_DIP = 0.05, 0.25  # in log tan δ: of a peak, and from the higher of two
SIGNIFICANCE = 2.0  # standard deviations, at the peak and again at its foot
MIN_WIDTH_K = 4.0  # no relaxation is narrower
# A temperature is resolved if its error is within this share of the peak's width, or this many K.
MAX_ERROR, MAX_ERROR_K = 0.2, 3.0
# Errors that the posterior does not show, tuned on simulated peaks of four shapes: for the gap
# between rows, and for the pull of smoothing towards the side to which a peak leans.
COARSENESS, LEAN = 0.25, 0.8

# Steepness is -d ln(storage) / d ln T. By the Kramers-Kronig relations it is about
# (2/π) · tan δ · Ea/RT, and Ea/RT is 25 or more for any relaxation at the frequencies of a DMA.
MIN_STEEPNESS_PER_TAN_DELTA = 3.0
# The steepest flat tangent that counts as a plateau, as a share of the steep one. Secondary
# relaxations overlap, so they seldom have a level one.
PLATEAU, LINEAR_PLATEAU, SECONDARY_PLATEAU = 0.3, 0.6, 0.8
MIN_GLASS_STEEPNESS = 4.0  # secondary relaxations have 1 to 2.5, and a glass transition 6 to 200
MIN_GLASS_FALL, LONE_ROW_FALL = 1.3, 10.0
GLASSY_PA = 4e8  # a modulus below this is no glass
# Ea/RT is 30 to 45 where side groups or a few bonds move, and 70 or more at a glass transition.
LOCAL_ENERGY, GLASS_ENERGY, MAX_LOCAL_TAN_DELTA = 55.0, 80.0, 0.25
FIBRES_PA, MIN_FIBRES_FALL = 1e10, 1.1  # fibres carry such a modulus, and the resin a small part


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
    chance_K: float  # the part of the tan δ peak's error that other frequencies do not share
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
    def reduced_energy(self) -> float:
        """Ea/RT, as the Kramers-Kronig relations give it from the steepness and tan δ."""
        return math.pi / 2 * self.steepness / math.atan(self.tan_delta_height.value)

    @property
    def is_strong(self) -> bool:
        """Whether the modulus falls as at a glass transition or a melt."""
        stays_glassy = self.after_Pa >= GLASSY_PA
        is_low = self.tan_delta_height.value < MAX_LOCAL_TAN_DELTA
        if stays_glassy and is_low and self.reduced_energy < LOCAL_ENERGY:
            return False
        if self.before_Pa >= FIBRES_PA and self.reduced_energy >= GLASS_ENERGY:
            return self.fall >= MIN_FIBRES_FALL
        return self.steepness >= MIN_GLASS_STEEPNESS and self.fall >= MIN_GLASS_FALL


class Extent(NamedTuple):
    """A peak of tan δ, as places on the grid from cold to hot."""

    previous: int  # the peak before it
    start: int  # the valley between the two
    left: int  # where it reaches half its prominence
    top: int
    right: int
    end: int  # the next valley


def read_peaks(curves: Curves) -> list[Peak]:
    """The resolved relaxations, coldest first."""
    extents = _extents(curves, _clear_peaks(curves.tan_delta))
    # A bump that is no relaxation must not cut short the peak beside it.
    extents = _extents(curves, [at.top for at in extents if _is_borne_out(curves, at)])
    peaks = (_read(curves, at) for at in extents)
    return [peak for peak in peaks if not math.isnan(peak.tan_delta_peak_K.value)]


def _clear_peaks(curve: Curve) -> list[int]:
    """The maxima that stand clear of the uncertainty on both sides, unlike noise or an edge."""
    places, found = find_peaks(curve.mean, prominence=MIN_PROMINENCE)
    low, high = (curve.mean + sign * SIGNIFICANCE * curve.deviation for sign in (-1, 1))
    bases = zip(places, found["left_bases"], found["right_bases"], strict=True)
    clear = [
        int(place)
        for place, left, right in bases
        if low[place] > max(high[left:place].min(), high[place : right + 1].min())
    ]
    ripples = set()  # the lower of two maxima on the top of one peak
    for pair in pairwise(clear):
        lower, higher = sorted(pair, key=lambda place: curve.mean[place])
        if curve.mean[higher] - curve.mean[slice(*pair)].min() < MIN_DIP:
            ripples.add(lower)
    return [place for place in clear if place not in ripples]


def _extents(curves: Curves, tops: list[int]) -> list[Extent]:
    tan_delta, edges = np.exp(curves.tan_delta.mean), [0, *tops, len(curves.temperature) - 1]
    valleys = [a + int(tan_delta[a : b + 1].argmin()) for a, b in pairwise(edges)]
    extents = []
    for previous, top, (start, end) in zip(edges, tops, pairwise(valleys), strict=False):
        left, right = start + np.ravel(peak_widths(tan_delta[start : end + 1], [top - start])[2:])
        extents.append(Extent(previous, start, math.floor(left), top, math.ceil(right), end))
    return extents


def _is_borne_out(curves: Curves, at: Extent) -> bool:
    """Whether the peak spans measured temperatures, and the storage modulus falls there.

    One temperature is enough only where the modulus falls further than a faulty reading could.
    """
    cold, hot = curves.temperature[[at.left, at.right]]
    inside = curves.measured[(curves.measured > cold) & (curves.measured < hot)]
    if hot - cold < MIN_WIDTH_K or not inside.size:
        return False
    storage, tan_delta = with_draws(curves.storage), np.exp(curves.tan_delta.mean)
    fall = summarised(storage[:, at.left] - storage[:, at.right])
    if np.ptp(inside) < (hot - cold) / 5 and fall.value < math.log(LONE_ROW_FALL):
        return False
    excess = math.atan(tan_delta[at.top] - tan_delta[at.left])
    expected = MIN_STEEPNESS_PER_TAN_DELTA * excess * math.log(hot / cold)
    return fall.value >= max(expected, SIGNIFICANCE * fall.error)


def _read(curves: Curves, at: Extent) -> Peak:
    reach, logs = at.right - at.left, curves.tan_delta.mean
    breadth = reach * curves.step
    # Rows that are far apart leave the shape between them more open than a smooth curve admits.
    gap = np.diff(curves.measured)[np.searchsorted(curves.measured, curves.kelvin(at.top)) - 1]
    coarseness = COARSENESS * gap**2 / breadth

    def resolved(temperature: Value, doubt: float = 0) -> Value:
        error = math.hypot(temperature.error, coarseness, doubt)
        is_resolved = error <= max(MAX_ERROR * breadth, MAX_ERROR_K)
        return Value(temperature.value, error) if is_resolved else Value()

    # The storage modulus falls before tan δ peaks, and on a linear scale long before.
    before, after = max(at.left - reach, at.start), min(at.right + reach // 2, at.end)
    falling = slice(before, at.right + 1)
    onset, linear = (find_onset(curves, at.previous, falling, scale) for scale in (False, True))
    steepness = -onset.steep.slope * onset.steep.temperature_K
    limit = PLATEAU if steepness >= MIN_GLASS_STEEPNESS else SECONDARY_PLATEAU

    def on_plateau(found: Onset, share: float) -> Onset | None:
        found = found._replace(temperature_K=resolved(found.temperature_K))
        is_level = onset.flat.slope >= limit * onset.steep.slope
        is_level &= found.flat.slope >= share * found.steep.slope
        return found if is_level and found.temperature_K.value > 0 else None

    # The loss peaks where the modulus falls, so a bump on the glassy plateau is not its peak.
    linear_onset = on_plateau(linear, max(limit, LINEAR_PLATEAU))
    fallen = curves.place(linear_onset.temperature_K.value) if linear_onset else 0
    loss = _loss_peak(curves, max((at.previous + at.start) // 2, fallen), at.top + reach // 8)
    if log_onset := on_plateau(onset, limit):  # a tall peak is narrower than the fall under it
        before = min(before, max(curves.place(log_onset.temperature_K.value), at.previous))
    top, height = _summit(curves, curves.tan_delta, at.left, at.right)
    lean = _lean(curves, curves.tan_delta, top)
    return Peak(
        tan_delta_peak_K=resolved(top, lean),
        tan_delta_height=height,
        tan_delta_width_K=_width(curves, at),
        loss_peak_K=resolved(loss, _lean(curves, curves.loss, loss)),
        onset=log_onset,
        linear_onset=linear_onset,
        storage_inflection_K=resolved(onset.inflection_K, lean),  # the slope leans as tan δ does
        chance_K=math.hypot(top.error, coarseness),
        breadth_K=breadth,
        before_Pa=math.exp(curves.storage.mean[before]),
        after_Pa=math.exp(curves.storage.mean[after]),
        steepness=steepness,
        prominence=math.exp(logs[at.top] - max(logs[at.start], logs[at.end])),
    )


def _summit(curves: Curves, curve: Curve, left: int, right: int) -> tuple[Value, Value]:
    """The temperature and height of the top of the parabola through the highest three points."""
    logs = with_draws(curve)
    at = (left + logs[:, left : right + 1].argmax(axis=1)).clip(1, logs.shape[1] - 2)
    before, top, after = (logs[np.arange(len(logs)), at + k] for k in (-1, 0, 1))
    offset = ((after - before) / (2 * (2 * top - before - after)).clip(min=1e-12)).clip(-1, 1)
    return summarised(curves.kelvin(at + offset)), summarised(np.exp(top))


def _lean(curves: Curves, curve: Curve, top: Value) -> float:
    """How far smoothing may have pulled a peak towards the middle of its highest tenth, in K."""
    if math.isnan(top.value):
        return 0
    place = curves.place(top.value)
    below = np.flatnonzero(curve.mean < curve.mean[place] + math.log(0.9))
    left, right = below[below < place], below[below > place]
    if not (left.size and right.size):
        return 0
    return LEAN * float(curves.kelvin((left[-1] + right[0]) / 2) - top.value)


def _loss_peak(curves: Curves, start: int, end: int) -> Value:
    """The last maximum before the tan δ peak, as storage falls with temperature."""
    places = [place for place in _clear_peaks(curves.loss) if start < place <= end]
    if not places:
        return Value()
    previous = places[-2] if len(places) > 1 else start
    valley = previous + int(curves.loss.mean[previous : places[-1]].argmin())
    return _summit(curves, curves.loss, valley, end + 1)[0]


def _width(curves: Curves, at: Extent) -> Value:
    """Of tan δ at half its height above zero, if it comes down that far on both sides."""
    logs = with_draws(curves.tan_delta)
    above = logs - logs[:, at.top, None] + math.log(2)
    sides = above[:, at.start : at.top + 1][:, ::-1], above[:, at.top : at.end + 1]
    return summarised(curves.step * (_first_zero(sides[0]) + _first_zero(sides[1])))


def _first_zero(values: Floats) -> Floats:
    """Where each row, which starts positive, first crosses zero; NaN if it never does."""
    at, each = (values < 0).argmax(axis=1), np.arange(len(values))
    before, after = values[each, at - 1], values[each, at]
    return np.where(at > 0, at - after / np.minimum(after - before, -1e-12), np.nan)
