"""What mixing needs to know of a repeat unit: an identity, a few features and its chemistry."""

import hashlib
import math
from functools import lru_cache

from rdkit import Chem

from polytorch.tg.repeat_unit import RepeatUnit

# Each feature is the share of some atoms that match a pattern, times a factor that makes a
# difference of 1 a large one. Model files hold these features, so they must not change.
_SHARES = [
    (Chem.MolFromSmarts(pattern), where, factor)
    for pattern, where, factor in (
        ("[X4;D4]", "main", 2),  # two side groups on one atom, as in methacrylates
        ("[!#6]", "main", 3),
        ("[R]", "main", 2),
        ("[R]", "side", 2),
        ("[CH2;!R]", "side", 2),
        ("[X4;D4]", "side", 4),
        ("[O,N,n;!H0]", "all", 5),  # donors of hydrogen bonds
        ("[$(O=*)]", "all", 5),
        ("N#C", "all", 5),
        ("[F,Cl,Br,I]", "all", 3),
        ("[O,S;X2;H0;!$(*C=O)]", "all", 4),
        ("[Si]", "all", 3),
    )
]
FEATURES = len(_SHARES) + 2

# The bonds by which a main chain forms. The first pattern that lies along the chain decides.
_LINKAGES = {
    name: Chem.MolFromSmarts(pattern)
    for name, pattern in {
        "siloxane": "[Si]O",
        "phosphazene": "P=N",
        "imide": "[#7;R;$(*(@[#6]=O)@[#6]=O)]!@*",
        "urethane or urea": "N[C;$(C=O)][O,N]",
        "amide": "[C;$(C=O)]N",
        "ester or carbonate": "[C;$(C=O)]O",
        "aromatic ether": "c-[O,S]",
        "aromatic": "a",
        "ether": "[O,S]",
        "other": "[!#6]",
    }.items()
}
_ALKENE = Chem.MolFromSmarts("C=C")
_DIENE_ATOMS = 4


def key(text: str) -> int:
    """A positive 63-bit hash, by which tensors name a unit. It is the same in every process."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1 or 1


@lru_cache(maxsize=2**14)
def features(unit: RepeatUnit) -> tuple[float, ...]:
    """The bulk, stiffness and polarity by which two units resemble each other as comonomers."""
    chain = unit.chain()
    atoms, main = set(chain.atoms), set(chain.backbone)
    side = atoms - main
    parts = {"main": (main, len(main)), "side": (side, len(atoms)), "all": (atoms, len(atoms))}
    shares = []
    for pattern, where, factor in _SHARES:
        part, size = parts[where]
        shares.append(factor * len(part & {match[0] for match in chain.matches(pattern)}) / size)
    side_groups = sum(
        chain.image[neighbour.GetIdx()] in side
        for atom in main
        for neighbour in chain.mol.GetAtomWithIdx(atom).GetNeighbors()
    )
    return (math.log(len(atoms) / len(main)), 2 * side_groups / len(main), *shares)


def polymerisation(unit: RepeatUnit) -> str:
    """The kind of main chain, such as `vinyl` or `amide`. Only units of one kind copolymerise."""
    chain = unit.chain()
    path = set(chain.path[:-1])

    def lies_along_chain(pattern: Chem.Mol) -> bool:
        return any({chain.image.get(a) for a in match} <= path for match in chain.matches(pattern))

    for name, pattern in _LINKAGES.items():
        if lies_along_chain(pattern):
            return name
    return "metathesis" if lies_along_chain(_ALKENE) and len(path) != _DIENE_ATOMS else "vinyl"
