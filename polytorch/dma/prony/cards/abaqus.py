"""Abaqus input, for `*INCLUDE`.

Arrhenius's law is written in WLF's form. The solver's own needs model-wide settings for absolute
zero and the gas constant, and is silently wrong where a model has others.
"""

from collections.abc import Sequence

from polytorch.dma.prony.cards.comments import commented
from polytorch.dma.prony.cards.constants import Constants
from polytorch.dma.prony.cards.options import CardOptions


def write(
    constants: Constants, options: CardOptions, header: Sequence[str]
) -> dict[str, list[str]]:
    terms = zip(constants.shares, constants.times, strict=True)
    lines = [
        *commented(header, "**"),
        f"*MATERIAL, NAME={options.name}",
        "*ELASTIC, MODULI=INSTANTANEOUS",
        _fields(constants.young, constants.poisson),
        "*VISCOELASTIC, TIME=PRONY",
        *(_fields(share, share * options.constant_poisson, time) for share, time in terms),
    ]
    if constants.wlf:
        lines += ["*TRS, DEFINITION=WLF", _fields(*constants.wlf)]
    return {"abaqus.inp": lines}


def _fields(*values: float) -> str:
    """Abaqus reads 20 characters of a number."""
    return ",".join(f"{value:.14g}" for value in values)
