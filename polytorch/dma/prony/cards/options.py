"""What a material card needs and the measurements cannot tell."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from polytorch.errors import InputError
from polytorch.io.tables.options import option
from polytorch.io.tables.units import Unit, find_unit

SHIFT_LAWS = ("best", "wlf", "arrhenius", "none")
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0, "h": 3600.0}


class UnitSystem(NamedTuple):
    stress: Unit
    temperature: Unit
    time: str


@dataclass(frozen=True)
class CardOptions:
    poisson: float
    mode: str | None = None  # "E" or "G", where the table does not say
    units: str = ""  # of the solver's model, such as "MPa,C,s"; the file's where left out
    shift_law: str = "best"
    name: str = "POLYMER"  # in Abaqus
    number: int = 1  # in ANSYS

    def settled(self, info: Mapping[str, Any]) -> Self:
        """Checked, and completed from the `mode` and `units` of a table."""
        if not (isinstance(self.poisson, Real) and -1 < self.poisson < 0.5):
            raise InputError(
                f"Poisson's ratio must lie above -1 and below 0.5, not at {self.poisson!r}. For a "
                "nearly incompressible material, give one such as 0.495."
            )
        mode = self.mode or info["mode"]
        if mode not in ("E", "G"):
            raise InputError(
                "A card must know whether the moduli are tensile or shear, and the data do not "
                f"say. Give {option('mode', 'E')} or --mode G."
            )
        if info["mode"] not in ("", mode):
            raise InputError(f"The data are {info['mode']} moduli, not {mode}. Leave the mode out.")
        if self.shift_law not in SHIFT_LAWS:
            raise InputError(f"The shift law is {' or '.join(SHIFT_LAWS)}, not {self.shift_law!r}.")
        if not re.fullmatch(r"[A-Za-z][\w-]{0,79}", str(self.name), re.ASCII):
            raise InputError(
                f"{self.name!r} cannot name a material. Start with a letter, and use at most 80 "
                "ASCII letters, digits, hyphens and underscores."
            )
        if not (isinstance(self.number, Integral) and self.number >= 1):
            raise InputError(f"A material's number is a whole one from 1 up, not {self.number!r}.")
        own = [info["units"].get(kind, "") for kind in ("modulus", "temperature")]
        settled = replace(self, mode=mode, units=",".join([*own, self.units]))
        return replace(settled, units=",".join(settled.symbols))

    @property
    def system(self) -> UnitSystem:
        """SI, but for the last unit named of each kind."""
        units, time = {}, "s"
        for word in filter(None, map(str.strip, f"Pa,K,{self.units}".split(","))):
            if word in SECONDS:
                time = word
            elif unit := find_unit(word, "modulus") or find_unit(word, "temperature"):
                units[unit.kind] = unit
            else:
                raise InputError(
                    f"{word!r} is not a unit of stress, temperature or time. Name the solver's as "
                    f"in {option('units', 'MPa,C,s')}; times are {', '.join(SECONDS)}."
                )
        return UnitSystem(units["modulus"], units["temperature"], time)

    @property
    def symbols(self) -> list[str]:
        stress, temperature, time = self.system
        return [stress.symbol, temperature.symbol, time]
