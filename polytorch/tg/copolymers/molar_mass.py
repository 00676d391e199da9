"""How the ends of short chains lower Tg: the equation of Flory and Fox, with a bound.

Tg = Tg∞ - K/Mn, where K is a rule of thumb in Tg∞ times a factor. The factor is learned from
*series*: rows of one polymer at several molar masses.
"""

from collections.abc import Hashable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polytorch.tg.copolymers.mixtures import Mixtures

RULE = 0.002715  # K/Tg∞³, in g/(mol·K²)
# The drop levels off at this share of Tg∞. Polystyrene then loses 72 K at 1,000 g/mol, not 141 K.
LARGEST_DROP = 0.4
# Prior standard deviations of the factor's logarithm: of all polymers about the rule, and of one
# polymer about the others. A series' scatter is unknown, and its prior is worth so many rows that
# scatter by so many kelvin. These were tuned on the five series of PolyIDRS, where a laxer prior
# lets one tacticity of PMMA mislead the prediction for the other.
SHARED_SPREAD, POLYMER_SPREAD = 0.2, 0.4
PRIOR_ROWS, PRIOR_SCATTER_K = 4, 8.0
# The standard deviations that intervals allow for: without a series, and at least.
UNKNOWN_SPREAD, LEAST_SPREAD = 0.6, 0.15
# Below either of these, the end groups' own chemistry decides, which a repeat unit does not show.
OLIGOMER_G_MOL, OLIGOMER_UNITS = 2000, 8


class FloryFox(NamedTuple):
    """The logarithm of the factor on K: one for all polymers, and one for each with a series."""

    shared: Tensor  # []
    keys: Tensor  # [homopolymers]
    own: Tensor  # [homopolymers]
    own_spread: Tensor  # [homopolymers]

    @classmethod
    def rule(cls) -> Self:
        nothing = torch.zeros(0, dtype=torch.float64)
        return cls(nothing.sum(), nothing.long(), nothing, nothing)

    def log_factor(self, mixtures: Mixtures) -> tuple[Tensor, Tensor]:
        """Each row's value and its standard deviation, as means over its units by mass."""
        share = (mixtures.fractions[..., None] * (mixtures.keys[..., None] == self.keys)).sum(dim=1)
        rest = 1 - share.sum(dim=1)
        spread = share @ self.own_spread + rest * UNKNOWN_SPREAD
        return share @ self.own + rest * self.shared, spread


def drop(tg_K: Tensor, mn_g_mol: Tensor, log_factor: Tensor) -> Tensor:
    """Tg∞ - Tg, in K, for endless chains' `tg_K`. It is K/Mn for long chains and 0 at Mn = inf."""
    share = log_factor.exp() * RULE * tg_K.square() / mn_g_mol
    return tg_K * share / (1 + share / LARGEST_DROP)


def at_infinite_mass(tg_K: Tensor, mn_g_mol: Tensor, log_factor: Tensor) -> Tensor:
    """The Tg∞ from which `drop` leads to the measured `tg_K`."""
    endless_K = tg_K
    for _ in range(30):  # the drop's slope is below 1/2, so each step halves the error
        endless_K = tg_K + drop(endless_K, mn_g_mol, log_factor)
    return endless_K


def fit_flory_fox(series: np.ndarray, keys: Tensor, tg_K: Tensor, mn_g_mol: Tensor) -> FloryFox:
    """The factors' posterior means, found on a grid. Without a series they are the rule's.

    Args:
        series: For each row, a label that it shares with rows that differ in Mn alone.
        keys: Each row's `units.key` if it is a homopolymer, and otherwise 0.
        tg_K: The measured values.
        mn_g_mol: The molar masses, with inf where a row states none. Such rows are not used.
    """
    table = pd.DataFrame({"series": series, "key": keys.numpy(), "mn": mn_g_mol.numpy()})
    grid = torch.linspace(-3, 2, 51, dtype=torch.float64)
    by_polymer: dict[Hashable, Tensor] = {}
    for label, rows in table[mn_g_mol.isfinite().numpy()].groupby("series", sort=False):
        if rows["mn"].nunique() > 1:
            at, name = rows.index.tolist(), int(rows["key"].iloc[0]) or (label,)
            by_polymer[name] = by_polymer.get(name, 0) + _likelihood(grid, tg_K[at], mn_g_mol[at])
    if not by_polymer:
        return FloryFox.rule()

    likelihood = torch.stack(list(by_polymer.values()))  # [polymers, own factor]
    own_prior = (-((grid - grid[:, None]) / POLYMER_SPREAD).square() / 2).log_softmax(dim=1)
    joint = own_prior + likelihood[:, None]  # [polymers, shared factor, own factor]
    shared = (joint.logsumexp(dim=2).sum(dim=0) - (grid / SHARED_SPREAD).square() / 2).softmax(0)
    own = shared @ joint.softmax(dim=2)
    mean = own @ grid
    spread = (own @ grid.square() - mean.square()).clamp(min=LEAST_SPREAD**2).sqrt()
    named = torch.tensor([name if isinstance(name, int) else 0 for name in by_polymer])
    return FloryFox(shared @ grid, named[named > 0], mean[named > 0], spread[named > 0])


def _likelihood(log_factors: Tensor, tg_K: Tensor, mn_g_mol: Tensor) -> Tensor:
    """The log likelihood of each factor for one series, whose Tg∞ and scatter are unknown."""
    endless_K = at_infinite_mass(tg_K, mn_g_mol, log_factors[:, None]).mean(dim=1, keepdim=True)
    squares = (endless_K - drop(endless_K, mn_g_mol, log_factors[:, None]) - tg_K).square().sum(1)
    return -(len(tg_K) - 1 + PRIOR_ROWS) / 2 * (squares + PRIOR_ROWS * PRIOR_SCATTER_K**2).log()
