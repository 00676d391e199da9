"""A table's rows as a model's inputs: descriptors of its SMILES, or its own columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from polytorch.io.arrays import require_columns
from polytorch.tg.descriptors import sets
from polytorch.tg.descriptors.batches import Described, Row, described
from polytorch.tg.descriptors.environments import Fingerprint

QUICK_ROWS = 300  # about a second's work, which needs no progress bar


@dataclass(frozen=True)
class Inputs:
    """One entry a row. A row that has a fault has no values."""

    values: pd.DataFrame
    rows: list[Row]

    @classmethod
    def from_smiles(
        cls, table: pd.DataFrame, descriptor_set: str, progress: bool = False, processes: int = 1
    ) -> Self:
        require_columns(table, ["smiles"])
        smiles = table["smiles"].astype(object).where(table["smiles"].notna(), "").tolist()
        results: Iterable[Described] = described(smiles, descriptor_set, processes)
        if progress and len(table) > QUICK_ROWS:
            from rich.console import Console
            from rich.progress import track

            results = track(results, "polymers", len(table), console=Console(stderr=True))
        names = sets.names(descriptor_set)
        values, rows = np.full((len(table), len(names)), np.nan), []
        for i, (found, row) in enumerate(results):
            if found:
                values[i] = found
            rows.append(row)
        return cls(pd.DataFrame(values, columns=list(names)), rows)

    @classmethod
    def from_columns(cls, table: pd.DataFrame, names: Sequence[str]) -> Self:
        require_columns(table, names)
        values, faults = np.empty((len(table), len(names))), defaultdict(list)
        for name, column in zip(names, values.T, strict=True):
            cells = table[name]
            column[:] = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            for row in np.flatnonzero(~np.isfinite(column)).tolist():
                faults[row].append(_unusable(name, cells.iloc[row]))
        values[list(faults)] = np.nan
        rows = [Row(None, {}, " ".join(faults.get(row, ()))) for row in range(len(table))]
        return cls(pd.DataFrame(values, columns=list(names)), rows)

    def __getitem__(self, rows: np.ndarray | slice) -> "Inputs":
        kept = np.arange(len(self.rows))[rows]
        return Inputs(self.values.iloc[kept], [self.rows[i] for i in kept])

    @property
    def fingerprints(self) -> list[Fingerprint]:
        return [row.fingerprint for row in self.rows]


def _unusable(name: str, cell: Any) -> str:
    if pd.isna(cell) or cell == "":
        return f"No value for {name}."
    return f"{name} is '{cell!s:.40}', not a number."
