"""The hidden layer of the default DMA networks: what each centre's neurons look like.

Each centre carries four groups of Gaussians, each with widths of its own:

- `master` lies along the reduced frequency, log f minus a learned shift that grows with T. This is
  time-temperature superposition, and it explains most of any material.
- `local` takes up what does not superpose.
- `instrument` is narrow in frequency and wide in T, like a resonance or the inertia of a clamp.
- `isotherm` is narrow in T and wide in frequency, like an oven that had not settled.

The network with a centre on every row and the penalty wᵀKw is the mean of a Gaussian process with
covariance K, which gives its shape a likelihood and its values an uncertainty.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polytorch.nn.multiscale import SHARES, gaussian, multiscale, squared_distances

GROUPS = ("master", "local", "instrument", "isotherm")
MODULI = 2
KNOTS = 8  # evenly spaced temperatures, at each of which the shift has a slope
MAX_SLOPE = 1.0  # decades a kelvin, which no glass transition reaches
MAX_TILT = 3.0  # a gain changes at most e³-fold from the middle of the data to their edge
CACHED_ELEMENTS = 2**16  # a CPU is several times faster on blocks that stay in its cache

# The groups' gains and then the noise, in standard deviations of the log modulus. Without ceilings,
# a minor group would grow until it passed through every bad row, and swing wildly between them.
LEVELS = (1, 0.1, 0.02, 0.01, 0.004)  # the prior
CEILINGS = (4, 0.2, 0.5, 0.1, 10)
MIN_NOISE = 1e-4


class Design(NamedTuple):
    """How much freedom a network gets."""

    tilted: bool  # the minor groups may be stronger towards one side of the data
    tilted_noise: bool
    smooth: bool  # `instrument` and `isotherm` have one Gaussian each, not several


class Features(NamedTuple):
    """Rows as the neurons of one modulus see them."""

    points: Tensor  # [groups, rows, inputs], in widths
    gains: Tensor  # [groups, rows]
    noise: Tensor  # [rows], the variance of a measurement

    @property
    def variance(self) -> Tensor:
        """The kernel's diagonal, [rows]. The 1 is the bias."""
        return 1 + self.gains.square().sum(dim=0)

    def rows(self, chosen: Tensor | slice) -> "Features":
        return Features(self.points[:, chosen], self.gains[:, chosen], self.noise[chosen])


class Kernel(nn.Module):
    """Over inputs scaled to [-1, 1]: temperature, log frequency and any others.

    `free` holds every parameter as its distance from the prior, in prior standard deviations.
    """

    span: Tensor  # of the data in K and in decades; 0 for one isotherm, or one frequency
    gap: Tensor  # between isotherms, scaled

    def __init__(self, design: Design, inputs: int, span: Tensor, gap: Tensor) -> None:
        super().__init__()
        self.design = design
        self.register_buffer("span", span)
        self.register_buffer("gap", gap)
        shapes = {
            "shift": (1,),
            "bends": (KNOTS,),
            "moves": (inputs - 2, 1),  # of the shift along T, by each further input
            "widths": (MODULI, len(GROUPS), inputs),
            "levels": (MODULI, len(GROUPS) + 1),  # the groups' gains, then the noise
            "tilts": (MODULI, len(GROUPS) + 1, inputs),
        }
        self.free = nn.ParameterDict({k: span.new_zeros(shape) for k, shape in shapes.items()})

    @property
    def gaussians(self) -> int:
        """On each centre."""
        return sum(1 if profile is gaussian else len(SHARES) for profile in self.profiles)

    @property
    def profiles(self) -> list[Callable[[Tensor], Tensor]]:
        minor = gaussian if self.design.smooth else multiscale
        return [multiscale, multiscale, minor, minor]

    def forward(self, a: Features, b: Features) -> Tensor:
        """The activation of centres b at rows a, [a, b]."""
        total = a.noise.new_ones(len(a.noise), len(b.noise))
        batch = len(total) if total.is_cuda else CACHED_ELEMENTS // len(b.noise)
        for start in range(0, len(total), max(batch, 1)):
            rows = slice(start, start + batch)
            for i, profile in enumerate(self.profiles):
                shape = profile(squared_distances(a.points[i, rows], b.points[i]))
                total[rows].addcmul_(shape * a.gains[i, rows, None], b.gains[i])
        return total

    def features(self, x: Tensor) -> list[Features]:
        """Of rows x, [rows, inputs], for storage and for loss."""
        shift = self._shift(x[:, :1] - 0.2 * x[:, 2:] @ self.free["moves"])
        reduced = torch.cat([x[:, :1], x[:, 1:2] - shift, x[:, 2:]], dim=1)
        points = torch.stack([reduced, x, x, x]) / self._widths()[:, :, None]

        tilted = [False, *[self.design.tilted] * 3, self.design.tilted_noise]
        tilts = MAX_TILT * torch.tanh(self.free["tilts"] / MAX_TILT) * x.new_tensor(tilted)[:, None]
        levels = x.new_tensor(LEVELS).log() + 1.5 * self.free["levels"]
        gains = (levels[..., None] + tilts @ x.clamp(-1.5, 1.5).T).exp()
        gains = gains / (1 + gains / x.new_tensor(CEILINGS)[:, None])
        # `instrument` would only fit the noise of one isotherm, and `isotherm` of one frequency.
        gains = gains * nn.functional.pad((self.span > 0).to(x), (2, 1), value=1)[:, None]
        # The last term keeps the kernel matrix within reach of float64.
        noise = gains[:, -1].square() + MIN_NOISE**2 + 1e-11 * gains.square().sum(dim=1)
        return [Features(*parts) for parts in zip(points, gains[:, :-1], noise, strict=True)]

    @property
    def _decades(self) -> float:
        return float(self.span[1]) or 1.0

    def _slopes(self) -> Tensor:
        """Of the shift, in scaled units. The prior is a decade in 8 K."""
        logs = 0.5 * self.free["bends"].cumsum(dim=0)
        slopes = (logs - logs.mean() + 1.5 * self.free["shift"]).exp() / 8
        return slopes / (1 + slopes / MAX_SLOPE) * self.span[0] / self._decades

    def _shift(self, t: Tensor) -> Tensor:
        """A smooth rising function, common to both moduli."""
        slopes, step = self._slopes(), 2 / (KNOTS - 1)
        knots = step * torch.arange(0.5, KNOTS - 1).to(t) - 1
        bends = nn.functional.softplus(t - knots, beta=3 / step) @ slopes.diff()
        return slopes[0] * t + bends[:, None]

    def _widths(self) -> Tensor:
        """[moduli, groups, inputs]

        The likelihood sees only measured points. It would let a group follow the drift within each
        isotherm and swing freely between them, so all but `isotherm` must span two of their gaps
        or more, and `master` also the shift across two.
        """
        free = self.free["widths"]
        prior, spread, least = (free.new_full(free.shape[1:], value) for value in (2.0, 1.5, 0.0))
        prior[:, 0] = free.new_tensor([4, 0.6, 2, 0.7 * float(self.gap)])
        prior[:, 1] = free.new_tensor([6, 5, 0.7, 5]) * 2 / self._decades
        spread[-1, 0], least[:, 0] = 0.5, self.gap * free.new_tensor([4, 2, 2, 0])
        least[0, 1] = 2 * self.gap * self._slopes().max()
        return least + prior * (spread * free).exp()
