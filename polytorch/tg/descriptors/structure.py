"""The `default` descriptors: what stiffens, loosens or binds a chain, for its size.

Each is a smooth function of ratios: to the repeat's heavy atoms, or to its length, the bonds along
its main chain. None is a size, a least or a greatest, so a trace of comonomer in a long repeat
moves each by a trace. The constants are rough by design, and none was fitted; the networks weigh
the results.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from polytorch.tg.chemistry.chain import Chain
from polytorch.tg.chemistry.graph import Atom
from polytorch.tg.descriptors.groups import Group, cohesive_energy, vdw_volume
from polytorch.tg.descriptors.shares import shares

Values = Iterator[tuple[str, float]]

# How much room an atom takes beside a bond, where carbon takes 1.
_BULK = {"F": 0.6, "O": 0.7, "N": 0.9, "S": 1.2, "Si": 1.3, "Cl": 1.3, "Br": 1.6, "I": 2.0}
# Pauling's electronegativities, less carbon's. The other elements count as carbon.
_PULL = {"N": 0.49, "O": 0.89, "F": 1.43, "Si": -0.65, "Cl": 0.61, "Br": 0.41}


VOLUME_AT_298K = 1.6  # of an amorphous polymer, in van der Waals volumes, by van Krevelen's rule
RIGID_CROWDING = 9.0  # a chain that cannot turn is like a very crowded one


@dataclass(frozen=True)
class Repeat:
    """A repeat's heavy atoms, sorted as the descriptors count them."""

    atoms: list[Atom]
    main: list[Atom]
    side: list[Atom]
    length: int
    # Each rotatable bond stands here twice, once from either end. In a repeat of two main-chain
    # atoms, two bonds join the same pair.
    main_hinges: list[tuple[Atom, Atom]]
    side_hinges: list[tuple[Atom, Atom]]
    freedom: dict[tuple[Atom, Atom], float]  # of each of those

    @classmethod
    def of(cls, chain: Chain, graph: dict[int, Atom]) -> Self:
        atoms = list(graph.values())
        hinges = [(atom, other) for atom in atoms for other in atom.hinges]
        return cls(
            atoms,
            main=[atom for atom in atoms if atom.backbone],
            side=[atom for atom in atoms if not atom.backbone],
            length=len(chain.path) - 1,
            main_hinges=[(a, b) for a, b in hinges if a.backbone and b.backbone],
            side_hinges=[(a, b) for a, b in hinges if not (a.backbone and b.backbone)],
            freedom={(a, b): _freedom(a, b) for a, b in hinges},
        )


def structure(chain: Chain, graph: dict[int, Atom], groups: list[Group]) -> dict[str, float]:
    """The descriptors by name. `graph` and `groups` are those of `chain`."""
    repeat = Repeat.of(chain, graph)
    volume, energy = vdw_volume(groups), cohesive_energy(groups, chain)
    sections = (
        _size_and_cohesion(repeat, volume, energy),
        _flexibility(repeat, volume, energy),
        _kinds_of_hinge(repeat),
        _hindrance(repeat),
        _substitution(repeat),
        _side_chains(repeat),
        shares(repeat.atoms),
        _linkage(chain, graph),
        [("unlisted_share", sum(not group.listed for group in groups) / len(graph))],
    )
    return {name: float(value) for section in sections for name, value in section}


def _size_and_cohesion(repeat: Repeat, volume: float, energy: float) -> Values:
    atoms, n = repeat.atoms, len(repeat.atoms)
    mass = sum(atom.mass for atom in atoms)
    yield "main_atoms", len(repeat.main) / n
    yield "log_side_atoms", math.log1p(len(repeat.side) / repeat.length)
    yield "log_atom_mass", math.log(mass / n)
    yield "log_density", math.log(mass / (VOLUME_AT_298K * volume))
    yield "solubility_parameter", math.sqrt(energy / (VOLUME_AT_298K * volume))
    yield "H_per_atom", sum(atom.hydrogens for atom in atoms) / n
    yield "chi0_per_atom", sum(atom.degree**-0.5 for atom in atoms) / n
    bonds = sum((atom.degree * bond.to.degree) ** -0.5 for atom in atoms for bond in atom.bonds)
    yield "chi1_per_atom", bonds / 2 / n
    yield "vdw_volume_per_atom", volume / n
    yield "cohesive_energy_per_atom", energy / n
    yield "charge", sum(map(_charge, atoms)) / n
    yield "dipoles", sum(_charge(a) for a in atoms if a.degree == 1 and _is_lone_end(a)) / n


def _flexibility(repeat: Repeat, volume: float, energy: float) -> Values:
    n, mass = len(repeat.atoms), sum(atom.mass for atom in repeat.atoms)
    parts = repeat.main_hinges, repeat.side_hinges
    rotatable = [len(hinges) / 2 for hinges in parts]
    free = [sum(map(repeat.freedom.__getitem__, hinges)) / 2 for hinges in parts]
    for name, (main, side) in (("rotatable", rotatable), ("freedom", free)):
        yield name, (main + side) / n
        yield f"main_{name}", main / n
        yield f"side_{name}", side / n
        yield f"main_{name}_per_length", main / repeat.length
    yield "root_freedom", math.sqrt(sum(free) / n)

    # After Schneider's mass per flexible bond. A rigid rod counts as having a few.
    yield "log_mass_per_rotatable", math.log(mass / (sum(rotatable) + n / 50))
    yield "log_mass_per_main_rotatable", math.log(mass / (rotatable[0] + n / 50))
    yield "log_volume_per_freedom", math.log(volume / (sum(free) + n / 50))
    yield "log_energy_per_rotatable", math.log(energy / (sum(rotatable) + n / 20))
    yield "log_rigid_piece", sum(size * math.log(size) for size in _rigid_pieces(repeat.atoms)) / n


def _kinds_of_hinge(repeat: Repeat) -> Values:
    """A rotatable bond loosens a chain most between two links such as CH₂ or O, least at a ring."""
    n, main = len(repeat.atoms), repeat.main_hinges
    for name, hinges in (("main", main), ("side", repeat.side_hinges)):
        yield f"{name}_plain_hinges", sum(_is_plain(a) and _is_plain(b) for a, b in hinges) / 2 / n
    yield "main_aryl_hinges", sum(a.aromatic for a, _ in main) / n
    yield "main_hetero_hinges", sum("C" not in (a.symbol, b.symbol) for a, b in main) / 2 / n
    yield (
        "main_blocked_hinges",
        sum(_ortho(a) * _ortho(b) for a, b in main if a.rings and b.rings) / 2 / n,
    )
    between_aryls = (all(b.to.aromatic for b in a.bonds) for a in repeat.main if _is_plain(a))
    yield "main_swivels", sum(between_aryls) / n


def _hindrance(repeat: Repeat) -> Values:
    n = len(repeat.atoms)
    main, side = crowdings(repeat.main_hinges), crowdings(repeat.side_hinges)
    yield "uncrowded", sum(1 / crowding for crowding in main + side) / n
    yield "main_uncrowded", sum(1 / crowding for crowding in main) / n
    rigid = repeat.length / 20  # so that the means have a limit where no bond turns
    logs = sum(map(math.log, main)) + rigid * math.log(RIGID_CROWDING)
    yield "log_main_crowding", logs / (len(main) + rigid)
    ease = sum(1 / crowding for crowding in main) + rigid / RIGID_CROWDING
    yield "log_main_ease", math.log(ease / (len(main) + rigid))
    yield "main_ortho", sum(_ortho(a) for a, _ in repeat.main_hinges) / n
    yield "side_ortho", sum(_ortho(a) * 0.75**b.joints for a, b in repeat.side_hinges) / n
    yield "main_biaryl", sum(bool(a.rings and b.rings) for a, b in repeat.main_hinges) / 2 / n


def _substitution(repeat: Repeat) -> Values:
    """Two equal groups on one atom lower Tg, as in polyisobutylene; two unequal ones raise it."""
    groups = {
        atom: [bond.to for bond in atom.bonds if bond.order == 1 and not bond.to.backbone]
        for atom in repeat.main
    }
    pairs = {atom: pair for atom, pair in groups.items() if len(pair) == 2}
    symmetric = [atom for atom, (a, b) in pairs.items() if _kind(a) == _kind(b)]
    counts = {
        "monosubstituted": sum(len(on) == 1 and not atom.aromatic for atom, on in groups.items()),
        "symmetric": len(symmetric),
        "asymmetric": len(pairs) - len(symmetric),
        "vinylidene": sum(
            all(other.degree == 2 for other in atom.neighbours if other.backbone)
            for atom in symmetric
        ),
        "vicinal": sum(
            min(a.degree, b.degree) > 2 and not (a.rings or b.rings) for a, b in repeat.main_hinges
        ),
        "spacer": sum(group.degree == 2 for on in groups.values() for group in on),
        "siloxane": sum(a.symbol == "Si" and b.symbol in ("O", "N") for a, b in repeat.main_hinges),
    }
    for name, count in counts.items():
        yield name, count / repeat.length


def _side_chains(repeat: Repeat) -> Values:
    """Bulk beside the main chain stiffens it, and bulk on a long tether plasticises it."""
    n = len(repeat.atoms)
    for depth in (1, 2, 3, 4):
        shell = [atom for atom in repeat.side if atom.depth == depth]
        yield f"log_bulk_at_{depth}", math.log1p(sum(map(_bulk, shell)) / repeat.length)
        yield f"branches_at_{depth}", sum(max(atom.degree - 2, 0) for atom in shell) / n
    joints = [atom.joints for atom in repeat.side]
    for count in (0, 1, 2, 3):
        yield f"past_{count}_joints", joints.count(count) / n
    for count in (4, 8):
        yield f"past_{count}_or_more_joints", sum(joint >= count for joint in joints) / n
    yield "log_joints_per_atom", math.log1p(sum(joints) / n)

    hinges = repeat.main_hinges + repeat.side_hinges
    for reach, fading in (("near", 0.5), ("wide", 0.75)):
        weights = {atom: fading**atom.joints for atom in repeat.atoms}
        total = sum(weights.values())
        bulk = sum(weight * _bulk(atom) for atom, weight in weights.items())
        free = sum(weights[a] * repeat.freedom[a, b] for a, b in hinges)
        polar = sum(weight for atom, weight in weights.items() if atom.symbol in ("O", "N", "Cl"))
        yield f"log_{reach}_bulk", math.log(bulk / repeat.length)
        yield f"{reach}_freedom", free / 2 / total
        yield f"{reach}_ring", sum(weight for atom, weight in weights.items() if atom.rings) / total
        yield f"{reach}_polar", polar / total


def _linkage(chain: Chain, graph: dict[int, Atom]) -> Values:
    """Lone rings that carry the main chain straight on, and those that bend it, and small ones."""
    straight = [
        len(ring) == 6 and len(ring.intersection(chain.path)) == 4
        for ring in chain.rings
        if ring <= chain.backbone and all(graph[index].rings == 1 for index in ring)
    ]
    yield "para_rings", straight.count(True) / len(graph)
    yield "bent_rings", straight.count(False) / len(graph)
    yield "five_rings", sum(len(ring) == 5 for ring in chain.rings) / len(graph)


def _freedom(a: Atom, b: Atom) -> float:
    """How easily a rotatable bond turns: 1 in polyethylene, less at branches, least in an amide."""
    if (a.carbonyl and b.symbol == "N") or (b.carbonyl and a.symbol == "N"):
        return 0.2
    return _openness(a) * _openness(b)


def _openness(atom: Atom) -> float:
    if atom.degree == 2 or atom.symbol == "Si":  # its long bonds keep the groups apart
        return 1.0
    if atom.degree == 3:
        return 0.75 if atom.aromatic or atom.carbonyl else 0.55
    return 0.45


def crowdings(hinges: list[tuple[Atom, Atom]]) -> list[float]:
    """For each rotatable bond, the product of the bulk on its two ends."""
    ends = {(a, b): _crowding(a, b) for a, b in hinges}
    return [ends[a, b] * ends[b, a] for a, b in hinges]


def _crowding(atom: Atom, across: Atom) -> float:
    """The bulk on one end of a bond."""
    others = atom.neighbours
    others.remove(across)
    return sum([_BULK.get(other.symbol, 1.0) * (0.7 + 0.3 * other.degree) for other in others])


def _rigid_pieces(atoms: list[Atom]) -> Iterator[int]:
    """The sizes of what is left when every rotatable bond is cut."""
    seen = set()
    for start in atoms:
        if start not in seen:
            seen.add(start)
            piece = [start]
            for atom in piece:
                joined = set(atom.neighbours).difference(atom.hinges, seen)
                seen |= joined
                piece += joined
            yield len(piece)


def _bulk(atom: Atom) -> float:
    return _BULK.get(atom.symbol, 1.0)


def _charge(atom: Atom) -> float:
    own, charge = _PULL.get(atom.symbol, 0), 0.0
    for other, order, _ in atom.bonds:
        if other.symbol != atom.symbol:
            charge += order * (_PULL.get(other.symbol, 0) - own)
    return abs(charge)


def _is_lone_end(atom: Atom) -> bool:
    """An end atom whose dipole no twin cancels: chlorine in PVC, but not fluorine in PTFE."""
    (bond,) = atom.bonds
    twins = sum(other.symbol == atom.symbol for other in bond.to.neighbours) - 1
    return bond.order > 1 or not twins


def _is_plain(atom: Atom) -> bool:
    return atom.degree == 2 and not atom.rings and atom.saturated


def _kind(atom: Atom) -> tuple[str, int, int, bool]:
    return atom.symbol, atom.hydrogens, atom.degree, atom.aromatic


def _ortho(atom: Atom) -> int:
    return atom.rings and sum(bond.in_ring and bond.to.degree > 2 for bond in atom.bonds)
