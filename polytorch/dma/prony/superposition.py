"""Whether the shifted isotherms lie on one curve, and at which temperatures."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from polytorch.dma.prony.refine import reduced, residuals
from polytorch.dma.prony.rows import Floats, Rows
from polytorch.dma.prony.shifts import ShiftCurve
from polytorch.dma.prony.spectrum import Spectrum
from polytorch.dma.set_points import SAME_FREQUENCY

THRESHOLD_PERCENT = 3.0
MOST_NOISE = 0.1  # noise beyond this is no excuse: such data show no superposition
WILD_RATIO, WILD_SCORE = 1.5, 6.0  # a wild row's error, and how many times its isotherm's next

Range = tuple[float, float]


@dataclass(frozen=True)
class Verdict:
    isotherms_K: Floats
    scatter_percent: Floats  # NaN where an isotherm overlaps no other
    gaps_K: list[Range]  # neighbours that do not overlap
    threshold_percent: float = THRESHOLD_PERCENT

    @property
    def holds(self) -> bool:
        """At every temperature."""
        return bool(np.all(self.scatter_percent <= self.threshold_percent)) and not self.gaps_K

    @property
    def holds_K(self) -> list[Range]:
        return self._ranges(self.scatter_percent <= self.threshold_percent)

    @property
    def fails_K(self) -> list[Range]:
        return self._ranges(self.scatter_percent > self.threshold_percent)

    def _ranges(self, chosen: np.ndarray) -> list[Range]:
        ranges: list[Range] = []
        temperatures = self.isotherms_K.tolist()
        for i in np.flatnonzero(chosen):
            step = temperatures[i - 1], temperatures[i]
            continues = i > 0 and chosen[i - 1] and step not in self.gaps_K
            ranges.append((ranges.pop()[0] if continues else step[1], step[1]))
        return ranges


def judge(rows: Rows, spectrum: Spectrum, shifts: ShiftCurve) -> Verdict:
    """Compare each isotherm with the others that reach the same reduced frequencies.

    What is compared are residuals from the series. It cancels in their differences, and only
    spares the interpolation between rows the curve's bends.
    """
    decades, left = reduced(rows, shifts), residuals(rows, spectrum, shifts)
    temperatures, order = shifts.isotherms_K, decades.argsort()
    decades, left = decades[order], left[order]
    isotherm = np.abs(rows.temperature_K[order, None] - temperatures).argmin(axis=1)
    members = [isotherm == i for i in range(len(temperatures))]
    for own in filter(np.any, members):
        left[own] = _tamed(left[own])

    curves = np.full((len(members), *left.shape), np.nan)  # each isotherm at every other's rows
    for curve, own in zip(curves, members, strict=True):
        for k in range(2 if own.any() else 0):
            curve[~own, k] = np.interp(decades[~own], decades[own], left[own, k], np.nan, np.nan)
    reaches = ~np.isnan(curves[..., 0])
    measured = np.log(rows.moduli_Pa[order])
    overall = _noise(left, members, order=1)

    scatter = np.full(len(members), np.nan)
    for i, own in enumerate(members):
        if (shared := own & reaches.any(axis=0)).any():
            apart = left[shared] - np.nanmedian(curves[:, shared], axis=0)
            # Noise often grows in the rubber. A misfit roughens the residuals alone, and a ramp the
            # measurements alone, so only what shows in both is noise.
            near = members[max(i - 1, 0) : i + 2]
            nearby = np.minimum(_noise(left, near, order=1), _noise(measured, near, order=4))
            noise = np.maximum(overall, nearby).clip(max=MOST_NOISE)
            scatter[i] = max(_beyond_noise(decades[shared], apart[:, k], noise[k]) for k in (0, 1))
    gaps = [
        (float(temperatures[i]), float(temperatures[j]))
        for i, j in pairwise(range(len(members)))
        if decades[isotherm <= i].min(initial=np.inf) > decades[isotherm >= j].max(initial=-np.inf)
    ]
    return Verdict(temperatures, 100 * scatter, gaps)


def _tamed(left: Floats) -> Floats:
    """An isotherm's residuals, with their median for a wild one that could rule a short overlap.

    It must stand alone, since a true misfit can be as large at the end of a sweep.
    """
    next_largest = np.sort(np.abs(left), axis=0)[-2:][0]
    limit = np.maximum(WILD_SCORE * next_largest, np.log(WILD_RATIO))
    return np.where(np.abs(left) > limit, np.median(left, axis=0), left)


def _noise(values: Floats, members: list[np.ndarray], order: int) -> Floats:
    """σ of storage and of loss, if Gaussian, from differences along some isotherms."""
    jumps = np.concatenate([np.diff(values[own], order, axis=0) for own in members])
    gain = math.sqrt(math.comb(2 * order, order))
    return 1.48 * np.median(np.abs(jumps), axis=0) / gain if len(jumps) else np.zeros(2)


def _beyond_noise(decades: Floats, apart: Floats, noise: float) -> float:
    """The size of a robust line through the differences, less what noise could give that line."""
    run, rise = (values[:, None] - values for values in (decades, apart))
    distinct = run > SAME_FREQUENCY
    slope = np.median(rise[distinct] / run[distinct]) if distinct.sum() > 1 else 0  # Theil-Sen
    line = slope * decades + np.median(apart - slope * decades)
    chance = 3 * noise * np.sqrt(2 / len(apart))  # three standard errors of a difference
    return float(np.sqrt(max(np.mean(line**2) - chance**2, 0)))
