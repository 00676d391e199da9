"""A rule of thumb for Tg, which needs no model and can tell kelvin from degrees Celsius."""

import math

import numpy as np
import pandas as pd

from polytorch.errors import InputError
from polytorch.tg.copolymers import compositions
from polytorch.tg.descriptors.sets import features
from polytorch.tg.repeat_unit import RepeatUnit

# Tg in K over the root of the cohesive energy for each rotatable bond, in J/mol. It was fitted to
# the shipped measurements, which it misses by 44 K on average.
FACTOR = 3.3
FEWEST_POLYMERS, MOST_ROWS = 3, 20
LEEWAY_K = 90.0


def rough_tg_K(unit: RepeatUnit) -> float:
    """A chain is glassy while heat cannot turn its bonds against their neighbours' attraction."""
    log_energy = features(unit.chain(), "default").values["log_energy_per_rotatable"]
    return FACTOR * math.exp(log_energy / 2)


def lie_apart(table: pd.DataFrame, offset_K: float) -> bool:
    """Whether most values of `tg_K` lie about `offset_K` from the rule, in a sample of the rows."""
    sample = table.iloc[:: len(table) // MOST_ROWS + 1]
    gaps_K = {}
    for polymer, tg_K in zip(compositions.polymers(sample), sample["tg_K"], strict=True):
        try:
            reciprocal = sum(c.mass_fraction / rough_tg_K(c.unit) for c in polymer.components)
        except InputError:
            continue  # an ion or a radical has no descriptors
        gaps_K[polymer.composition] = tg_K - 1 / reciprocal
    near = np.abs(np.array(list(gaps_K.values())) - offset_K) < LEEWAY_K
    return len(near) >= FEWEST_POLYMERS and near.mean() > 2 / 3
