"""What each descriptor measures, in a chemist's words."""

import re
from collections.abc import Collection, Iterable
from functools import cache

# The first pattern that occurs in a descriptor's name gives its words.
_WORDS = {
    "unlisted": "unusual groups",
    "fluorine|n_F": "fluorine content",
    "halogen|n_Cl": "chlorine, bromine or iodine content",
    "silicon|siloxane": "silicon content",
    "phosphorus": "phosphorus content",
    "sulfonyl": "S=O or P=O groups",
    "sulfur": "sulfur content",
    "nitrogen|n_N": "nitrogen content",
    "oxygen|n_O": "oxygen content",
    "H_per_atom|n_H": "hydrogen content",
    "donor|hydroxyl": "hydrogen bonding",
    "imide": "imide groups",
    "amide": "amide groups",
    "nitrile": "nitrile groups",
    "carbonic": "carbonate, urethane or urea groups",
    "ester": "ester groups",
    "ether|swivels": "ether and similar links",
    "carbonyl": "carbonyl groups",
    "alkene": "double bonds",
    "heteroaromatic": "heteroaromatic rings",
    "hetero": "heteroatoms",
    "fused": "fused rings",
    "alicyclic|puckering": "saturated rings",
    "para_rings|bent_rings|biaryl|aryl_hinges": "rings in the main chain",
    "aromatic": "aromatic rings",
    "ring": "ring content",
    "methylene|unbranched|plain_hinges": "runs of CH2",
    "methyl": "methyl groups",
    "tertiary|quaternary|branches|chi": "branching",
    "substituted|symmetric|vinylidene|vicinal|spacer|grafts": "main-chain substitution",
    "crowd|ortho|blocked|ease": "steric hindrance",
    "polar|charge|dipoles|solubility|cohesive": "polarity",
    "bulk|side_atoms|main_atoms": "side-group size",
    "joints": "side-chain length",
    "rotatable|freedom|rigid|entanglement": "chain flexibility",
    "density|packing|atom_mass|volume_per_atom": "density",
    "n_C|weight|volume|log_atoms|log_length": "repeat size",
}


def in_words(names: Iterable[str], descriptors: Collection[str]) -> str:
    """Inputs as a phrase, such as "polarity and branching". Other columns keep their names."""
    *others, last = dict.fromkeys(_words(name) if name in descriptors else name for name in names)
    return f"{', '.join(others)} and {last}" if others else last


@cache
def _words(name: str) -> str:
    return next(words for pattern, words in _WORDS.items() if re.search(pattern, name))
