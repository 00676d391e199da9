"""Which rows of a large table become centres, and which the likelihood sees."""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Cells(NamedTuple):
    """Rows divided among centres."""

    centres: Tensor  # [centres], the indices of the rows that are centres
    cell: Tensor  # [rows], the number of each row's nearest centre

    def sums(self, values: Tensor) -> Tensor:
        """Add up [rows, ...] within each cell: [centres, ...]."""
        zeros = values.new_zeros(len(self.centres), *values.shape[1:])
        return zeros.index_put_((self.cell,), values, accumulate=True)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Up to `count` random rows, with the same chance for each cell however full it is."""
        keys = torch.rand(len(self.cell), generator=generator).to(self.cell.device).log()
        keys *= self.sums(torch.ones_like(keys))[self.cell]
        return keys.topk(min(count, len(keys))).indices


def spread_out(x: Tensor, limit: int, generator: torch.Generator) -> Cells:
    """Make each of up to `limit` centres the row of x that is farthest from those before it.

    Within the limit every row is a centre, repeated ones too. Ties are broken at random, or all
    centres would come from the first of several replicates.
    """
    if len(x) <= limit:
        return Cells(*[torch.arange(len(x), device=x.device)] * 2)
    order = torch.randperm(len(x), generator=generator).to(x.device)
    columns, nearest = x[order].T.contiguous(), x.new_full((len(x),), math.inf)
    chosen, cell = [], torch.zeros_like(order)
    for i in range(limit):
        chosen.append(row := nearest.argmax(dim=0, keepdim=True))
        distance = (columns - columns[:, row]).square().sum(dim=0).index_fill_(0, row, -1)
        cell.masked_fill_(distance < nearest, i)
        nearest = nearest.minimum(distance)
    return Cells(order[torch.cat(chosen)], cell[order.argsort()])
