"""The names under which DMA quantities appear, and how any two moduli give the others."""

import re
from collections.abc import Callable, Collection, Iterable

import numpy as np

from polytorch.errors import InputError
from polytorch.io.tables.blocks import Block
from polytorch.io.tables.columns import Values
from polytorch.io.tables.headings import Heading, Name, Vocabulary
from polytorch.io.tables.options import column_option

_TEMPERATURE = "temp(?:[eé]rat(?:ure?|ura))?"
_DELTA = "(?:delta|δ|d)"


def _modulus(word: str, symbol: str) -> str:
    """`storage`, `Shear storage modulus`, `E_storage`, `G'` or `Storage modulus E'`."""
    named = f"(?:[eg]|shear|tensile|flexural)?(?:{word})(?:shear)?(?:mod(?:ul(?:us)?)?)?"
    return f"{named}(?:,?[eg](?:{symbol})?)?|(?:modulus)?[eg](?:{symbol})(?:{named})?"


VOCABULARY = Vocabulary(
    (
        Name("temperature", "temperature", f"(?:sample|specimen)?{_TEMPERATURE}t?|tsample"),
        Name("temperature", "temperature", "ts?", symbol=True),
        Name("temperature", "temperature", "tr|tset", symbol=True, fallback=True),
        Name("temperature", "temperature", f"(?:set|program){_TEMPERATURE}", fallback=True),
        Name("frequency", "frequency", "(?:ang(?:ular)?)?fr[eé]q(?:uen(?:cy|ce|z))?[fω]?|omega|ω"),
        Name("frequency", "frequency", "f|w", symbol=True),
        Name("storage", "modulus", _modulus("stor(?:age)?|elastic|speicher", "'|prime|p")),
        Name("loss", "modulus", _modulus("loss|viscous|verlust", "''|doubleprime|pp")),
        Name("complex", "modulus", _modulus("complex", r"\*|star|abs")),
        Name("tan_delta", "number", f"(?:tan|tg){_DELTA}|loss(?:factor|tangent)(?:tan{_DELTA})?"),
        Name("tan_delta", "number", "tan|damping(?:factor)?|verlustfaktor", fallback=True),
        Name("delta", "angle", f"(?:phase(?:shift)?|loss)angle{_DELTA}?|delta|δ"),
        Name("delta", "angle", "phase(?:shift|lag)?", fallback=True),
        Name("mode", "text", "mode"),
        Name("shift", "number", "(?:log)?at(?:xvariable)?|shift(?:factor)?"),
    )
)

# (storage, loss) from each pair of roles, the best conditioned pair first.
PAIRS: dict[tuple[str, str], Callable[[Values, Values], tuple[Values, Values]]] = {
    ("storage", "loss"): lambda storage, loss: (storage, loss),
    ("storage", "tan_delta"): lambda storage, tan: (storage, storage * tan),
    ("loss", "tan_delta"): lambda loss, tan: (loss / tan, loss),
    ("complex", "tan_delta"): lambda size, tan: _from_polar(size, tan),
    ("storage", "delta"): lambda storage, delta: (storage, storage * _tan(delta)),
    ("loss", "delta"): lambda loss, delta: (loss / _tan(delta), loss),
    ("complex", "delta"): lambda size, delta: _from_polar(size, _tan(delta)),
    ("loss", "complex"): lambda loss, size: (_other_leg(size, loss), loss),
    ("storage", "complex"): lambda storage, size: (storage, _other_leg(size, storage)),
}
MODULI = frozenset(role for pair in PAIRS for role in pair)

MODES = {
    "": "",
    **dict.fromkeys(["e", "tension", "tensile", "compression", "bending", "flexural"], "E"),
    **dict.fromkeys(["g", "shear", "torsion"], "G"),
}
_MODE = re.compile(
    r"shear|tensile|flexural"
    r"|^[eg](?=stor|loss|complex|star|abs|prime|doubleprime|pp?$)"
    r"|(?<!storag)[eg](?=['*])|(?<=modulus)[eg]$"
)


def pairs_among(roles: Iterable[str]) -> list[tuple[str, str]]:
    present = set(roles)
    return [pair for pair in PAIRS if present.issuperset(pair)]


def no_moduli(block: Block, roles: Collection[str], condition: str = "") -> InputError:
    lacking = "loss" if "storage" in roles else "storage"
    return block.lacks(
        f"{lacking} modulus" + f" at {condition}" * bool(condition),
        "It needs a modulus, and one more of storage, loss, complex, tan_delta and delta. "
        f"Name a column with {column_option(lacking)}",
    )


def mode_of(heading: Heading) -> str:
    """`E` or `G` where the name of a modulus tells, and otherwise empty."""
    if heading.kind != "modulus":
        return ""
    found = _MODE.search(heading.stem)
    return MODES[found[0]] if found else ""


def _tan(delta: Values) -> Values:
    """Negative outside 0° to 90°, where no passive material lies, so that the row is left out."""
    return np.where(np.abs(delta) >= np.pi / 2, -1, np.tan(delta))


def _from_polar(size: Values, tan: Values) -> tuple[Values, Values]:
    storage = size / np.hypot(1, tan)
    return storage, storage * tan


def _other_leg(size: Values, leg: Values) -> Values:
    return np.sqrt(np.maximum(np.sign(size) * size**2 - leg**2, 0))
