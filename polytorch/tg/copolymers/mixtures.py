"""A batch of polymers as tensors, and the Fox equation on them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from polytorch.tg.copolymers import units
from polytorch.tg.copolymers.compositions import TWO_PHASES, Polymer


class Mixtures(NamedTuple):
    """Each row has a slot for each of its units. A spare slot has the key and the fraction 0.

    A unit's *end* is the Tg of its homopolymer, at which the curve of Tg over composition ends.
    """

    keys: Tensor  # [rows, slots], `units.key` of the unit's SMILES
    features: Tensor  # [rows, slots, units.FEATURES]
    fractions: Tensor  # [rows, slots], by mass
    ends_K: Tensor  # [rows, slots]
    end_keys: Tensor  # [rows, slots], like `keys`, but 0 where the user fixed the end
    contact: Tensor  # [rows], bonds between unlike units, relative to those in a random copolymer
    further: Tensor  # [rows, further inputs]

    @classmethod
    def of(
        cls, polymers: Sequence[Polymer], ends_K: Sequence[Sequence[float]], further: np.ndarray
    ) -> Self:
        """From polymers without a fault, and the model's end for each of their components."""
        shape = len(polymers), max((len(polymer.components) for polymer in polymers), default=1)
        keys, end_keys = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        features = np.zeros((*shape, units.FEATURES))
        fractions, ends = np.zeros(shape), np.ones(shape)
        for row, (polymer, modelled) in enumerate(zip(polymers, ends_K, strict=True)):
            for slot, component in enumerate(polymer.components):
                is_own = not np.isnan(component.own_tg_K)
                keys[row, slot] = units.key(component.unit.smiles)
                end_keys[row, slot] = 0 if is_own else keys[row, slot]
                fractions[row, slot] = component.mass_fraction
                ends[row, slot] = component.own_tg_K if is_own else modelled[slot]
                if polymer.components[1:]:
                    features[row, slot] = units.features(component.unit)
        contact = np.array([_contact(polymer) for polymer in polymers], dtype=float)
        arrays = keys, features, fractions, ends, end_keys, contact, further
        return cls(*map(torch.tensor, arrays))

    def take(self, rows: Tensor | slice) -> "Mixtures":
        return Mixtures(*(tensor[rows] for tensor in self))

    def slopes(self) -> Tensor:
        """How Fox's Tg changes with each end, [rows, slots]."""
        return self.fractions * (fox(self.fractions, self.ends_K)[:, None] / self.ends_K).square()


def fox(fractions: Tensor, ends_K: Tensor) -> Tensor:
    """1/Tg = Σ wᵢ/Tgᵢ over the last dimension, with mass fractions w."""
    return (fractions / ends_K).sum(dim=-1).reciprocal()


def _contact(polymer: Polymer) -> float:
    """Alternation doubles the bonds between unlike units at 1:1. Blocks and blends have none."""
    if polymer.architecture in TWO_PHASES:
        return 0
    if polymer.architecture == "random":
        return 1
    moles = np.array([c.mass_fraction / c.unit.written_mass for c in polymer.components])
    moles /= moles.sum()
    random = moles @ (1 - moles)
    return min(1, 2 * (1 - moles.max())) / random if random > 1e-9 else 1
