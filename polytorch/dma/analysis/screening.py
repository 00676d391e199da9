"""Rows that do not describe the material: those of a broken specimen, and lone spikes."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from polytorch.dma.analysis.smoothing import Floats

Mask = NDArray[np.bool_]

MAD_FACTOR = 1.4826  # from a median absolute deviation to a standard deviation

BREAK_RATIO = 3.0  # a break loses at least this much stiffness at once,
BREAK_ABRUPTNESS = 6.0  # and this many times as fast as the rows before it did
TEAR_ABRUPTNESS = 3.0  # the same, if only noise follows
BREAK_STEP_K = 3.0  # in a longer step, a glass transition could do the same
ERRATIC = 0.15  # scatter in log modulus, as when nothing is left between the clamps

NEIGHBOURS, DEGREE = 6, 4  # of the polynomial that predicts a row from those around it
SPIKE_RATIO, SPIKE_SCORE = 1.2, 6.0  # a spike is off by this factor and this many deviations


def broken(temperature: Floats, log_storage: Floats) -> Mask:
    """The rows beyond a sudden loss of stiffness that never returns, in one pass at one frequency.

    A specimen may break on the way up or on the way down, so both ends are tried.
    """
    mask, order = np.zeros(len(temperature), bool), np.argsort(temperature, kind="stable")
    for rows in (order, order[::-1]):
        mask[rows[_first_broken(temperature[rows], log_storage[rows]) :]] = True
    return mask


def _first_broken(temperature: Floats, y: Floats) -> int:
    falls, steps = -np.diff(y), np.abs(np.diff(temperature))
    for last in np.flatnonzero(falls > math.log(BREAK_RATIO)):
        before, after = y[max(last - 5, 0) : last + 1], y[last + 1 :]
        if len(before) < 4 or np.quantile(after, 0.8) > before.min() - math.log(BREAK_RATIO) / 2:
            continue
        # The median lets a break take two rows. Even a sharp transition takes three.
        is_abrupt = falls[last] > BREAK_ABRUPTNESS * np.median(np.abs(np.diff(before[-4:])))
        is_abrupt &= falls[last - 1 : last + 2].min() < falls[last] / 20 or len(after) < 2
        is_erratic = len(after) > 4 and scatter(after) > max(ERRATIC, 4 * scatter(before))
        # A long step could hide a glass transition, unless it starts from a level rubbery plateau.
        is_level = falls[last] > 30 * np.abs(np.diff(before)).max()
        is_from_rubber = before[-1] < y[: last + 1].max() - math.log(10)
        is_sudden = steps[last] <= BREAK_STEP_K or (is_level and is_from_rubber)
        # A tear takes several rows. It follows a fall, in which a transition no longer speeds up.
        is_torn = steps[last] <= BREAK_STEP_K and before[-1] < y[0] - math.log(BREAK_RATIO)
        is_torn &= falls[last - 1] < 1.5 * abs(falls[last - 2]) + 0.05
        is_torn &= falls[last] > TEAR_ABRUPTNESS * np.abs(np.diff(before)).max()
        if (is_abrupt and (is_sudden or is_erratic)) or (is_torn and is_erratic):
            return int(last) + 1
    return len(y)


def scatter(y: Floats) -> float:
    """The standard deviation of values about a smooth trend, from their second differences."""
    return (
        MAD_FACTOR * float(np.median(np.abs(np.diff(y, n=2)))) / math.sqrt(6) if y[2:].size else 0
    )


def spikes(temperature: Floats, logs: Floats) -> Mask:
    """The rows whose storage or loss stands alone, far off the curve through their neighbours.

    `logs` is [rows, (storage, loss)], of one pass at one frequency.
    """
    mask, order = np.zeros(len(temperature), bool), np.argsort(temperature, kind="stable")
    if len(np.unique(temperature)) <= NEIGHBOURS:
        return mask
    x, logs = temperature[order], logs[order]
    rows = np.arange(1, len(x) - 1)  # nothing tells a bad end from the start of a transition
    near = (rows - NEIGHBOURS // 2).clip(0, len(x) - NEIGHBOURS - 1)[:, None] + np.arange(
        NEIGHBOURS
    )
    near += near >= rows[:, None]
    offsets = x[near] - x[rows, None]
    offsets /= np.abs(offsets).max(axis=1, keepdims=True).clip(min=1e-9)
    powers = offsets[..., None] ** np.arange(DEGREE + 1)
    solver = np.linalg.pinv(powers, 1e-6)

    values = np.column_stack([logs, logs[:, 1] - logs[:, 0]])
    terms = solver @ values[near]
    misfit = np.square(values[near] - powers @ terms).sum(axis=1) / (NEIGHBOURS - DEGREE - 1)
    misfit = np.maximum(misfit, median_filter(misfit, size=(25, 1), mode="reflect"))
    expected = np.sqrt(misfit * (1 + np.square(solver[:, 0]).sum(axis=1))[:, None])
    errors = values[rows] - terms[:, 0]
    is_far = np.abs(errors) > np.maximum(math.log(SPIKE_RATIO), SPIKE_SCORE * expected)
    # The curve bends the other way on both sides of a spike, but not beside a sharp corner.
    slopes = np.diff(values, axis=0) / np.diff(x).clip(min=1e-3)[:, None]
    bends = np.pad(np.diff(slopes, axis=0), ((1, 1), (0, 0)))
    is_spike = (is_far & (bends[:-2] * errors >= 0) & (bends[2:] * errors >= 0)).any(axis=1)
    # Where most of the fall in storage lies between its two neighbours, a row may be the true peak.
    is_alone_in_transition = logs[:-2, 0] - logs[2:, 0] > 0.5 * np.ptp(logs[:, 0])
    mask[order[rows]] = is_spike & ~is_alone_in_transition
    return mask
