"""The population's cost on a GPU, alone or fused with mBFO's chemotaxis. It needs Triton."""

from typing import Any

import torch
import triton
from torch import Tensor

from polytorch.kernels import reference
from polytorch.kernels.cuda.chemotaxis import swim, tally
from polytorch.kernels.cuda.local_search import learn, try_points
from polytorch.kernels.cuda.network import mean_squared_errors
from polytorch.kernels.cuda.shape import Shape, warps
from polytorch.kernels.cuda.state import Rules, State
from polytorch.kernels.palette import require_compilable
from polytorch.nn import GenomeLayout
from polytorch.optim import Colony, foraging
from polytorch.optim.local_search import Rates

REGISTERS = 168  # of a thread. Left alone, the assembler stops at 128 and spills to memory.


class TritonCost:
    """`reference.cost` for float32, on the device of x."""

    def __init__(self, layout: GenomeLayout, x: Tensor, y: Tensor) -> None:
        reference.check_rows(layout, x, y)
        self._layout, self._rows, self._warps = layout, len(x), warps(len(x))
        self._shape = Shape.of(layout, self._warps)
        table, block = torch.cat([x, y.to(x)[:, None]], dim=1).detach().float(), self._shape.block
        padded = torch.nn.functional.pad(table, (0, 0, 0, -len(x) % block))
        self._table = padded.view(-1, block, table.shape[1]).mT.contiguous()

    def __call__(self, genomes: Tensor) -> Tensor:
        reference.check_genomes(self._layout.genes, genomes)
        require_compilable(self._layout)
        flat = genomes.detach().to(self._table).contiguous()
        costs = flat.new_empty(len(flat))
        self._launch(
            mean_squared_errors, len(flat), flat, costs, self._table, self._rows, self._shape
        )
        return costs.to(genomes.device)

    def chemotaxis(self, colony: Colony, steps: int) -> None:
        """`foraging.chemotaxis` in four launches a step, which never wait for the host."""
        require_compilable(self._layout)
        settings, genes = colony.settings, self._layout.genes
        if not reference.fusable(colony, genes) or colony.x.device != self._table.device:
            foraging.chemotaxis(colony, steps)
            return
        runs, population, pairs = settings.runs, settings.population, settings.local_search
        slots, padded = max(population, settings.trials), triton.next_power_of_2(pairs or 1)
        constants = (
            self._shape,
            Rules(population, settings.swims, pairs, settings.trials, slots, padded),
        )
        state = State(
            **colony.tensors,
            lower=colony.lower,
            upper=colony.upper,
            points=colony.x.new_empty(runs, slots, genes),
            costs=colony.x.new_empty(runs, slots),
            counts=colony.x.new_empty(runs, slots, 2, dtype=torch.int32),
        )
        budget, rates = int(settings.evaluations), Rates.of(pairs or 1)
        problem = state, self._table, self._rows, budget
        for _ in range(steps):
            self._launch(swim, runs * population, *problem, float(settings.step), *constants)
            self._launch(tally, runs, state, *constants)
            if pairs:
                self._launch(try_points, runs * settings.trials, *problem, *constants)
                self._launch(learn, runs, state, budget, *rates, *constants)

    def _launch(self, kernel: Any, programs: int, *arguments: Any) -> None:
        # Without fusion the search rounds as torch does. The network asks for `fma` by name.
        options = {"num_warps": self._warps, "enable_fp_fusion": False, "maxnreg": REGISTERS}
        with torch.cuda.device_of(self._table):
            kernel[programs,](*arguments, **options)
