"""The rows of a table as a regressor sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

Fingerprint = Mapping[int, float]
"""A sparse vector: the few entries that are not zero, by a key that is the same for every row."""


@dataclass(frozen=True)
class Features:
    values: Tensor  # [rows, columns], in float64; NaN in a row that could not be described
    names: Sequence[str]  # of the columns
    fingerprints: Sequence[Fingerprint]  # one a row, which may be empty
    redundant: bool = False  # whether the columns repeat each other, so that dropout helps

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        kept = np.arange(len(self))[rows]
        fingerprints = [self.fingerprints[row] for row in kept]
        return replace(self, values=self.values[kept], fingerprints=fingerprints)

    def columns(self, names: Sequence[str]) -> Tensor:
        """The values of the named columns, [rows, names]."""
        places = {name: place for place, name in enumerate(self.names)}
        return self.values[:, [places[name] for name in names]]


def flattened(fingerprints: Sequence[Fingerprint]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the key and the value of every entry."""
    rows = np.repeat(np.arange(len(fingerprints)), [len(row) for row in fingerprints])
    keys = np.array([key for row in fingerprints for key in row], dtype=np.int64)
    values = np.array([value for row in fingerprints for value in row.values()], dtype=float)
    return rows, keys, values
