"""A fingerprint of the endless chain: the shares of its atoms in each kind of surroundings."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

from polytorch.tg.chemistry.graph import Atom

Fingerprint = dict[int, float]
"""A sparse vector of length one, by the hash of each environment."""
TRACE = (
    0.004  # chosen so that 1% of a comonomer moves the shipped model's Tg by a few kelvin at most
)


class Series(NamedTuple):
    """A polymer's place among those that differ from it only in the lengths of their CH₂ runs."""

    key: int
    methylenes: int
    mass_g_mol: float


class _View(NamedTuple):
    label: Callable[[Atom], tuple[object, ...]]
    radii: tuple[int, ...]
    fading: float = 1.0  # an atom's weight falls by this factor with each bond from the main chain


def _chemistry(atom: Atom) -> tuple[object, ...]:
    return atom.symbol, atom.hydrogens, atom.degree, atom.aromatic, atom.rings > 0


# The coarser views let a new polymer resemble those of the same shape, or with the same groups.
_VIEWS = (
    _View(lambda atom: (*_chemistry(atom), atom.backbone), radii=(1, 2), fading=0.6),
    _View(lambda atom: (atom.degree, atom.rings > 0, atom.backbone), radii=(1, 2)),
    _View(_chemistry, radii=(1,)),
)
_PARTS = sum(len(view.radii) for view in _VIEWS)


def fingerprint(atoms: Collection[Atom], trace: float = TRACE) -> Fingerprint:
    """The roots of the shares, so that the product of two is near their Bhattacharyya coefficient.

    A share below `trace` counts in proportion, since its root would magnify a trace of comonomer.
    """
    shares: Fingerprint = defaultdict(float)
    for view in _VIEWS:
        weights = {atom: view.fading**atom.depth for atom in atoms}
        total = _PARTS * sum(weights.values())
        labels = {atom: _hash(view.label(atom)) for atom in atoms}
        for radius in range(1, max(view.radii) + 1):
            labels = {
                atom: _hash((label, *sorted([(labels[to], order) for to, order, _ in atom.bonds])))
                for atom, label in labels.items()
            }
            if radius in view.radii:
                for atom, label in labels.items():
                    shares[label] += weights[atom] / total
    roots = {label: math.sqrt(share + trace) - math.sqrt(trace) for label, share in shares.items()}
    length = math.hypot(*roots.values())
    return {label: root / length for label, root in roots.items()}


def series(atoms: Collection[Atom]) -> Series:
    """Label the chain by the surroundings of all its atoms but the CH₂ groups outside rings."""
    labels = {atom: _hash((*_chemistry(atom), atom.backbone)) for atom in atoms}
    others = [a for a in atoms if a.symbol != "C" or a.hydrogens != 2 or a.degree < 2 or a.rings]
    for _ in range(2):
        labels |= {
            atom: _hash(
                (labels[atom], *sorted([(labels[to], order) for to, order, _ in atom.bonds]))
            )
            for atom in others
        }
    key = zlib.crc32(repr(sorted(labels[atom] for atom in others)).encode())
    return Series(key, len(atoms) - len(others), sum(atom.mass for atom in atoms))


@lru_cache(maxsize=2**16)
def _hash(value: tuple[object, ...]) -> int:
    """Unlike `hash`, the same in every process."""
    return zlib.crc32(repr(value).encode())
