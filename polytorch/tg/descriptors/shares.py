"""The shares of a repeat's heavy atoms that are in rings, esters, ethers, amides and so on."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from polytorch.tg.chemistry.graph import Atom


class _Bond(NamedTuple):
    order: float
    in_ring: bool
    symbol: str  # this and the rest describe the atom at its other end
    degree: int
    carbonyl: bool
    saturated: bool


class _Site(NamedTuple):
    """All that the counts read of an atom. Few kinds occur, so each is tested only once."""

    symbol: str
    hydrogens: int
    rings: int
    aromatic: bool
    carbonyl: bool
    depth: int  # 0 in the main chain, 1 beside it, and 2 farther out
    bonds: tuple[_Bond, ...]

    @property
    def degree(self) -> int:
        return len(self.bonds)

    @property
    def saturated(self) -> bool:
        return all(bond.order == 1 for bond in self.bonds)

    @property
    def acyls(self) -> int:
        return sum(bond.carbonyl for bond in self.bonds)

    def doubly_bonded(self, *symbols: str) -> bool:
        return any(bond.order == 2 and bond.symbol in symbols for bond in self.bonds)


# Counted apart for the main chain and the side groups
_PLACED: dict[str, Callable[[_Site], float]] = {
    "ring": lambda a: a.rings > 0,
    "aromatic": lambda a: a.aromatic,
    "fused": lambda a: a.rings > 1,
    "alicyclic": lambda a: a.rings > 0 and not a.aromatic,
    "puckering": lambda a: a.saturated * sum(b.in_ring and b.saturated for b in a.bonds) / 2,
    "methylene": lambda a: a.symbol == "C" and a.hydrogens == 2 and not a.rings,
    "unbranched": lambda a: a.degree == 2 and not a.rings and all(b.degree < 3 for b in a.bonds),
    "tertiary": lambda a: a.degree == 3 and a.saturated,
    "quaternary": lambda a: a.degree == 4 and a.symbol == "C",
    "alkene": lambda a: a.symbol == "C" and a.doubly_bonded("C"),
    "carbonyl": lambda a: a.carbonyl,
    "ester": lambda a: a.symbol == "O" and a.degree == 2 and a.acyls > 0,
    "ether": lambda a: a.symbol in ("O", "S") and a.degree == 2 and not (a.rings or a.acyls),
    "donor": lambda a: a.symbol in ("N", "O") and a.hydrogens > 0,
}
_ANYWHERE: dict[str, Callable[[_Site], float]] = {
    "oxygen": lambda a: a.symbol == "O",
    "nitrogen": lambda a: a.symbol == "N",
    "sulfur": lambda a: a.symbol == "S",
    "silicon": lambda a: a.symbol == "Si",
    "phosphorus": lambda a: a.symbol == "P",
    "fluorine": lambda a: a.symbol == "F",
    "heavy_halogen": lambda a: a.symbol in ("Cl", "Br", "I"),
    "ring": lambda a: a.rings > 0,
    "amide": lambda a: a.symbol == "N" and a.acyls > 0,
    "imide": lambda a: a.symbol == "N" and a.acyls > 1,
    "amide_donor": lambda a: a.symbol == "N" and a.hydrogens > 0 and a.acyls > 0,
    "hydroxyl": lambda a: a.symbol == "O" and a.hydrogens > 0,
    # The carbon of a carbonate, urethane or urea
    "carbonic": lambda a: a.carbonyl and all(bond.symbol in ("O", "N") for bond in a.bonds),
    "heteroaromatic": lambda a: a.aromatic and a.symbol != "C",
    "nitrile": lambda a: a.symbol == "N" and a.bonds[0].order == 3,
    "sulfonyl": lambda a: a.symbol == "O" and a.doubly_bonded("S", "P"),
    "methyl": lambda a: a.hydrogens == 3,
    "methyl_at_1": lambda a: a.hydrogens == 3 and a.depth == 1,
}
_NAMES = [
    f"{prefix}{name}_share"
    for prefix, tests in (("main_", _PLACED), ("side_", _PLACED), ("", _ANYWHERE))
    for name in tests
]


def shares(atoms: list[Atom]) -> Iterator[tuple[str, float]]:
    """Each share with its name."""
    sites = Counter(map(_site, atoms))
    totals = np.array(list(sites.values())) @ np.array([_counts(*site) for site in sites])
    return zip(_NAMES, (totals / len(atoms)).tolist(), strict=True)


def _site(a: Atom) -> tuple[object, ...]:
    """The fields of `_Site`, as plain tuples, which are several times quicker to make."""
    bonds = [
        (order, ring, b.symbol, b.degree, b.carbonyl, b.saturated) for b, order, ring in a.bonds
    ]
    return a.symbol, a.hydrogens, a.rings, a.aromatic, a.carbonyl, min(a.depth, 2), tuple(bonds)


@lru_cache(maxsize=2**14)
def _counts(*fields: Any) -> np.ndarray:
    """What one atom adds to each count."""
    site = _Site._make([*fields[:-1], tuple(map(_Bond._make, fields[-1]))])
    placed, elsewhere = [test(site) for test in _PLACED.values()], [0.0] * len(_PLACED)
    by_place = elsewhere + placed if site.depth else placed + elsewhere
    return np.array(by_place + [test(site) for test in _ANYWHERE.values()], dtype=float)
