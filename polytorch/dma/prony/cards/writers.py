"""Abaqus and ANSYS input for a material. docs/prony.md gives the manuals' conventions.

Both solvers get instantaneous elastic constants, and each term's share of them. Shear and bulk
get the same shares, which keeps Poisson's ratio constant, so that E(t) and G(t) are both exact.
An Arrhenius law is written in WLF's form: the solvers' own need model-wide settings for absolute
zero and the gas constant, and are silently wrong where a model has others.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polytorch import __version__
from polytorch.dma.prony.cards.material import Material
from polytorch.dma.prony.cards.options import SECONDS, CardOptions

EASY_SHARE = 0.999  # ANSYS's manual warns of poor convergence where the shares sum to more


@dataclass(frozen=True)
class Cards:
    abaqus: str
    ansys: str
    material: Material
    notes: list[str]  # also at the top of each card


class _Constants(NamedTuple):
    young: float
    poisson: float
    terms: list[tuple[float, float]]  # share and relaxation time
    wlf: tuple[float, float, float] | None  # reference temperature, C1, C2


def write_cards(
    material: Material, options: CardOptions, sources: Sequence[str], superposes: bool
) -> Cards:
    constants, notes = _constants(material, options), _notes(material, options)
    if not superposes:
        notes.append("Superposition does not hold at all of the measured temperatures.")
    origin = f" from {sources[0]}" + " and others" * (len(sources) > 1) if sources else ""
    comments = [_plain(line) for line in (f"Written by polytorch {__version__}{origin}", *notes)]
    abaqus = [*(f"** {line}" for line in comments), *_abaqus(constants, options.name)]
    ansys = [*(f"! {line}" for line in comments), *_ansys(constants, options.number)]
    return Cards("\n".join(abaqus) + "\n", "\n".join(ansys) + "\n", material, notes)


def _constants(material: Material, options: CardOptions) -> _Constants:
    (stress, temperature, time), spectrum, law = options.system, material.spectrum, material.law
    to_young = 2 * (1 + options.poisson) if options.mode == "G" else 1
    shares = spectrum.moduli_Pa / spectrum.instantaneous_Pa
    reference = material.reference_K / temperature.scale - temperature.offset
    return _Constants(
        to_young * spectrum.instantaneous_Pa / stress.scale,
        options.poisson,
        list(zip(shares, 10**spectrum.log_tau / SECONDS[time], strict=True)),
        (round(reference, 9), law.c1, law.c2_K / temperature.scale) if law else None,
    )


def _abaqus(constants: _Constants, name: str) -> list[str]:
    lines = [
        f"*MATERIAL, NAME={name}",
        "*ELASTIC, MODULI=INSTANTANEOUS",
        _fields(constants.young, constants.poisson),
        "*VISCOELASTIC, TIME=PRONY",
        *(_fields(share, share, tau) for share, tau in constants.terms),
    ]
    return [*lines, "*TRS, DEFINITION=WLF", _fields(*constants.wlf)] if constants.wlf else lines


def _ansys(constants: _Constants, number: int) -> list[str]:
    lines = [
        f"MP,EX,{number},{_fields(constants.young)}",
        f"MP,PRXY,{number},{_fields(constants.poisson)}",
    ]
    for kind in ("SHEAR", "BULK"):
        lines.append(f"TB,PRONY,{number},1,{len(constants.terms)},{kind}")
        lines += [f"TBDATA,{2 * i + 1},{_fields(*term)}" for i, term in enumerate(constants.terms)]
    if constants.wlf:
        lines += [f"TB,SHIFT,{number},1,3,WLF", f"TBDATA,1,{_fields(*constants.wlf)}"]
    return lines


def _fields(*values: float) -> str:
    """Abaqus reads 20 characters of a number."""
    return ",".join(f"{value:.14g}" for value in values)


def _notes(material: Material, options: CardOptions) -> list[str]:
    unit, spectrum, law = options.system.temperature, material.spectrum, material.law

    def degrees(kelvin: float) -> str:
        return f"{kelvin / unit.scale - unit.offset:.1f} {unit.symbol}"

    storage, loss = material.error_percent
    low, high = map(degrees, material.measured_K)
    notes = [
        f"Units: {', '.join(options.symbols)}. The model must use the same.",
        f"{len(spectrum)} terms fitted to {options.mode}, with a constant Poisson's ratio of "
        f"{options.poisson:g}.",
    ]
    if law:
        form = " in WLF form" * (law.name != "WLF")
        notes += [
            f"{law.name} shift law{form}, for {low} to {high}. Its pole is at "
            f"{degrees(law.reference_K - law.c2_K)}.",
            "Give the model a temperature, or the solver takes its own default.",
        ]
    else:
        notes.append(f"No shift law: valid at {degrees(material.reference_K)} only.")
    where = "at the measured rows" if law else "on the master curve"
    notes.append(f"Mean error {where}: {storage:.1f}% in storage, {loss:.1f}% in loss.")
    if spectrum.moduli_Pa.sum() > EASY_SHARE * spectrum.instantaneous_Pa:
        notes.append(f"The shares sum to over {EASY_SHARE}: long time steps may converge poorly.")
    return notes


def _plain(text: str) -> str:
    """One short ASCII line, free of APDL's `$` (next command) and `%name%` (substitution)."""
    text = unicodedata.normalize("NFKC", text).replace("°", "deg")
    return re.sub(r"[^\w .,:'()/+-]", "_", text.replace("%", " percent"), flags=re.ASCII)[:200]
