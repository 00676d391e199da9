"""Commands for ANSYS Mechanical APDL, for `/INPUT` in `/PREP7`.

Arrhenius's law is written in WLF's form, so that the card needs no `TOFFST`.
"""

from collections.abc import Sequence

from polytorch.dma.prony.cards.comments import commented
from polytorch.dma.prony.cards.constants import Constants
from polytorch.dma.prony.cards.options import CardOptions

EASY_SHARE = 0.999  # the manual warns of poor convergence where the shares sum to more


def write(
    constants: Constants, options: CardOptions, header: Sequence[str]
) -> dict[str, list[str]]:
    if constants.shares.sum() > EASY_SHARE:
        warning = f"The shares sum to over {EASY_SHARE}: long time steps may converge poorly."
        header = [*header, warning]
    number, terms = options.number, list(zip(constants.shares, constants.times, strict=True))
    lines = [
        *commented(header, "!"),
        f"MP,EX,{number},{_fields(constants.young)}",
        f"MP,PRXY,{number},{_fields(constants.poisson)}",
    ]
    for kind in ("SHEAR", "BULK") if options.constant_poisson else ("SHEAR",):
        lines.append(f"TB,PRONY,{number},1,{len(terms)},{kind}")
        lines += [f"TBDATA,{2 * i + 1},{_fields(*term)}" for i, term in enumerate(terms)]
    if constants.wlf:
        lines += [f"TB,SHIFT,{number},1,3,WLF", f"TBDATA,1,{_fields(*constants.wlf)}"]
    return {"ansys.mac": lines}


def _fields(*values: float) -> str:
    return ",".join(f"{value:.14g}" for value in values)
