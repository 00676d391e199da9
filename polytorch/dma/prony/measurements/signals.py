"""The trend and the noise of a recorded signal."""

import numpy as np
from scipy.ndimage import median_filter

from polytorch.dma.prony.measurements.observations import Floats

NOISE_ROWS = 40  # at one end of a test, from which its noise is estimated


def smoothed(values: Floats, window: int) -> Floats:
    """A running median, which leaves a monotonic curve as it is."""
    return median_filter(values, window, mode="nearest")


def noise_of(values: Floats) -> float:
    """The typical second difference, which is about 1.65 standard deviations of the noise."""
    return float(np.median(np.abs(np.diff(values, 2)))) if len(values) > 2 else 0.0
