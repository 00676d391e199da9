"""Scales in a column's name: `E' (10^6 Pa)`, `tan δ × 100`, `tan δ (%)` and `log E'`."""

import math
import re
from dataclasses import dataclass
from typing import Any

from polytorch.io.tables.numbers import MINUS
from polytorch.io.tables.units import Unit

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_TIMES = r"(?:[×·∙⋅]|(?<![EG])\*|(?<![a-z])x)"
_POWER = re.compile(
    rf"""(?P<before>{_TIMES}|(?<!\d)/)?\s*(?<![\d.,])
    (?: 10\s*(?:\^|\*\*)\s*(?P<open>[({{])?(?P<raised>[-+{MINUS}]?\d\d?)(?(open)[)}}])
      | (?:1|1\.0+|10)e(?P<exponent>[-+]?\d\d?)
      | (?(before)10(?P<lowered>-\d\d?)|(?!))  # a superscript that was lost in copying
      | (?(before)|(?<![^(\[]))1(?P<zeros>0+)(?(before)|(?=\s*(?:{_TIMES}|tan|psi|[kMG]?Pa)))
    )(?![\d.,]?\d)\s*(?P<after>{_TIMES})?""",
    re.I | re.X,
)
_SHARE = re.compile(r"(?<![\d\s])\s*(?:\bin\s+)?(?:(?P<cent>%|(?<![a-z])(?:pct|percent)\b)|‰)")
_LOGARITHM = re.compile(
    r"(?:^|(?<=[(\[/])\s*)(?P<first>(?i:log(?:_?10|₁₀)?|lg|ln))"
    r"(?:\s*\((?P<inside>(?:[^()]|\([^()]*\))*+)\)|[\s_]+|(?=[EGJDfwω](?![A-Za-z]))|(?=[)\]]))"
    r"|[\s_](?P<last>log(?:10)?|lg|ln)(?![A-Za-z\d])"
)
_SMALL_MODULUS_PA = 1e4  # in Pa, dyn/cm² and psi, the moduli of solids are large numbers


@dataclass(frozen=True)
class Scale:
    """How a column's numbers stand for its quantity."""

    power: int = 0  # of ten, as written
    is_multiplied: bool = False  # written with ×, which authors use in either direction
    precedes_unit: bool = False
    base: float = 0  # of the logarithm, or 0

    def exponent(self, kind: str, unit: Unit | None) -> int | None:
        """The power of ten that restores the quantity, or None where it could be either.

        `E' × 10⁻⁹ (Pa)` and `E' × 10⁹ (Pa)` both head a column in GPa. Tables are scaled to get
        handy numbers, so the direction is clear for a quantity that is always large or small.
        """
        if kind in ("number", "strain", "compliance"):
            return -abs(self.power)
        if not self.is_multiplied:
            return self.power
        if kind == "modulus" and unit and unit.scale < _SMALL_MODULUS_PA:
            return abs(self.power)
        return self.power if self.precedes_unit else None


def split_scale(name: str, unit_cell: str, shares: bool) -> tuple[str, str, Scale | None]:
    """The name and the unit below it without their scale, and that scale.

    `shares` says whether a per cent sign counts as a scale.
    """
    text = re.sub("10([⁻⁺]?[⁰¹²³⁴-⁹]+)", _with_caret, f"{name}\0({unit_cell})")
    found: dict[str, Any] = {}
    if power := _POWER.search(text):
        written = power["raised"] or power["exponent"] or power["lowered"]
        found["power"] = int(re.sub(f"[{MINUS}]", "-", written)) if written else len(power["zeros"])
        found["is_multiplied"] = power["before"] not in (None, "/") or bool(power["after"])
        found["precedes_unit"] = power.start() > 0 and text[power.end() :][:1].isalpha()
        text = f"{text[: power.start()]} {text[power.end() :]}"
    elif shares and (share := _SHARE.search(text)):
        found["power"] = -2 if share["cent"] else -3
        text = text.replace(share[0], " ", 1)
    name, _, unit_cell = text.partition("\0")
    for is_name, part in ((True, name), (False, unit_cell)):
        if logarithm := _LOGARITHM.search(part):
            natural = (logarithm["first"] or logarithm["last"]).lower() == "ln"
            found["base"] = math.e if natural else 10
            part = part.replace(logarithm[0], f" {logarithm['inside'] or ''} ", 1)
            name, unit_cell = (part, unit_cell) if is_name else (name, part)
    name = re.sub(r"[(\[]\s*[)\]]", "", name).strip(" _/,")
    return name, unit_cell.strip("()[] "), Scale(**found) if found else None


def _with_caret(power: re.Match[str]) -> str:
    return f"10^{power[1].translate(_RAISED)}"
