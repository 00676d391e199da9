"""The hidden layer of the default DMA network: what each centre's neurons look like.

Each centre carries four groups of Gaussians, each with widths of its own:

- `master` lies along the reduced frequency, log f minus a learned shift that grows with T. This is
  time-temperature superposition, and it explains most of any material.
- `local` takes up what does not superpose.
- `instrument` is narrow in frequency and wide in T, like a resonance or the inertia of a clamp.
- `isotherm` is narrow in T and wide in frequency, like an oven that had not settled.

Inputs are scaled to [-1, 1]: temperature, log frequency and any others. Stored models depend on
the constants here, so changing one needs a migration.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from polytorch.nn.multiscale import FLOOR, matern, squared_distances

GROUPS = ("master", "local", "instrument", "isotherm")
KNOTS = 8  # evenly spaced temperatures, at each of which the shift has a slope
MIN_NOISE = 1e-4

Profiles = Sequence[Callable[[Tensor], Tensor]]
MATERN: Profiles = (matern,) * len(GROUPS)


class Features(NamedTuple):
    """Rows as the neurons see them. The shapes may be preceded by that of the moduli, and more."""

    points: Tensor  # [groups, inputs, rows], in widths
    gains: Tensor  # [groups, rows]
    noise: Tensor  # [rows], the variance of a measurement

    @property
    def variance(self) -> Tensor:
        """The diagonal of `covariance`, [rows]. The 1 is the bias."""
        return 1 + self.gains.square().sum(dim=-2)

    def at(self, *index: int) -> "Features":
        """Those of one modulus, or of whatever the leading dimensions count."""
        return Features(self.points[index], self.gains[index], self.noise[index])


class Hyperparameters(NamedTuple):
    """All that shapes the neurons. Leading dimensions, if all have them, give several sets at once.

    A group's gain is the standard deviation of its part of the surface. After the groups comes the
    noise, whose standard deviation is treated as one more gain.
    """

    slopes: Tensor  # [knots], of the shift, which both moduli share
    moves: Tensor  # [further inputs]: how far each moves the shift along the temperature
    widths: Tensor  # [moduli, groups, inputs]
    gains: Tensor  # [moduli, groups + 1], in the middle of the data
    tilts: Tensor  # [moduli, groups + 1, inputs]: the slopes of the gains' logarithms
    ceilings: Tensor  # [groups + 1], which the gains approach but never pass

    def features(self, x: Tensor) -> Features:
        """Of rows x, [rows, inputs], for both moduli."""
        shift = (self.slopes[..., None] * self.shift_basis(x)).sum(dim=-2)
        groups, inputs = (torch.arange(n, device=x.device) for n in (len(GROUPS), x.shape[1]))
        shifted = (groups[:, None, None] == 0) & (inputs[:, None] == 1)  # the master's frequency
        columns = x.T.contiguous()
        points = (columns - shifted * shift[..., None, None, None, :]) / self.widths[..., None]

        gains = self.gains[..., None] * (self.tilts @ columns.clamp(-1.5, 1.5)).exp()
        gains = gains / (1 + gains / self.ceilings[..., None, :, None])
        # The last term keeps the covariance matrix within reach of float64.
        noise = gains[..., -1, :].square() + MIN_NOISE**2 + 1e-11 * gains.square().sum(dim=-2)
        return Features(points, gains[..., :-1, :], noise)

    def shift_basis(self, x: Tensor) -> Tensor:
        """The shift that a unit of each slope gives, [knots, rows]: ramps with rounded corners."""
        t = (x[:, 0] - (self.moves[..., None, :] * x[:, 2:]).sum(dim=-1))[..., None, :]
        steps = (KNOTS - 1) / 2  # from knot to knot, in a unit of t
        corners = torch.arange(KNOTS - 1, device=x.device).to(x)[:, None] + 0.5
        past = 3 * ((t + 1) * steps - corners)
        # This is softplus, in operations that onnxruntime has for float64.
        ramps = ((past + past.abs()) / 2 + (1 + (-past.abs()).exp()).log()) / (3 * steps)
        return torch.cat([t, ramps], dim=-2) - torch.cat([ramps, 0 * t], dim=-2)


def covariance(a: Features, b: Features, profiles: Profiles = MATERN) -> Tensor:
    """Between rows a and b of one modulus, [a, b]: the activation at a of neurons centred on b."""
    total = a.noise.new_ones(())
    for i, profile in enumerate(profiles):
        shape = profile(squared_distances(a.points[i].T, b.points[i].T))
        total = torch.addcmul(total, shape * a.gains[i, :, None], b.gains[i])
    return total


@torch.no_grad()
def covariance_and_slope(a: Features, b: Features) -> tuple[Tensor, Tensor]:
    """`covariance`, and the derivative of its master group's part by the squared distance.

    Most of a prediction's time goes here, so this works in place, and gives no gradients. With
    s = √5 r, a group's profile is (1 + s + s²/3) exp(-s), and its slope -5/6 (1 + s) exp(-s).
    """
    total = a.noise.new_ones(len(a.noise), len(b.noise))
    squared, s, tail = (torch.empty_like(total) for _ in range(3))
    rows, centres = (math.sqrt(5) * side.points for side in (a, b))
    floor = total.new_full((), FLOOR)
    for i in reversed(range(len(GROUPS))):  # which leaves the master group's terms for the slope
        gain, log_gain = a.gains[i, :, None], b.gains[i].log2()
        for axis, (row, centre) in enumerate(zip(rows[i], centres[i], strict=True)):
            torch.sub(row[:, None], centre, out=s)
            torch.addcmul(squared if axis else floor, s, s, out=squared)
        torch.rsqrt(squared, out=s).mul_(squared)
        torch.add(log_gain, s, alpha=-1 / math.log(2), out=tail)
        tail.clamp_(min=math.log2(FLOOR)).exp2_()
        leading = torch.addcmul(tail, s, tail, out=s)
        total.addcmul_(torch.addcmul(leading, squared, tail, value=1 / 3, out=tail), gain)
    return total, leading.mul_(-5 / 6 * gain)
