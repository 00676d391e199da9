"""The repeat units that monomers give, by addition, by opening a ring, or in steps."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import permutations

from rdkit import Chem
from rdkit.Chem import rdChemReactions

from polytorch.tg.chemistry.chain import HEAD, TAIL, smallest_repeat, spell, split

_ADD = ">>[#0][C:1]-[C:2][#0]"
_OPEN = ">>([#0][*:1].[*:2][#0])"
# Of these, only the first that applies is used: an acrylate's inner double bond stays as it is.
_ADDITIONS = (
    {
        "1,4-addition": "[CH2:1]=[C;!R:2]-[C;!R:3]=[C:4]>>[#0][C:1]-[C:2]=[C:3]-[C:4][#0]",
        "addition": f"[CH2:1]=[CX3:2]{_ADD}",
    },
    {"addition": f"[CX3:1]=!@[CX3:2]{_ADD}"},
    {
        "addition": f"[CX3:1]=@[CX3:2]{_ADD}",
        "ring-opening metathesis": "[CH;$(C[CX4]):1]=@[CH;$(C[CX4]):2]>>([#0]=[C:1].[C:2]=[#0])",
    },
)
_RING_OPENINGS = (
    f"[O;r3,r4;!$(OC=O):1]-@[CH2:2]{_OPEN}",  # epoxides and oxetanes
    f"[O;$(O1[CH2][CH2][CH2][CH2]1):1]-@[C:2]{_OPEN}",  # tetrahydrofuran
    f"[O,NH;R1;$(*[CX4]):1]-@[C;$(C=O);!$(C@O@C=O):2]{_OPEN}",  # lactones, lactams and carbonates
    "[O,NX3:1]-@C(=O)-@O-@[C:2]=[O:3]>>([#0][*:1].[#0][C:2]=[O:3])",  # carboxyanhydrides lose CO₂
    f"[O:1]-@[Si:2]{_OPEN}",
)

# Each of these turns a reactive group into a chain end.
_ACID = "[C:1](=[O:2])-!@[OH,Cl]>>[C:1](=[O:2])[#0]"
_ESTER = "[C:1](=[O:2])-!@O[$([CH3]),$([CH2][CH3])]>>[C:1](=[O:2])[#0]"
_ISOCYANATE = "[N:1]=[C:2]=[O:3]>>[N:1]-[C:2](=[O:3])[#0]"
_ALCOHOL_OR_AMINE = "[$([OH][#6]),$([NH2][#6]),$([NH;R]);!$(*C=O);!$(*[#0]):1]>>[*:1][#0]"
_ANHYDRIDE = "[C:1](=[O:2])-@O-@[C:3]=[O:4]>>[C:1](=[O:2])N([#0])[C:3]=[O:4]"
_ANHYDRIDE_AS_DIACID = "[C:1](=[O:2])-@O-@[C:3]=[O:4]>>([C:1](=[O:2])[#0].[#0][C:3]=[O:4])"
_ALCOHOL = "[OH;$(O[#6]);!$(OC=O):1]>>[*:1][#0]"
_AMINE_OF_IMIDE = "[#6;!$(C=O):1][NH2]>>[#6:1][#0]"
_PARTNERS = (
    *((group, _ALCOHOL_OR_AMINE) for group in (_ACID, _ESTER, _ISOCYANATE)),
    (_ANHYDRIDE, _AMINE_OF_IMIDE),
    (_ANHYDRIDE_AS_DIACID, _ALCOHOL),
)

_CROSSLINKER = Chem.MolFromSmarts("[CH2]=[CX3;!$(C-C=C)].[CH2]=[CX3]")


def polymers(monomers: Chem.Mol) -> dict[str, str]:
    """The SMILES of each linear polymer that one monomer or a pair can give, with its route.

    Each is written as the unit that one molecule of each monomer adds to the chain.
    """
    parts = Chem.GetMolFrags(monomers, asMols=True)
    routes = _of_one(*parts) if len(parts) == 1 else _of_pair(parts) if len(parts) == 2 else ()
    distinct = {_canonical(unit): (Chem.MolToSmiles(unit), route) for unit, route in routes}
    return dict(distinct.values())


def _of_one(monomer: Chem.Mol) -> Iterator[tuple[Chem.Mol, str]]:
    if monomer.HasSubstructMatch(_CROSSLINKER):
        return
    for rivals in _ADDITIONS:
        added = [(unit, route) for route, how in rivals.items() for unit in _products(how, monomer)]
        if added:
            yield from added
            break
    for opening in _RING_OPENINGS:
        yield from ((unit, "ring opening") for unit in _products(opening, monomer))
    acid = _capped(_ACID, monomer)
    if len(_ends(acid)) == 1 and len(_ends(unit := _capped(_ALCOHOL_OR_AMINE, acid))) == 2:
        yield unit, "condensation"


def _of_pair(monomers: Iterable[Chem.Mol]) -> Iterator[tuple[Chem.Mol, str]]:
    for first, second in permutations(monomers):
        for its_group, partners_group in _PARTNERS:
            halves = _capped(its_group, first), _capped(partners_group, second)
            if all(len(_ends(half)) == 2 for half in halves):
                yield from ((unit, "step growth") for unit in joined(*halves))


def joined(first: Chem.Mol, second: Chem.Mol) -> Iterator[Chem.Mol]:
    """The two units in which two halves, each with two ends, can follow each other."""
    for end in _ends(second):
        halves = Chem.Mol(first), Chem.Mol(second)
        halves[0].GetAtomWithIdx(_ends(first)[0]).SetAtomMapNum(1)
        halves[1].GetAtomWithIdx(end).SetAtomMapNum(1)
        yield Chem.molzip(*halves)


def _capped(reaction: str, mol: Chem.Mol) -> Chem.Mol:
    """The molecule once every group of one kind has reacted."""
    plain = Chem.Mol(mol)
    Chem.Kekulize(plain, clearAromaticFlags=True)  # RDKit takes some anhydrides for aromatic rings
    products = _products(reaction, plain)
    return _capped(reaction, products[0]) if products else mol


def _products(reaction: str, mol: Chem.Mol) -> list[Chem.Mol]:
    products = [product for (product,) in _reaction(reaction).RunReactants((mol,))]
    return [p for p in products if not Chem.SanitizeMol(p, catchErrors=True)]


@cache
def _reaction(smarts: str) -> rdChemReactions.ChemicalReaction:
    return rdChemReactions.ReactionFromSmarts(smarts)


def _ends(mol: Chem.Mol) -> list[int]:
    return [atom.GetIdx() for atom in mol.GetAtoms() if atom.GetAtomicNum() == 0]


def _canonical(unit: Chem.Mol) -> str:
    unit = Chem.MolFromSmiles(Chem.MolToSmiles(unit, isomericSmiles=False))
    for end, label in zip(_ends(unit), (HEAD, TAIL), strict=True):
        unit.GetAtomWithIdx(end).SetIsotope(label)
    return spell(smallest_repeat(split(unit)))
