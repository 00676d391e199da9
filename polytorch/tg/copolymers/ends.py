"""The homopolymer model's predictions for the units of a table's polymers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polytorch.tg.copolymers.compositions import Polymer

PredictHomopolymers = Callable[[pd.DataFrame], pd.DataFrame]
"""From a table with `smiles` to `tg_K`, `tg_low_K`, `tg_high_K`, `in_domain` and `note`."""


@dataclass(frozen=True)
class Ends:
    table: pd.DataFrame  # the predictions, one for each distinct unit and conditions
    places: list[list[int]]  # for each polymer, the row of `table` of each of its components

    @classmethod
    def predicted(
        cls, polymers: Sequence[Polymer], conditions: pd.DataFrame, predict: PredictHomopolymers
    ) -> Self:
        """`conditions` has a row for each polymer, with the other columns that `predict` reads."""
        labels = conditions.astype(str).to_numpy().tolist()
        seen: dict[object, int] = {}
        texts, rows, places = list[str](), list[int](), list[list[int]]()
        for row, (polymer, label) in enumerate(zip(polymers, labels, strict=True)):
            for component in polymer.components:
                if seen.setdefault((component.unit, *label), len(texts)) == len(texts):
                    texts.append(component.text)
                    rows.append(row)
            places.append([seen[component.unit, *label] for component in polymer.components])
        asked = conditions.iloc[rows].reset_index(drop=True).assign(smiles=pd.array(texts, object))
        return cls(predict(asked), places)

    def take(self, rows: Sequence[int]) -> "Ends":
        return Ends(self.table, [self.places[row] for row in rows])

    def column(self, name: str) -> list[list]:
        """The value for each component of each polymer."""
        values = self.table[name].tolist()
        return [[values[place] for place in places] for places in self.places]

    def margins_K(self) -> Tensor:
        """From each end down and up to the limits of its interval, [rows, slots, 2]."""
        tg, low, high = self.table[["tg_K", "tg_low_K", "tg_high_K"]].to_numpy(float).T
        by_end = np.stack([tg - low, high - tg], axis=1)
        margins = np.zeros((len(self.places), max(map(len, self.places), default=1), 2))
        for row, places in enumerate(self.places):
            margins[row, : len(places)] = by_end[places]
        return torch.tensor(margins)
