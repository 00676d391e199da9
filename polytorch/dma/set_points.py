"""The set temperatures and frequencies behind an instrument's jittering readings."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SAME_FREQUENCY = 0.01  # decades: instruments miss their set points by this much
SAME_TEMPERATURE = 0.5  # K
MAX_DRIFT = 5.0  # K, during one isotherm
MIN_DECADES = 0.1  # a smaller spread is the jitter of one frequency
REACH_SHARE = 0.05  # of a measured span: how far beyond it values are still given
CHAIN = 8
MAX_BANDS = 40


def typical_gap(values: NDArray[np.float64]) -> float:
    """The step between set points: half of the span lies in gaps at least this wide.

    Weighing the gaps by their width ignores the many tiny ones that jitter makes.
    """
    gaps = np.sort(np.diff(np.sort(values), prepend=values.min()))
    return float(gaps[np.searchsorted(gaps.cumsum(), gaps.sum() / 2)])


def frequency_levels(frequency_Hz: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each row's set frequency, numbered from 0 upwards."""
    return _levels(np.log10(frequency_Hz), SAME_FREQUENCY)


def temperature_levels(temperature_K: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each row's isotherm, numbered from 0 upwards. On a ramp, each has one or a few rows."""
    return _levels(temperature_K, typical_gap(temperature_K) / 2)


def temperature_bands(temperature_K: NDArray[np.float64]) -> NDArray[np.int64]:
    """Each row's isotherm, or on a ramp its stretch of neighbouring temperatures."""
    levels = temperature_levels(temperature_K)
    return levels * min(levels.max() + 1, MAX_BANDS) // (levels.max() + 1)


def is_one_isotherm(temperature_K: NDArray[np.float64], frequency_Hz: NDArray[np.float64]) -> bool:
    """Whether the temperatures differ only by jitter, or by drift during one frequency sweep."""
    frequency = frequency_levels(frequency_Hz)
    repeats = pd.Series(temperature_K).groupby(frequency)
    jitter = (repeats.max() - repeats.min()).median()  # at one frequency
    return bool(jitter <= 2 * SAME_TEMPERATURE and np.ptp(temperature_K) <= MAX_DRIFT)


def _levels(values: NDArray[np.float64], jitter: float) -> NDArray[np.int64]:
    distinct, position = np.unique(values, return_inverse=True)
    starts = np.diff(distinct, prepend=-np.inf) > jitter
    # Values that vary continuously would chain into one level, so a long chain is cut in pieces.
    piece = (distinct - distinct[starts][starts.cumsum() - 1]) // (CHAIN * jitter or 1)
    return ((starts | (np.diff(piece, prepend=0) > 0)).cumsum() - 1).astype(np.int64)[position]
