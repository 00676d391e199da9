"""LS-DYNA's `*MAT_GENERAL_VISCOELASTIC` (076), for `*INCLUDE`.

The keyword has no long-term shear modulus, so a term with a decay constant of zero stands for it.
Its shift function stays off: docs/prony.md says why.
"""

import re
from collections.abc import Sequence

from polytorch.dma.prony.cards.comments import commented
from polytorch.dma.prony.cards.constants import Constants
from polytorch.dma.prony.cards.options import CardOptions

MOST_TERMS = 17  # the keyword takes 18, with the long-term modulus
FIELD, LINE = 10, 80  # characters


def write(
    constants: Constants, options: CardOptions, header: Sequence[str]
) -> dict[str, list[str]]:
    if options.density is None:
        header = [*header, "Fill in the density RO, or give it with --density."]
    density = "" if options.density is None else _number(options.density)
    terms = zip(constants.shear_moduli[::-1], 1 / constants.times[::-1], strict=True)
    lines = [
        "*KEYWORD",
        *commented(header, "$", LINE),
        "*MAT_GENERAL_VISCOELASTIC",
        _names("mid", "ro", "bulk", "pcf", "ef", "tref", "a", "b"),
        _card(str(options.number), density, _number(constants.bulk), *["0.0"] * 5),
        _names("lcid", "nt", "bstart", "tramp", "lcidk", "ntk", "bstartk", "trampk"),
        _card(*["0", "0", "0.0", "0.0"] * 2),  # no curve to fit, since the terms follow
        _names("gi", "betai"),
        *(_card(*map(_number, term)) for term in [(constants.long_term_shear, 0.0), *terms]),
        "*END",
    ]
    return {"lsdyna.k": lines}


def _card(*fields: str) -> str:
    return "".join(field.rjust(FIELD) for field in fields)


def _names(*names: str) -> str:
    return "$#" + _card(*names)[2:]


def _number(value: float) -> str:
    """With as many digits as fit in a field behind a space, which is four or more."""
    texts = (re.sub(r"e\+?(-?)0?", r"e\1", f"{value:#.{digits}g}") for digits in range(8, 0, -1))
    return next(text for text in texts if len(text) < FIELD)
