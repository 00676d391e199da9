"""Held-out rows, and what their errors say about a model."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polytorch.errors import InputError
from polytorch.io.arrays import require_columns
from polytorch.training.settings import CrossValidation

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

COVERAGE = 0.9


def hold_out(groups: NDArray, fraction: float, seed: int) -> Mask:
    """Mark the rows of a random `fraction` of the groups: at least one, but never all."""
    ranks = shuffled_ranks(groups, seed)
    count = max(1, round(fraction * (ranks.max() + 1))) if fraction else 0
    return ranks < min(count, ranks.max())


def folds(table: pd.DataFrame, groups: NDArray, cv: CrossValidation, seed: int) -> list[Mask]:
    """The held-out rows of each fold. The rows of one group always stay together."""
    if cv.column is not None:
        require_columns(table, [cv.column])
        fold, names = pd.factorize(table[cv.column], sort=True)
        if len(names) < 2 or (fold < 0).any():
            raise InputError(f"The column {cv.column} must give every row one of 2 or more folds.")
        return [fold == i for i in range(len(names))]
    ranks = shuffled_ranks(groups, seed)
    if cv.folds > ranks.max() + 1:
        raise InputError(f"cv.folds is {cv.folds}, but the data allow {ranks.max() + 1} at most.")
    return [ranks % cv.folds == i for i in range(cv.folds)]


def shuffled_ranks(groups: NDArray, seed: int) -> NDArray[np.int64]:
    """Number the groups from 0 in a random order, and give each row its group's number."""
    distinct, group = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[group]


def half_width(errors: Floats) -> Floats:
    """The split-conformal 90% bound on |error|, from held-out errors along the first axis.

    It is NaN for fewer than 9 rows, which cannot support one.
    """
    rank = math.ceil(COVERAGE * (len(errors) + 1))
    if rank > len(errors):
        return np.full(errors.shape[1:], np.nan)
    return np.asarray(np.sort(np.abs(errors), axis=0)[rank - 1])


def correlation(a: Floats, b: Floats) -> float:
    """Pearson's R over all elements; NaN if either side is constant."""
    if len(a) < 2:
        return math.nan
    a, b = a - a.mean(), b - b.mean()
    scale = math.sqrt((a * a).sum() * (b * b).sum())
    return float((a * b).sum()) / scale if scale > 0 else math.nan


def over_folds(scores: Sequence[dict[str, float]]) -> dict[str, object]:
    """Each fold's scores, with their mean and standard deviation."""
    table = pd.DataFrame(scores)
    return {"folds": list(scores), "mean": table.mean().to_dict(), "std": table.std().to_dict()}
