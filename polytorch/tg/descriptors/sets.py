"""The two sets of descriptors, and the 21 inputs of Epure et al. (2021) by open methods."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache

import pandas as pd
from rdkit import Chem

from polytorch.errors import InputError, require
from polytorch.tg.chemistry.chain import Chain
from polytorch.tg.chemistry.graph import graph
from polytorch.tg.descriptors import bicerano
from polytorch.tg.descriptors.environments import Fingerprint, fingerprint
from polytorch.tg.descriptors.groups import cohesive_energy, find_groups, vdw_volume
from polytorch.tg.descriptors.structure import structure
from polytorch.tg.repeat_unit import parse

VERSION = 1
"""Model files record this. Raise it with any change to a descriptor's or fingerprint's value."""
SETS = ("paper", "default")

_COUNTED_ELEMENTS = ("C", "H", "O", "N", "F", "Cl")
NAMES: tuple[str, ...] = (
    *(f"n_{element}" for element in _COUNTED_ELEMENTS),
    "backbone_weight",
    "backbone_heavy_weight",
    "grafts",
    "side_ring",
    "side_aromatic",
    "backbone_hetero",
    "side_hetero",
    "chi0",
    "chi1",
    "vdw_volume",
    "molar_volume_1K",
    "molar_volume_298K",
    "density",
    "cohesive_energy",
    "entanglement_weight",
)

# Van Krevelen's rules for amorphous polymers, in units of the van der Waals volume.
_VOLUME_AT_298K = 1.6
_GLASS_EXPANSION_PER_K = 4.5e-4


def describe(smiles_list: str | Iterable[str], recipe: str = "paper") -> pd.DataFrame:
    """One row for each SMILES, in order: the paper's 21 descriptors, or the `default` recipe's."""
    require(recipe in SETS, "recipe", recipe, " or ".join(SETS))
    if isinstance(smiles_list, str | bytes) or not isinstance(smiles_list, Iterable):
        smiles_list = [smiles_list]
    rows = []
    for position, smiles in enumerate(smiles_list, start=1):
        try:
            rows.append(_values(smiles, recipe))
        except InputError as error:
            raise InputError(f"SMILES {position} ({smiles!s:.80}): {error}") from None
    return pd.DataFrame(rows, columns=list(names(recipe)), dtype=float)


@cache
def names(descriptor_set: str) -> tuple[str, ...]:
    return tuple(_values("*CC*", descriptor_set))


def _values(smiles: str, descriptor_set: str) -> dict[str, float]:
    chain = parse(smiles).chain()
    return features(chain, paper_descriptors(chain), descriptor_set)[0]


def features(
    chain: Chain, paper: dict[str, float], descriptor_set: str
) -> tuple[dict[str, float], Fingerprint]:
    """All that a model reads of a polymer. The paper's set has no fingerprint."""
    if descriptor_set == "paper":
        return paper, {}
    atoms = graph(chain)
    return structure(chain, atoms, paper), fingerprint(atoms.values())


def paper_descriptors(chain: Chain) -> dict[str, float]:
    """The values of `NAMES`, in that order. Chemistry outside the tables raises `InputError`."""
    groups = find_groups(chain)
    atoms = {index: chain.mol.GetAtomWithIdx(index) for index in chain.atoms}
    backbone = [atom for index, atom in atoms.items() if index in chain.backbone]
    side = [atom for index, atom in atoms.items() if index not in chain.backbone]

    formula, backbone_formula = _formula(atoms.values()), _formula(backbone)
    weight = _weight(formula)
    indices = bicerano.connectivity(chain)
    vdw = vdw_volume(groups)
    if formula.keys() - {"H"} <= bicerano.ELEMENTS:
        volume = bicerano.molar_volume(chain, indices)
    else:
        volume = _VOLUME_AT_298K * vdw

    values = {
        **{f"n_{element}": formula[element] for element in _COUNTED_ELEMENTS},
        "backbone_weight": _weight(backbone_formula),
        "backbone_heavy_weight": _weight({**backbone_formula, "H": 0}),
        "grafts": max(_side_groups(atom, chain) for atom in backbone),
        "side_ring": any(atom.IsInRing() for atom in side),
        "side_aromatic": any(atom.GetIsAromatic() for atom in side),
        "backbone_hetero": any(atom.GetSymbol() != "C" for atom in backbone),
        "side_hetero": any(atom.GetSymbol() != "C" for atom in side),
        "chi0": indices.chi0,
        "chi1": indices.chi1,
        "vdw_volume": vdw,
        "molar_volume_1K": volume - (298 - 1) * _GLASS_EXPANSION_PER_K * vdw,
        "molar_volume_298K": volume,
        "density": weight / volume,
        "cohesive_energy": cohesive_energy(groups, chain),
        "entanglement_weight": bicerano.entanglement_weight(chain, weight, vdw),
    }
    return {name: float(values[name]) for name in NAMES}


def _formula(atoms: Iterable[Chem.Atom]) -> Counter[str]:
    formula: Counter[str] = Counter()
    for atom in atoms:
        formula[atom.GetSymbol()] += 1
        formula["H"] += atom.GetTotalNumHs()
    return formula


def _weight(formula: dict[str, int]) -> float:
    table = Chem.GetPeriodicTable()
    return math.fsum(count * table.GetAtomicWeight(element) for element, count in formula.items())


def _side_groups(atom: Chem.Atom, chain: Chain) -> int:
    return sum(chain.image[other.GetIdx()] not in chain.backbone for other in atom.GetNeighbors())
