"""What leaving out one row at a time shows: wild rows, and stretches that scatter widely."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from polytorch.nn.multiscale import squared_distances

WILD_RATIO = 1.5  # a wild row is off by at least this factor,
WILD_SCORE = 6.0  # and by this many times the usual error, both overall and around it
MAX_SHARE = 0.05
NEIGHBOURS = 10
CHANCE = 2.0  # neighbours' squared errors exceed the expected by this factor 3% of the time


class Screening(NamedTuple):
    wild: Tensor
    limits: Tensor  # the error that would make each row wild
    scatter: Tensor  # the variance around each row that the kernel's noise does not account for


def screen(x: Tensor, y: Tensor, factor: Tensor, scale: float) -> Screening:
    """Of targets y at x, whose covariance has the Cholesky `factor`.

    A unit of y is `scale` in log modulus. A wild row makes its neighbours look wild too, so only
    the worst is judged at a time, against the others' errors without it.
    """
    precision, least = torch.cholesky_inverse(factor), math.log(WILD_RATIO) / scale
    near = squared_distances(x, x).topk(min(NEIGHBOURS + 1, len(y)), largest=False).indices
    suspect, wild = _stands_out(y, near[:, :7]), torch.zeros_like(y, dtype=torch.bool)
    errors, variance = _left_out(precision @ y, precision.diagonal(), wild)
    for _ in range(math.ceil(MAX_SHARE * len(y))):
        if not (candidates := suspect & (errors > least)).any():
            break
        worst = int((errors / variance.sqrt()).where(candidates, 0).argmax())
        column, gone = precision[:, worst], wild.clone()
        share, gone[worst], suspect[worst] = column / column[worst], True, False
        weights, diagonal = precision @ y - share * (column @ y), precision.diagonal()
        others, spread = _left_out(weights, diagonal - share * column, gone)
        usual = _usual(others, spread.where(~gone, variance), near)
        if errors[worst] > WILD_SCORE * usual[worst]:
            precision, wild = precision - torch.outer(column, share), gone
            errors, variance = others, spread

    limits = (WILD_SCORE * _usual(errors, variance, near)).nan_to_num().clamp(min=least)
    excess = (errors.square() - CHANCE * variance)[near].nanmean(dim=1)
    return Screening(wild, limits, excess.nan_to_num().clamp(min=0))


def _left_out(weights: Tensor, diagonal: Tensor, gone: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's |error| in a fit without it, and the variance expected of that; NaN if gone."""
    variance = (1 / diagonal).where(~gone, math.nan)
    return (variance * weights).abs(), variance


def _usual(errors: Tensor, variance: Tensor, near: Tensor) -> Tensor:
    """A robust standard deviation for each row, from all rows or from its neighbours."""
    overall = (errors / variance.sqrt()).nanmedian() * variance.sqrt()
    return 1.48 * torch.fmax(overall, errors[near].nanmedian(dim=1).values)


def _stands_out(y: Tensor, near: Tensor) -> Tensor:
    """Whether a row is above, or below, all but one of its neighbours.

    One that lies among them is on a slope, however much steeper that is than the model expects.
    """
    return ((y[near] > y[:, None]).sum(dim=1) <= 1) | ((y[near] < y[:, None]).sum(dim=1) <= 1)
