"""DMA quantities in the units of the user's file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from polytorch.errors import InputError
from polytorch.io.tables.units import find_unit


class Axis(NamedTuple):
    """How a tidy column is shown."""

    name: str
    unit: str = ""
    scale: float = 1.0
    offset: float = 0.0

    @property
    def label(self) -> str:
        return f"{self.name}, {self.unit}" if self.unit else self.name

    def __call__(self, values: Any) -> Any:
        return values / self.scale - self.offset


def axes_of(info: Mapping[str, Any]) -> dict[str, Axis]:
    """By tidy column, from the `units` and `mode` of a table or a model."""

    def axis(name: str, kind: str, si: str) -> Axis:
        unit = find_unit(info["units"].get(kind, si), kind)
        return Axis(name, unit.symbol, unit.scale, unit.offset) if unit else Axis(name, si)

    mode = info["mode"]
    return {
        "temperature_K": axis("Temperature", "temperature", "K"),
        "frequency_Hz": axis("Frequency", "frequency", "Hz"),
        "storage_Pa": axis(f"{mode}′" if mode else "Storage modulus", "modulus", "Pa"),
        "loss_Pa": axis(f"{mode}″" if mode else "Loss modulus", "modulus", "Pa"),
        "tan_delta": Axis("tan δ"),
    }


def info_of(table: pd.DataFrame) -> dict[str, Any]:
    """What a result keeps of its table: the `mode`, the file's `units` and the `sources`."""
    modes = set(table["mode"].dropna()) & {"E", "G"} if "mode" in table else set()
    if len(modes) > 1:
        raise InputError("The table mixes E and G moduli (column mode). Fit one at a time.")
    return {
        "mode": "".join(modes),
        "units": table.attrs.get("units", {}),
        "sources": table.attrs.get("sources", []),
    }
