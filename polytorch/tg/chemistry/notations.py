"""The other ways to write a polymer, as SMILES: a name, a BigSMILES, or its monomers."""

import re

from rdkit import Chem

from polytorch.errors import InputError
from polytorch.tg.chemistry import monomers, names

MONOMER = "monomer:"  # marks what follows as one monomer, or as two that a dot separates
MAX_MONOMER_ATOMS = 200

_has_ends = re.compile(r"\*|\[(Ce|Th|Lr)\b").search
_STOCHASTIC_OBJECT = re.compile(r"\{([^{}]*)\}")
_DESCRIPTOR = re.compile(r"\[?([$<>])(?:\d*\])?")
_TERMINAL = re.compile(r"^\[[$<>]?\d*\](.*)\[[$<>]?\d*\]$")


def is_plain_smiles(text: str) -> bool:
    """Whether a text is, or tries to be, the SMILES of a repeat unit."""
    return bool(_has_ends(text))


def as_smiles(text: str) -> str:
    """The repeat unit that a text stands for. Any other text is returned as it is."""
    if text.lower().startswith(MONOMER):
        return _from_monomers(text[len(MONOMER) :].strip())
    if is_plain_smiles(text):
        return text
    if known := names.meanings(text):
        return _only(known, text)
    return _from_bigsmiles(text) if _STOCHASTIC_OBJECT.search(text) else text


def _from_monomers(text: str) -> str:
    if known := names.of_monomer(text):
        return _only(known, text)
    mol = " " not in text and Chem.MolFromSmiles(text)
    if not (text and mol) or mol.GetNumAtoms() > MAX_MONOMER_ATOMS or is_plain_smiles(text):
        raise InputError(
            f"{text!r} is neither a known monomer nor the SMILES of one, of up to "
            f"{MAX_MONOMER_ATOMS} atoms. Write it as in C=Cc1ccccc1, and a pair with a dot between."
        )
    if polymers := monomers.polymers(mol):
        return _only(polymers, text)
    raise InputError(
        f"{text!r} gives no linear polymer by addition, ring opening or step growth. A diacid, "
        "diol or diamine needs its partner, as in A.B. Or write the repeat unit, with two *."
    )


def _from_bigsmiles(text: str) -> str:
    """One stochastic object, with one repeat unit or two that alternate. End groups are dropped."""
    first, *others = _STOCHASTIC_OBJECT.findall(text)
    listed = first.replace(" ", "")
    units = _TERMINAL.sub(r"\1", listed).partition(";")[0].split(",")
    if len(_DESCRIPTOR.findall(units[0])) < 2:  # the first version had no terminal descriptors
        units = listed.partition(";")[0].split(",")
    kinds = sorted("".join(_DESCRIPTOR.findall(unit)) for unit in units)
    written = [_DESCRIPTOR.sub("*", unit) for unit in units]
    if not others and text.count("{") == 1:
        if kinds in (["$$"], ["<>"], ["><"]):
            return written[0]
        if kinds == ["<<", ">>"] and all(halves := [Chem.MolFromSmiles(unit) for unit in written]):
            return Chem.MolToSmiles(next(monomers.joined(*halves)))
    raise InputError(
        f"{text!r} is not the BigSMILES of a linear homopolymer, such as {{[][$]CC(Cl)[$][]}}. "
        "For a copolymer, give each unit and its fraction."
    )


def _only(readings: dict[str, str], text: str) -> str:
    if len(readings) > 1:
        listed = " or ".join(f"{smiles} ({words})" for smiles, words in readings.items())
        raise InputError(f"{text!r} can mean {listed}. Give the repeat unit of the one you mean.")
    return next(iter(readings))
