"""When the load came, where a file has a modulus or a compliance but not the load itself."""

import numpy as np

from polytorch.dma.prony.measurements.observations import Floats, Quantity
from polytorch.dma.prony.measurements.signals import NOISE_ROWS, noise_of, smoothed
from polytorch.dma.prony.measurements.steps import HELD, SHORTEST_HOLD, SLIGHT
from polytorch.errors import InputError

# While the time grows by half, even a response to a ramp from time zero grows at most 2.25-fold.
LATER, JUMP = 1.5, 4.0
# Shares of the change over the first doubling of time, and shares of that time in which they come
# too abruptly. A decay that fast would have had to fall a hundredfold before the first row.
ABRUPT = ((0.5, 0.15), (0.25, 0.06))
FEWEST_ROWS = 10  # in that doubling, to tell


def baseline_rows(time_s: Floats, values: Floats) -> int:
    """How many rows are level and near zero before the curve takes off; 0 without a baseline."""
    smooth = smoothed(values, 3)
    so_far = np.maximum.accumulate(np.abs(smooth))
    ahead = np.interp(LATER * time_s, time_s, so_far)
    if not (early := np.flatnonzero((time_s > 0) & (JUMP * so_far < ahead))).size:
        return 0
    noise = noise_of(values[: early[-1] + 1])
    away = np.abs(smooth - np.median(values[:SHORTEST_HOLD]))
    tolerance = max(HELD * ahead[early[-1]], 3 * noise)
    last = int(np.argmax(away > tolerance)) - 1
    if last < SHORTEST_HOLD - 1:
        return 0
    # The rise began where its steps first became larger than those of noise or drift.
    rises = np.diff(away[: last + 1], prepend=np.inf)
    last = int(np.flatnonzero(rises <= max(noise / 2, 2 * tolerance / last))[-1])
    # Creep that is already under way rises ever more slowly, so it cannot take off like this.
    after = away[time_s <= 2 * time_s[last] - time_s[0]].max()
    return last + 1 if after > JUMP * away[: last + 1].max() else 0


def require_time_since_load(time_s: Floats, values: Floats, quantity: Quantity) -> None:
    """Refuse a curve that starts late, and then changes faster than one loaded at zero could."""
    first = time_s[0]
    window = time_s <= 2 * first
    if first <= 0 or np.unique(time_s[window]).size < FEWEST_ROWS:
        return
    # The first row is passed over, since it alone could be an outlier.
    time, smooth = time_s[window][1:], smoothed(values[window], 3)[1:]
    change = np.abs(smooth - smooth[0])
    noise = noise_of(values[window])
    if change.max() <= HELD * abs(smooth[0]):
        return
    is_abrupt = any(
        change[time - time[0] <= soon * np.ptp(time)].max() > max(share * change.max(), 3 * noise)
        for share, soon in ABRUPT
    )
    # Under a constant load, a compliance grows at most as time does, and on a ramp as its square.
    most = LATER * (time[-1] / time[0]) ** 2 * (abs(smooth[0]) + 3 * noise)
    if is_abrupt or (quantity is Quantity.CREEP and smooth[-1] > most):
        raise InputError(
            f"The times of a test begin at {first:.6g} s, but its curve then changes as fast as "
            "just after loading. They seem to be the instrument's clock. Subtract the time of "
            "loading, or name a column that counts from it with --column time=NAME."
        )


def end_of_acceleration(time_s: Floats, compliance: Floats) -> float:
    """The end of a ramp that has no kink, as in a liquid; 0 if the compliance shows none.

    Under a constant load creep can only slow down, so the load was rising while it sped up.

    Raises:
        InputError: If creep speeds up from a level well above zero, so that its start is unknown.
    """
    time = time_s[2 * time_s <= time_s[-1]]
    if not time.size:
        return 0.0
    half, now, later = (np.interp(k * time, time_s, smoothed(compliance, 3)) for k in (0.5, 1, 2))
    doubt, rate = 3 * noise_of(compliance[:NOISE_ROWS]), (later - now) / time
    fastest = (rate - doubt / time).max()
    if now[0] <= fastest * time[0] + doubt:
        if np.any(later - 2 * now > HELD * later + doubt):
            # The rate over a doubling of time peaks from half to three quarters up a ramp.
            return float(LATER * time[np.argmax(rate >= (1 - HELD) * fastest)])
        return 0.0
    surge = later - now - 2 * JUMP * np.abs(now - half).clip(min=doubt / 3)
    if np.any((time >= 2 * time[0]) & (surge > SLIGHT * later)):
        raise InputError(
            "A compliance lingers above zero and then speeds up, which creep under a constant load "
            "cannot. Subtract its baseline and the time of loading, or give the stress and strain."
        )
    return 0.0
