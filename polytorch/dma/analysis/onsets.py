"""The tangents to a fall in the storage modulus, and the onset at which they meet."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polytorch.dma.analysis.curves import Curves, Value, summarised, with_draws
from polytorch.dma.analysis.smoothing import Floats

# Any smoothing rounds a steep fall, which moves the onset by about this share of its distance from
# the inflection. Tuned as the constants of smoothing.py were.
ROUNDING = 0.015
CAUTION = 2.0  # a slope counts as this many standard deviations steeper than it looks


class Tangent(NamedTuple):
    """A straight line along the storage modulus or its logarithm, by one point and its slope."""

    temperature_K: float
    height: float
    slope: float  # for each kelvin

    def __call__(self, temperature_K: Floats) -> Floats:
        return self.height + self.slope * (temperature_K - self.temperature_K)


class Onset(NamedTuple):
    temperature_K: Value
    inflection_K: Value
    flat: Tangent
    steep: Tangent
    plateau_K: float  # the middle of the stretch that gave the flat tangent


def find_onset(curves: Curves, cold: int, falling: slice, linear: bool = False) -> Onset:
    """Where the steepest tangent meets the flattest one on its cold side.

    Args:
        curves: Of one pass at one frequency.
        cold: The place on the grid before which no tangent is taken.
        falling: The places among which the steepest one is sought.
        linear: Take tangents to the modulus itself, not to its logarithm.
    """
    heights = with_draws(curves.storage)
    heights = np.exp(heights) if linear else heights
    slopes = np.gradient(heights, curves.step, axis=1)
    # The steepest of many noisy slopes is too steep, so the place is chosen from smoothed ones.
    width, each = (falling.stop - falling.start) / 30, np.arange(len(heights))
    at = falling.start + gaussian_filter1d(slopes, width, mode="nearest")[:, falling].argmin(axis=1)
    kelvin, height, slope = curves.temperature[at], heights[each, at], slopes[each, at]

    # The flat tangent is the mean of all that could be the flattest, carried to the steep place.
    plateau = cold + plateau_places(slopes[:, cold : at[0] + 1])
    lever = kelvin[:, None] - curves.temperature[plateau]
    gaps = heights[:, plateau] + slopes[:, plateau] * lever - height[:, None]
    gap, flat_slope = gaps.mean(axis=1), slopes[:, plateau].mean(axis=1)
    closing = np.where(flat_slope > slope, flat_slope - slope, np.nan)
    onset, inflection = summarised(kelvin - gap / closing), summarised(kelvin)
    doubt = math.hypot(ROUNDING * gap[0], gaps[0].std()) / closing[0]
    is_inside = falling.start < at[0] < falling.stop - 1
    return Onset(
        Value(onset.value, math.hypot(onset.error, doubt)),
        inflection._replace(error=math.hypot(inflection.error, curves.step / 2))
        if is_inside
        else Value(),
        Tangent(kelvin[0], height[0] + gap[0], flat_slope[0]),
        Tangent(kelvin[0], height[0], slope[0]),
        float(curves.temperature[plateau].mean()),
    )


def plateau_places(slopes: Floats) -> np.ndarray:
    """The places that are as flat as any, within the noise, on the last plateau of these curves.

    `slopes` is of a curve and its draws, and ends at a transition. Going back from there, the
    plateau ends where the curve clearly steepens into another fall.
    """
    steepness, deviation = np.abs(slopes[0]), slopes[1:].std(axis=0)
    flattest_yet = np.minimum.accumulate((steepness + CAUTION * deviation)[::-1])[::-1]
    is_earlier_fall = -slopes[0] - CAUTION * deviation > 1.5 * flattest_yet
    start = int(np.flatnonzero(is_earlier_fall).max(initial=0))
    # An uncertain slope would tilt a long tangent, so it is taken as steeper than it looks.
    cautious = (steepness + CAUTION * deviation)[start:]
    best = start + int(cautious.argmin())
    return start + np.flatnonzero(cautious <= cautious.min() + CAUTION * deviation[best])
