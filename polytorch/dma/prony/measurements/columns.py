"""The names under which the quantities of relaxation and creep tests appear."""

import re
from collections.abc import Collection, Iterable

from polytorch.dma.reading import columns as dma
from polytorch.io.tables.headings import Heading, Name, Vocabulary

# Patterns see a name in lower case, without spaces, punctuation or accents.
_TIME = "time|zeit|temps|tiempo|時間|时间"
_KIND = "(?:shear|tensile|flexural|bending|compressive|axial|normal|engineering|eng|true|nominal)?"
_MODULUS = "mod(?:ul(?:us|e)?)?"
_RELAXATION = f"{_KIND}(?:stress)?relax(?:ations?)?{_KIND}(?:{_MODULUS})?"
_COMPLIANCE = f"{_KIND}(?:creep)?{_KIND}compliance|(?:kriech)?nachgiebigkeit|complaisance"

VOCABULARY = Vocabulary(
    (
        Name(
            "time", "time", f"(?:step|interval|decay|relaxation|creep|reduced|shifted)(?:{_TIME})"
        ),
        Name("time", "time", f"(?:elapsed|test|total)?(?:{_TIME})t?", fallback=True),
        Name("time", "time", "t|t/at|tred", symbol=True, fallback=True),
        Name(
            "relaxation", "modulus", f"(?:{_RELAXATION})(?:[eg]t?)?|[eg](?:{_RELAXATION}|rel|r|t)"
        ),
        Name("relaxation", "modulus", f"{_KIND}{_MODULUS}(?:[eg]t?)?", fallback=True),
        Name("relaxation", "modulus", "[eg]", symbol=True, fallback=True),
        Name("compliance", "compliance", f"(?:{_COMPLIANCE})(?:[dj]t?)?|[dj](?:t|creep)"),
        Name("compliance", "compliance", "[dj]", symbol=True),
        Name("creep_modulus", "modulus", f"{_KIND}(?:creep{_MODULUS}|kriechmodul)(?:[eg]c?)?"),
        Name("stress", "modulus", f"{_KIND}(?:stress|(?:schub)?spannung|contrainte)[στ]?|sigma|σ"),
        Name(
            "strain", "strain", f"{_KIND}(?:creep)?(?:strain|dehnung|deformation)[εγ]?|epsilon|[εγ]"
        ),
        *dma.VOCABULARY.names,
    )
)
RESPONSES = ("relaxation", "compliance", "creep_modulus")
ROLES = frozenset({"time", "stress", "strain", *RESPONSES})

_MODES = {
    "G": re.compile(r"shear|schub|[γτ]|^(?:g|j(?:t|creep)?$)|(?:modulus|compliance)[gj]"),
    "E": re.compile(
        r"tensile|flexural|bending|compressive|^(?:e(?!ng|ps)|d(?:t|creep)?$)|(?:modulus|compliance)[ed]"
    ),
}


def is_test(roles: Collection[str]) -> bool:
    """Whether a table with these roles is of a relaxation or creep test, and not an oscillation."""
    has_response = bool(set(RESPONSES) & set(roles)) or {"stress", "strain"} <= set(roles)
    return has_response and not dma.pairs_among(roles)


def mode_of(headings: Iterable[Heading]) -> str:
    """`E` or `G` where the names tell, and otherwise empty."""
    found = (mode for each in headings for mode, named in _MODES.items() if named.search(each.stem))
    return next(found, "")
