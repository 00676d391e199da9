"""The repeat unit that a mistaken input probably means. A hint goes in a message, never a model."""

import re
from collections.abc import Sequence
from functools import cache

from rdkit import Chem

from polytorch.tg.chemistry.chain import HEAD, TAIL, end_atom, smallest_repeat, spell, split
from polytorch.tg.example import example_table

_COMMON = {
    "*CC*": ("PE", "HDPE", "LDPE", "polyethylene"),
    "*CC(*)C": ("PP", "polypropylene"),
    "*CC(*)c1ccccc1": ("PS",),
    "*CC(*)Cl": ("PVC",),
    "*CC(*)(C)C(=O)OC": ("PMMA",),
    "*CC(*)C#N": ("PAN",),
    "*CC(*)O": ("PVOH", "poly(vinyl alcohol)"),
    "*CC(*)OC(C)=O": ("PVAc",),
    "*CC(*)(F)F": ("PVDF",),
    "*C(F)(F)C(*)(F)F": ("PTFE", "polytetrafluoroethylene"),
    "*CO*": ("POM", "polyoxymethylene"),
    "*CCO*": ("PEO", "PEG", "poly(ethylene oxide)", "poly(ethylene glycol)"),
    "*O[Si](*)(C)C": ("PDMS", "polydimethylsiloxane"),
    "*OC(C)C(*)=O": ("PLA", "poly(lactic acid)", "polylactide"),
    "*OCCCCCC(*)=O": ("PCL", "polycaprolactone"),
    "*OCCOC(=O)c1ccc(C(*)=O)cc1": ("PET", "poly(ethylene terephthalate)"),
    "*OCCCCOC(=O)c1ccc(C(*)=O)cc1": ("PBT", "poly(butylene terephthalate)"),
    "*Oc1ccc(C(C)(C)c2ccc(OC(*)=O)cc2)cc1": ("PC", "bisphenol A polycarbonate"),
    "*Oc1ccc(Oc2ccc(C(=O)c3ccc(*)cc3)cc2)cc1": ("PEEK", "poly(ether ether ketone)"),
    "*NCCCCCC(*)=O": ("PA6", "nylon 6"),
    "*NCCCCCCNC(=O)CCCCC(*)=O": ("PA66", "nylon 6,6"),
}

_DOUBLE_BOND = Chem.MolFromSmarts("[CX3]=!@[CX3]")
_DIENE = Chem.MolFromSmarts("[CH2]=[CX3;!R]-[CX3;!R]=[CH2]")
# The bond that opens in an epoxide, and in a strained lactone or lactam
_RING_OPENING = Chem.MolFromSmarts(
    "[$([O;r3](C)C),$([O,NH;r4,r6,r7;R1]([CX4])C=O)]-@[$([CH2;r3]),$(C=O)]"
)


def from_name(name: str) -> str | None:
    return _names().get(_plain(name))


def from_mixture(smiles: str) -> str | None:
    """The one fragment with ends, beside a solvent or an additive."""
    chains = [fragment for fragment in smiles.split(".") if "*" in fragment]
    plain = len(chains) == 1 and chains[0].count("*") == 2 and not re.search(r"[+-]\d?]", smiles)
    return chains[0] if plain and Chem.MolFromSmiles(chains[0]) else None


def from_monomer(monomer: Chem.Mol) -> str | None:
    """By addition across a lone C=C, by 1,4-addition, or by opening a ring."""
    unit = Chem.RWMol(monomer)
    Chem.RemoveStereochemistry(unit)
    double_bonds = unit.GetSubstructMatches(_DOUBLE_BOND)
    if len(double_bonds) == 1:
        ends = double_bonds[0]
        unit.GetBondBetweenAtoms(*ends).SetBondType(Chem.BondType.SINGLE)
    elif len(double_bonds) == 2 and (diene := unit.GetSubstructMatch(_DIENE)):
        ends = diene[0], diene[3]
        for i, order in enumerate(("SINGLE", "DOUBLE", "SINGLE")):
            unit.GetBondBetweenAtoms(*diene[i : i + 2]).SetBondType(Chem.BondType.names[order])
    elif unit.GetRingInfo().NumRings() == 1 and (ends := unit.GetSubstructMatch(_RING_OPENING)):
        unit.RemoveBond(*ends)
    else:
        return None
    return _with_ends(unit, ends, (HEAD, TAIL))


def from_radical(mol: Chem.Mol) -> str | None:
    """With one end marked, the other is plain if one atom has a free valence."""
    free = [atom.GetIdx() for atom in mol.GetAtoms() if atom.GetNumRadicalElectrons() == 1]
    (end,) = (atom for atom in mol.GetAtoms() if atom.GetAtomicNum() == 0)
    if len(free) != 1 or [bond.GetBondTypeAsDouble() for bond in end.GetBonds()] != [1]:
        return None
    unit = Chem.RWMol(mol)
    unit.GetAtomWithIdx(free[0]).SetNumRadicalElectrons(0)
    return _with_ends(unit, free, (TAIL,))


def _with_ends(unit: Chem.RWMol, atoms: Sequence[int], labels: Sequence[int]) -> str:
    for label, atom in zip(labels, atoms, strict=True):
        unit.AddBond(atom, unit.AddAtom(end_atom(label)), Chem.BondType.SINGLE)
    Chem.SanitizeMol(unit)
    return spell(smallest_repeat(split(unit)))


@cache
def _names() -> dict[str, str]:
    example = example_table()
    named = dict(zip(example["name"], example["smiles"], strict=True))
    named |= {name: smiles for smiles, names in _COMMON.items() for name in names}
    return {_plain(name): smiles for name, smiles in named.items()}


def _plain(name: str) -> str:
    return re.sub(r"[\s()\[\],-]", "", name).lower()
