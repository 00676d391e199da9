"""The homopolymers' Tg that copolymers imply, by the Fox equation read backwards."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from polytorch.tg.copolymers.compositions import Polymer

FOX_ERROR_K = 6.0  # a copolymer's usual distance from the Fox equation
PRIOR_K = 60.0  # a homopolymer's usual distance from its copolymers
PLAUSIBLE_K = (120.0, 750.0)


def implied_ends(polymers: Sequence[Polymer], tg_K: np.ndarray) -> pd.DataFrame:
    """`smiles`, `tg_K` and its standard deviation `spread_K`, of the units never measured alone.

    1/Tg is linear in the ends' reciprocals, so this is a ridge regression. An end that the user
    gave counts as a measurement of its homopolymer.
    """
    alone = {polymer.components[0].unit for polymer in polymers if len(polymer.components) == 1}
    texts = {c.unit: c.text for p in polymers if p.components[1:] for c in p.components}
    place = {unit: index for index, unit in enumerate(texts)}
    equations: list[tuple[dict[int, float], float]] = []
    given = defaultdict(set)
    for polymer, value in zip(polymers, tg_K, strict=True):
        if polymer.components[0].unit in place:
            equations.append(({place[c.unit]: c.mass_fraction for c in polymer.components}, value))
            for component in polymer.components:
                if not math.isnan(component.own_tg_K):
                    given[place[component.unit]].add(component.own_tg_K)
    equations += [({index: 1.0}, value) for index, values in given.items() for value in values]

    # Reciprocals are scaled by the typical Tg², which puts their differences in kelvin.
    scale = tg_K.mean() ** 2
    normal, right, mass = np.zeros((len(place),) * 2), np.zeros(len(place)), np.zeros(len(place))
    for shares, value in equations:
        at, fractions = list(shares), np.array(list(shares.values()))
        normal[np.ix_(at, at)] += np.outer(fractions, fractions)
        right[at] += fractions * scale / value
        mass[at] += fractions
    covariance = np.linalg.inv(normal / FOX_ERROR_K**2 + np.eye(len(place)) / PRIOR_K**2)
    reciprocals = covariance @ (right / FOX_ERROR_K**2 + right / mass / PRIOR_K**2)
    ends_K = scale / reciprocals.clip(scale / PLAUSIBLE_K[1], scale / PLAUSIBLE_K[0])
    table = {"smiles": texts.values(), "tg_K": ends_K, "spread_K": covariance.diagonal() ** 0.5}
    return pd.DataFrame(table).loc[np.array([unit not in alone for unit in texts], dtype=bool)]
