"""The check that the Triton kernels must pass on a device before a search relies on them."""

import logging
from functools import cache

import torch

from polytorch.kernels.probes import agrees, probes
from polytorch.nn import GenomeLayout
from polytorch.optim import Colony, Foraging, forage


@cache
def trusted(layout: GenomeLayout, warps: int, device: torch.device) -> bool:
    """Whether the kernels compile for this device and follow the reference. It warns if not."""
    try:
        if _follows_reference(layout, warps, device):
            return True
        fault = "differ from the reference"
    except Exception as error:  # a missing Triton, C compiler or driver each has a type of its own
        fault = f"cannot run ({type(error).__name__}: {error})"
    logging.getLogger(__name__).warning(
        f"The Triton kernels {fault} on {device}, so the search uses the CPU kernel."
    )
    return False


def _follows_reference(layout: GenomeLayout, warps: int, device: torch.device) -> bool:
    """The rows are made up, as a user's might be too badly scaled to compare in float32.

    Their number selects the same machine code, and leaves the last block partly empty.
    """
    from polytorch.kernels.cuda.cost import TritonCost

    rows, generator = 150 if warps == 1 else 600, torch.Generator().manual_seed(0)
    table = torch.rand(rows, layout.inputs + 1, generator=generator) * 2 - 1
    x, y, genomes = table[:, 1:], table[:, 0], probes(layout)
    cost = TritonCost(layout, x.to(device), y.to(device))
    if not agrees(cost(genomes), layout, x, y, genomes):
        return False

    # Both colonies get their costs from the device, but torch takes the second one's steps.
    settings, (lower, upper) = Foraging(runs=2), layout.bounds()
    fused = Colony(cost, lower.to(device), upper.to(device), settings)
    plain = Colony(cost.__call__, lower, upper, settings)
    fused.load_state_dict(plain.state_dict())
    forage(fused, 2)
    forage(plain, 2)
    pairs = zip(fused.tensors.values(), plain.tensors.values(), strict=True)
    return all(torch.allclose(a.cpu(), b, rtol=1e-4, atol=1e-6) for a, b in pairs)
