"""The endless chain as a small graph of plain values, in which the repeat is bonded to itself.

Walking it is the same as walking the endless chain, and much faster than asking RDKit each time.
"""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from rdkit import Chem

from polytorch.tg.chemistry.chain import Chain

_HYDROGEN_G_MOL = 1.008
_CARBONYL = Chem.MolFromSmarts("[#6]=O")


class Bond(NamedTuple):
    to: "Atom"
    order: float  # 1.5 if aromatic
    in_ring: bool


@dataclass(eq=False, slots=True)
class Atom:
    symbol: str
    hydrogens: int
    mass: float  # g/mol, with its hydrogens
    rings: int
    aromatic: bool
    carbonyl: bool
    backbone: bool
    bonds: list[Bond] = field(default_factory=list, repr=False)
    hinges: list["Atom"] = field(default_factory=list, repr=False)  # across its rotatable bonds
    degree: int = 0  # heavy neighbours
    depth: int = 0  # bonds between it and the main chain
    joints: int = 0  # how many of those are rotatable
    saturated: bool = True  # whether all its bonds are single

    @property
    def neighbours(self) -> list["Atom"]:
        return [bond.to for bond in self.bonds]


def graph(chain: Chain) -> dict[int, Atom]:
    """The repeat's heavy atoms, by their index in `chain.mol`."""
    given = {index: chain.mol.GetAtomWithIdx(index) for index in chain.atoms}
    carbonyls = {carbon for carbon, _ in chain.matches(_CARBONYL)}
    # RDKit calls the imide rings of pyromellitimide aromatic, but not that of phthalimide.
    flagged = {index for index, atom in given.items() if atom.GetIsAromatic()} - carbonyls
    aromatic = {index for ring in chain.rings if ring <= flagged for index in ring}
    rings = Counter(index for ring in chain.rings for index in ring)

    atoms = {}
    for index, atom in given.items():
        hydrogens = atom.GetTotalNumHs()
        atoms[index] = Atom(
            atom.GetSymbol(),
            hydrogens,
            mass=atom.GetMass() + hydrogens * _HYDROGEN_G_MOL,
            rings=rings[index],
            aromatic=index in aromatic,
            carbonyl=index in carbonyls,
            backbone=index in chain.backbone,
            degree=atom.GetDegree(),
        )
    for index, atom in atoms.items():
        for bond in given[index].GetBonds():
            other = atoms[chain.image[bond.GetOtherAtomIdx(index)]]
            order = bond.GetBondTypeAsDouble()
            if order == 1.5 and not (atom.aromatic and other.aromatic):
                order = 1.0
            atom.bonds.append(Bond(other, order, bond.IsInRing()))
            atom.saturated &= order == 1
    turning = set(filter(_turns, atoms.values()))
    for atom in turning:
        atom.hinges = [
            to for to, order, in_ring in atom.bonds if order == 1 and not in_ring and to in turning
        ]
    _measure_depths([atom for atom in atoms.values() if atom.backbone])
    return atoms


def _turns(atom: Atom) -> bool:
    """Whether turning a bond to it moves heavy atoms. A nitrile turns on its own axis."""
    return atom.degree > 1 and not any(b.order == 3 and b.to.degree == 1 for b in atom.bonds)


def _measure_depths(backbone: list[Atom]) -> None:
    queue = deque(backbone)
    while queue:
        atom = queue.popleft()
        for other in atom.neighbours:
            if not (other.backbone or other.depth):
                other.depth, other.joints = atom.depth + 1, atom.joints + (other in atom.hinges)
                queue.append(other)
