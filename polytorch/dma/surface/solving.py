"""From tuned hyperparameters to a `TunedNetwork`: screen the rows, and solve for the heads."""

import torch
from torch import Tensor

from polytorch.dma.surface.centres import Cells
from polytorch.dma.surface.covariance import Hyperparameters
from polytorch.dma.surface.envelope import Envelope
from polytorch.dma.surface.network import Rows
from polytorch.dma.surface.outliers import Screening, neighbours, screen
from polytorch.dma.surface.process import Process
from polytorch.dma.surface.tuned import TunedNetwork, couple
from polytorch.nn import gaussian_process

FINE_SCATTER = 0.1  # in log modulus; less is mostly real detail, which the heads should follow
BATCH_ROWS = 256
FAR = 1e3  # scaled; an outlier is moved this far off, so that it is nobody's neighbour


def screen_moduli(process: Process, targets: Tensor, scale: Tensor) -> Screening:
    """Of the two processes' targets at their centres. Each part is [moduli, centres]."""
    near = neighbours(process.centres)
    pairs = zip(targets.T, process.factorise(), scale, strict=True)
    found = [screen(y, near, factor, unit) for y, factor, unit in pairs]
    outliers, limits, scatter = map(torch.stack, zip(*found, strict=True))
    return Screening(_with_storage(outliers), limits, scatter)


@torch.no_grad()
def solve(
    rows: Rows,
    cells: Cells,
    hyperparameters: Hyperparameters,
    coupling: Tensor,
    span: list[float],
    scale: Tensor,
) -> tuple[TunedNetwork, Tensor]:
    """The network for scaled rows, whose units are as `Envelope` takes them, and the outliers."""
    process = Process(rows.x[cells.centres], hyperparameters)
    rows = Rows(rows.x, couple(rows.y, -coupling))
    targets = rows.y[cells.centres]
    outliers, limits, scatter = screen_moduli(process, targets, scale)
    process.counts.copy_(~outliers)
    process.scatter.copy_((scatter - (FINE_SCATTER / scale[:, None]).square()).clamp(min=0))
    if len(cells.centres) < len(rows.x):
        process.weight.copy_(gaussian_process.weights(process.factorise(), targets.T))
        targets, outliers = _pool(process, rows, cells, limits)
    factors = process.factorise()
    process.weight.copy_(gaussian_process.weights(factors, targets.T))
    process.scatter.copy_(scatter)  # the intervals take all of it

    is_outlier = (process.counts == 0).any(dim=0)[:, None]
    envelope = Envelope(process.centres + FAR * is_outlier, couple(targets, coupling), span, scale)
    network = TunedNetwork(process, envelope)
    network.coupling.copy_(coupling)
    # With w = C⁻¹y, a change of the slopes changes w by -C⁻¹ ∂C w.
    _, response = network.hidden_and_response(process.centres, *process.features(process.centres))
    network.weight_response.copy_(-torch.cholesky_solve(response.permute(2, 0, 1), factors))
    return network, outliers.any(dim=0)


def _pool(process: Process, rows: Rows, cells: Cells, limits: Tensor) -> tuple[Tensor, Tensor]:
    """Let each centre stand for the rows nearest to it, so that cost grows only as the rows.

    A plain mean would blur the surface. Instead the rows' mean residual, from a first fit to the
    centres alone, is added to that fit. Sets the counts, and returns the targets and the outliers.
    """
    fitted = torch.cat([process(batch) for batch in rows.x.split(BATCH_ROWS)])
    residuals = rows.y - fitted
    outliers = _with_storage(residuals.T.abs() > limits[:, cells.cell])
    counts = cells.sums((~outliers.T).to(residuals))
    process.counts.copy_(counts.T)
    means = cells.sums(residuals.where(~outliers.T, 0)) / counts.clamp(min=1)
    return fitted[cells.centres] + means, outliers


def _with_storage(outliers: Tensor) -> Tensor:
    """The second process's target contains the storage modulus, and so shares its outliers."""
    return outliers | outliers[0]
