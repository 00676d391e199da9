"""What leaving out one row at a time shows: outliers, and stretches that scatter widely."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from polytorch.nn.multiscale import squared_distances

MIN_RATIO = 1.5  # an outlier is off by at least this factor,
MIN_SCORE = 6.0  # and by this many times the usual error, both overall and around it
MAX_SHARE = 0.05
NEIGHBOURS = 10
CHANCE = 2.0  # neighbours' squared errors exceed the expected by this factor 3% of the time
MAD_TO_DEVIATION = 1.48  # of a normal distribution


class Screening(NamedTuple):
    """A verdict on each row."""

    outliers: Tensor
    limits: Tensor  # the error that would make the row an outlier
    scatter: Tensor  # the variance around the row that the fitted noise does not account for


def neighbours(x: Tensor) -> Tensor:
    """For each row of x, the indices of itself and its nearest rows."""
    return squared_distances(x, x).topk(min(NEIGHBOURS + 1, len(x)), largest=False).indices


def screen(y: Tensor, near: Tensor, factor: Tensor, scale: Tensor) -> Screening:
    """Of targets y, whose covariance has the Cholesky `factor` and whose `neighbours` are `near`.

    A unit of y is `scale` in log modulus. An outlier makes its neighbours look wrong too, so only
    the worst row is judged at a time, against the others' errors without it. The number of turns
    is fixed, so that none waits for a value to reach the host.
    """
    precision, least = torch.cholesky_inverse(factor), math.log(MIN_RATIO) / scale
    weights, rows = precision @ y, torch.arange(len(y), device=y.device)
    suspect, outliers = _stands_out(y, near[:, :7]), torch.zeros_like(y, dtype=torch.bool)
    errors, variance = _left_out(weights, precision.diagonal(), outliers)
    for _ in range(math.ceil(MAX_SHARE * len(y))):
        candidates = suspect & (errors > least)
        worst = (errors / variance.sqrt()).where(candidates, 0).argmax(dim=0, keepdim=True)
        judged = candidates & (rows == worst)  # one row, or none
        column = precision.index_select(1, worst)[:, 0]
        share, gone = column / column[worst], outliers | judged
        diagonal = precision.diagonal() - share * column
        others, spread = _left_out(weights - share * weights[worst], diagonal, gone)
        usual = _usual(others, spread.where(~gone, variance), near[worst], worst)
        judged_out = judged & (errors > MIN_SCORE * usual)

        share = share.where(judged_out.any(), 0)
        weights, suspect = weights - share * weights[worst], suspect & ~judged
        outliers = outliers | judged_out
        errors, variance = _left_out(weights, precision.addr_(column, -share).diagonal(), outliers)

    limits = (MIN_SCORE * _usual(errors, variance, near, rows)).nan_to_num().maximum(least)
    excess = (errors.square() - CHANCE * variance)[near].nanmean(dim=1)
    return Screening(outliers, limits, excess.nan_to_num().clamp(min=0))


def _left_out(weights: Tensor, diagonal: Tensor, gone: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's |error| in a fit without it, and the variance expected of that; NaN if gone."""
    variance = (1 / diagonal).where(~gone, math.nan)
    return (variance * weights).abs(), variance


def _usual(errors: Tensor, variance: Tensor, near: Tensor, rows: Tensor) -> Tensor:
    """A robust standard deviation for some rows, from all others or from those `near` each."""
    overall = (errors / variance.sqrt()).nanmedian(dim=0).values * variance[rows].sqrt()
    return MAD_TO_DEVIATION * torch.fmax(overall, errors[near].nanmedian(dim=1).values)


def _stands_out(y: Tensor, near: Tensor) -> Tensor:
    """Whether a row is above, or below, all but one of its neighbours.

    One that lies among them is on a slope, however much steeper that is than the model expects.
    """
    return ((y[near] > y[:, None]).sum(dim=1) <= 1) | ((y[near] < y[:, None]).sum(dim=1) <= 1)
