"""The population's cost on a GPU, trusted only once it has matched the reference there."""

import logging
from functools import cache

import torch
from torch import Tensor

from polytorch.kernels import reference
from polytorch.kernels.palette import palette, require_compilable
from polytorch.kernels.probes import agrees, probes
from polytorch.nn import GenomeLayout

WARP = 32


class TritonCost:
    """`reference.cost` for float32, as a Triton kernel that skips unwanted genomes."""

    def __init__(self, layout: GenomeLayout, x: Tensor, y: Tensor) -> None:
        reference.check_rows(layout, x, y)
        self._layout = layout
        self._x, self._y = x.detach().float().T.contiguous(), y.detach().to(x).float().contiguous()

    def __call__(self, genomes: Tensor) -> Tensor:
        return self.where(genomes.new_ones(len(genomes), dtype=torch.bool), genomes)

    def where(self, wanted: Tensor, points: Tensor) -> Tensor:
        from polytorch.kernels.cuda.triton_network import mean_squared_errors

        layout, rows, device = self._layout, len(self._y), self._y.device
        reference.check_genomes(layout.genes, points)
        require_compilable(layout)
        genomes = points.detach().to(device, torch.float32).contiguous()
        flags = wanted.to(device).contiguous().view(torch.uint8)
        costs = genomes.new_empty(len(genomes))
        with torch.cuda.device_of(costs):
            mean_squared_errors[len(costs),](
                *(genomes, flags, costs, self._x, self._y, rows),
                *(layout.inputs, layout.first_cap, layout.second_cap),
                *(palette(layout), len(layout.activations), layout.linear_output),
                WARP * warps(rows),
                num_warps=warps(rows),
                enable_fp_fusion=True,
            )
        return costs.to(points.device)


def warps(rows: int) -> int:
    """One warp wastes the fewest threads on a small table; a large one needs more to fill a GPU."""
    return 1 if rows <= 256 else 8


@cache
def trusted(layout: GenomeLayout, warp_count: int, device: torch.device) -> bool:
    """Whether the kernel compiles for this device and gives the reference's costs on it.

    The rows are made up, as a user's might be too badly scaled to compare in float32. Their
    number selects the same machine code, and leaves the last block partly empty.
    """
    rows = 37 if warp_count == 1 else 300
    table = torch.rand(rows, layout.inputs + 1, generator=torch.Generator().manual_seed(0)) * 2 - 1
    x, y, genomes = table[:, 1:], table[:, 0], probes(layout)
    try:
        if agrees(TritonCost(layout, x.to(device), y.to(device))(genomes), layout, x, y, genomes):
            return True
        fault = "differs from the reference"
    except Exception as error:  # a missing Triton, C compiler or driver each has a type of its own
        fault = f"cannot be compiled ({type(error).__name__}: {error})"
    logging.getLogger(__name__).warning(
        f"The Triton kernel {fault} on {device}, so the search runs in plain torch, more slowly."
    )
    return False
