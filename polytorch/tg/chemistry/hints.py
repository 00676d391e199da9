"""The repeat unit that a mistaken input probably means. A hint goes in a message, never a model."""

import re

from rdkit import Chem

from polytorch.tg.chemistry.chain import TAIL, end_atom, smallest_repeat, spell, split


def from_mixture(smiles: str) -> str | None:
    """The one fragment with ends, beside a solvent or an additive."""
    chains = [fragment for fragment in smiles.split(".") if "*" in fragment]
    plain = len(chains) == 1 and chains[0].count("*") == 2 and not re.search(r"[+-]\d?]", smiles)
    return chains[0] if plain and Chem.MolFromSmiles(chains[0]) else None


def from_radical(mol: Chem.Mol) -> str | None:
    """With one end marked, the other is plain if one atom has a free valence."""
    free = [atom.GetIdx() for atom in mol.GetAtoms() if atom.GetNumRadicalElectrons() == 1]
    (end,) = (atom for atom in mol.GetAtoms() if atom.GetAtomicNum() == 0)
    if len(free) != 1 or [bond.GetBondTypeAsDouble() for bond in end.GetBonds()] != [1]:
        return None
    unit = Chem.RWMol(mol)
    unit.GetAtomWithIdx(free[0]).SetNumRadicalElectrons(0)
    unit.AddBond(free[0], unit.AddAtom(end_atom(TAIL)), Chem.BondType.SINGLE)
    Chem.SanitizeMol(unit)
    return spell(smallest_repeat(split(unit)))
