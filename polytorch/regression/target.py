"""The quantity that a regressor predicts."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Target:
    name: str
    unit: str = ""
    # "log" if errors are in proportion to the value, and "sqrt" if they grow more slowly
    transform: Literal["identity", "sqrt", "log"] = "identity"
    possible: tuple[float, float] = (-math.inf, math.inf)  # a prediction outside is withheld
    symbol: str = ""  # for reports, where that is not the name

    @property
    def shown(self) -> str:
        return self.symbol or self.name

    @property
    def positive(self) -> bool:
        """Whether every value lies well above zero, so that relative errors mean something."""
        return self.possible[0] > 0

    def with_unit(self, *words: str) -> str:
        """The name of a column or a score, such as `mae_K`."""
        return "_".join([*words, self.unit] if self.unit else words)

    def label(self, text: str) -> str:
        """A heading or an axis label, in which `{}` stands for the quantity."""
        text = text.format(self.shown)
        return f"{text}, {self.unit}" if self.unit else text

    @property
    def columns(self) -> dict[str, str]:
        """What users call the columns of an estimate, such as `tg_low_K` for `low`."""
        bounds = {bound: self.with_unit(self.name, bound) for bound in ("low", "high")}
        return {"value": self.with_unit(self.name), **bounds}
