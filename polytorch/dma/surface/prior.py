"""What is expected of a material before its measurements are seen.

The constants were chosen on the reference measurements of docs/accuracy.md. Format 1 stored the
free parameters, not the hyperparameters, so its migration depends on them too.
"""

import math

import torch
from torch import Tensor, nn

from polytorch.dma.surface.covariance import GROUPS, KNOTS, Hyperparameters
from polytorch.dma.surface.network import MODULI

KELVIN_A_DECADE = 8  # the shift that is expected
MAX_SLOPE = 1.0  # decades a kelvin, which no glass transition reaches
MAX_TILT = 3.0  # a gain changes at most e³-fold from the middle of the data to their edge

# The groups' gains and then the noise, in standard deviations of the log modulus. Without ceilings,
# a minor group would grow until it passed through every bad row, and swing widely between them.
GAINS = (1, 0.1, 0.02, 0.01, 0.004)
CEILINGS = (4, 0.2, 0.5, 0.1, 10)

# The likelihood sees only measured points. It would let a group follow the drift within each
# isotherm and swing freely between them, so a group must span this many of the gaps between them.
MIN_GAPS = (4, 2, 2, 0)


class Prior:
    """Turns free parameters, each with a standard normal prior, into hyperparameters.

    Args:
        inputs: How many there are.
        span: Of the data in K and in decades; 0 for one isotherm, or for one frequency.
        gap: Between isotherms, scaled like the inputs.
        device: Where the free parameters will be.
    """

    def __init__(self, inputs: int, span: list[float], gap: float, device: torch.device) -> None:
        self.shapes = {
            "shift": (1,),
            "bends": (KNOTS,),
            "moves": (inputs - 2,),
            "widths": (MODULI, len(GROUPS), inputs),
            "gains": (MODULI, len(GROUPS) + 1),
            "tilts": (MODULI, len(GROUPS) + 1, inputs),
            "coupling": (),
        }
        self.sizes = [math.prod(shape) for shape in self.shapes.values()]
        kelvin, decades = span[0], span[1] or 1.0
        self.gap, self.slope_unit = gap, kelvin / decades

        def constant(values: object) -> Tensor:
            return torch.tensor(values, dtype=torch.float64, device=device)

        def by_group(*columns: tuple[float, ...], others: float) -> Tensor:
            padding = (0, inputs - len(columns))
            return nn.functional.pad(constant(columns).T, padding, value=others)

        along_frequency = tuple(2 * width / decades for width in (6, 5, 0.7, 5))
        self.widths = by_group((4, 0.6, 2, 0.7 * gap), along_frequency, others=2)
        self.width_spreads = by_group((1.5, 1.5, 1.5, 0.5), others=1.5)
        self.least_widths = gap * by_group(MIN_GAPS, others=0)
        self.is_shifted = by_group((0, 0, 0, 0), (1, 0, 0, 0), others=0)
        # `instrument` would only fit the noise of one isotherm, and `isotherm` of one frequency.
        self.gains = constant(GAINS) * constant([1, 1, span[0] > 0, span[1] > 0, 1])
        self.is_tilted = constant([0, 1, 1, 1, 1])[:, None]
        self.ceilings = constant(CEILINGS)

        # By modulus and group, the indices of the free parameters that the group depends on.
        index = self.split(torch.arange(sum(self.sizes), device=device))
        of_shift = torch.cat([index[name] for name in ("shift", "bends", "moves")])
        own = torch.cat([index["widths"], index["gains"][:, :-1, None], index["tilts"][:, :-1]], 2)
        self.of_groups = [[torch.cat([of_shift, master]), *others] for master, *others in own]

    def start(self) -> Tensor:
        """Free parameters with ample noise, from which the likelihood is quickest to descend."""
        free = self.gains.new_zeros(sum(self.sizes))
        self.split(free)["gains"][:, 2:-1] = 0.75
        self.split(free)["gains"][:, -1] = 1.5
        return free

    def split(self, free: Tensor) -> dict[str, Tensor]:
        """The parts of [..., free parameters] by name, as views."""
        parts = zip(self.shapes.items(), free.split(self.sizes, dim=-1), strict=True)
        return {name: part.view(free.shape[:-1] + shape) for (name, shape), part in parts}

    def coupling(self, free: Tensor) -> Tensor:
        """The share of a change in log storage that log loss follows; 1 is a constant tan δ."""
        return 0.5 + 0.3 * self.split(free)["coupling"]

    def hyperparameters(self, free: Tensor) -> Hyperparameters:
        """Those that [..., free parameters] stand for."""
        parts = self.split(free)
        logs = 0.5 * parts["bends"].cumsum(dim=-1)
        logs = logs - logs.mean(dim=-1, keepdim=True) + 1.5 * parts["shift"]
        slopes = logs.exp() / KELVIN_A_DECADE
        slopes = slopes / (1 + slopes / MAX_SLOPE) * self.slope_unit

        across_two_gaps = 2 * self.gap * slopes.amax(dim=-1)[..., None, None, None]
        least = self.least_widths + self.is_shifted * across_two_gaps
        return Hyperparameters(
            slopes=slopes,
            moves=0.2 * parts["moves"],
            widths=least + self.widths * (self.width_spreads * parts["widths"]).exp(),
            gains=self.gains * (1.5 * parts["gains"]).exp(),
            tilts=self.is_tilted * MAX_TILT * torch.tanh(parts["tilts"] / MAX_TILT),
            ceilings=self.ceilings.expand(*free.shape[:-1], -1),
        )
