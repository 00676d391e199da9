"""The default network of model files in format 1, which is opened but no longer fitted."""

from typing import Self

import torch
from torch import Tensor, nn

from polytorch.dma.surface.covariance import Profiles
from polytorch.dma.surface.network import NORMAL_90, Estimate, Network
from polytorch.dma.surface.prior import Prior
from polytorch.dma.surface.process import Process
from polytorch.nn.multiscale import gaussian, ten_gaussians

PROFILES: list[Profiles] = [
    [ten_gaussians] * 4,
    [ten_gaussians] * 4,
    [ten_gaussians] * 2 + [gaussian] * 2,
]
TILTED = [[0, 0, 0, 0, 0], [0, 1, 1, 1, 0], [0, 1, 1, 1, 1]]  # each member's groups and noise
FREE = ("shift", "bends", "moves", "widths", "levels", "tilts")  # in the order of `Prior.shapes`


class Committee(Network):
    """Three processes on the same centres, which answer by their median."""

    def __init__(self, members: list[Process]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> Self:
        return cls(
            [Process.shaped_like(tensors, f"members.{i}.", p) for i, p in enumerate(PROFILES)]
        )

    @property
    def neurons(self) -> int:
        return len(self.get_buffer("members.0.centres"))

    def forward(self, x: Tensor) -> Tensor:
        """[rows, inputs] -> [rows, moduli]"""
        return _median(*(member(x) for member in self.members))

    def estimate(self, x: Tensor) -> Estimate:
        """The intervals count the members' disagreement as well as each one's own uncertainty."""
        parts = []
        for member in self.members:
            assert isinstance(member, Process)
            rows, centres = member.features(x)
            hidden = member.hidden(rows, centres)
            parts.append(
                [member.head(hidden), member.variance(rows, hidden), member.noise(x, rows)]
            )
        votes, variance, noise = map(torch.stack, zip(*parts, strict=True))
        total = variance.mean(dim=0) + votes.var(dim=0) + _median(*noise)
        everywhere = x.new_ones(len(x), dtype=torch.bool)
        return Estimate(_median(*votes), NORMAL_90 * total.sqrt(), everywhere)


def migrated(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The tensors of a DMA model of either recipe in format 1, under today's names."""
    old = {name.removeprefix("network."): value for name, value in tensors.items()}
    if "centres" not in old:  # the paper's network
        tensors["network.half_width"] = tensors.pop("half_width")
        return tensors

    new = {k: v for k, v in tensors.items() if k.startswith(("inputs.", "outputs.", "region."))}
    centres = old["centres"]
    for i, tilted in enumerate(TILTED):
        span, gap = old[f"kernels.{i}.span"].tolist(), float(old[f"kernels.{i}.gap"])
        free = [old[f"kernels.{i}.free.{name}"].flatten() for name in FREE]
        prior = Prior(centres.shape[1], span, gap, centres.device)
        member = prior.hyperparameters(torch.cat([*free, centres.new_zeros(1)]))._asdict()
        member["tilts"] *= torch.tensor(tilted)[:, None]
        member |= {name: old[name] for name in ("centres", "counts", "scatter")}
        member["weight"] = old["weight"][i]
        new |= {f"network.members.{i}.{name}": value for name, value in member.items()}
    return new


def _median(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Unlike `torch.median`, this has a counterpart in ONNX."""
    return a.minimum(b).maximum(a.maximum(b).minimum(c))
