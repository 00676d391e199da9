"""The branches of COMSOL's generalised Maxwell model, for "Load from File" under their table.

That button takes bare columns of numbers, so all else is in a second file. COMSOL takes a bare
number to be in SI units.
"""

from collections.abc import Sequence

from polytorch.dma.prony.cards.comments import commented
from polytorch.dma.prony.cards.constants import Constants
from polytorch.dma.prony.cards.options import CardOptions

UNITS = "Pa,K,s"


def write(
    constants: Constants, options: CardOptions, header: Sequence[str]
) -> dict[str, list[str]]:
    settings = [
        *commented(header, "%"),
        "Linear Elastic Material, specified by bulk modulus and shear modulus:",
        f"  K = {constants.bulk:.14g}[Pa]",
        f"  G = {constants.long_term_shear:.14g}[Pa]",
        "Viscoelasticity, Generalized Maxwell, with deviatoric viscoelastic strains:",
        "  Clear the table of branches, and load comsol.txt (shear modulus, relaxation time).",
    ]
    if constants.wlf:
        reference, c1, c2 = constants.wlf
        settings += [
            "Thermal Effects, with the shift function Williams-Landel-Ferry:",
            f"  Tref = {reference:.14g}[K]",
            f"  C1 = {c1:.14g}",
            f"  C2 = {c2:.14g}[K]",
        ]
    terms = zip(constants.shear_moduli, constants.times, strict=True)
    branches = [f"{modulus:.14g} {time:.14g}" for modulus, time in terms]
    return {"comsol.txt": branches, "comsol_settings.txt": settings}
