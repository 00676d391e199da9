"""The quantities of a series in the units of the user's file."""

from collections.abc import Sequence

from polytorch.dma.prony.measurements.observations import Floats, Quantity, Range, seconds_of
from polytorch.dma.prony.series import PronySeries
from polytorch.report.units import Axis


class Axes:
    def __init__(self, series: PronySeries) -> None:
        self.units, self.mode = series.info["units"], series.info["mode"]
        self.temperature = Axis.of("Temperature", "temperature", self.units)
        self.modulus = Axis.of(self.mode or "Modulus", "modulus", self.units)
        prefix = "Reduced " if series.verdict.is_tested else ""
        self.frequency = Axis.of(f"{prefix}frequency".capitalize(), "frequency", self.units)
        self.time = Axis(f"{prefix}time".capitalize(), "s")

    def of(self, quantity: Quantity) -> Axis:
        if quantity is Quantity.CREEP:
            return Axis("Creep compliance", f"1/{self.modulus.unit}", 1 / self.modulus.scale)
        symbol = self.mode + ("′", "″", "(t)")[quantity]
        return self.modulus._replace(
            name=symbol if self.mode else f"{quantity.name.title()} modulus"
        )

    def values(self, quantity: Quantity, modulus_Pa: Floats) -> Floats:
        return self.of(quantity)(modulus_Pa**quantity.exponent)

    def rate(self, quantity: Quantity) -> Axis:
        """The axis that a quantity is plotted over."""
        return self.time if quantity.is_transient else self.frequency

    def rates(self, quantity: Quantity, decades: Floats) -> Floats:
        return seconds_of(decades) if quantity.is_transient else self.frequency(10**decades)

    def degrees(self, kelvin: float, decimals: int = 1) -> str:
        return f"{round(self.temperature(kelvin), decimals) + 0.0:g} {self.temperature.unit}"

    def ranges(self, ranges_K: Sequence[Range]) -> str:
        texts = ([self.degrees(end) for end in ends] for ends in ranges_K)
        return ", ".join(f"at {a}" if a == b else f"from {a} to {b}" for a, b in texts)
