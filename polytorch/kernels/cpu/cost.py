"""The population's cost on the CPU, alone or fused with mBFO's chemotaxis.

One thread computes a whole genome, or a whole run, so a result depends neither on the batch nor on
the number of threads.
"""

import numpy as np
import torch
from torch import Tensor

from polytorch.kernels import reference
from polytorch.kernels.cpu.chemotaxis import swim
from polytorch.kernels.cpu.compiling import SOURCES, kernel, share_out
from polytorch.kernels.cpu.local_search import local_search
from polytorch.kernels.cpu.network import Floats, Problem, mean_squared_error
from polytorch.kernels.cpu.state import Rules, Scratch, State
from polytorch.kernels.palette import require_compilable
from polytorch.nn import GenomeLayout
from polytorch.optim import Colony, foraging
from polytorch.optim.local_search import Rates

THREAD_WORK = 2**25  # rows × genes × genomes that repay starting a thread


class CpuCost:
    """`reference.cost` for float32 on the CPU, with the data laid out once."""

    def __init__(self, layout: GenomeLayout, x: Tensor, y: Tensor) -> None:
        reference.check_rows(layout, x, y)
        self._layout = layout
        self._genes, self._problem = layout.genes, Problem.of(layout, x, y)

    def __call__(self, genomes: Tensor) -> Tensor:
        reference.check_genomes(self._genes, genomes)
        require_compilable(self._layout)
        flat, problem = genomes.detach().cpu().float().contiguous().numpy(), self._problem
        costs = np.empty(len(flat), np.float32)

        def work(start: int, stop: int) -> None:
            _costs(flat[start:stop], problem, problem.workspace(), costs[start:stop])

        share_out(work, len(flat), self._threads(len(flat)))
        return torch.from_numpy(costs).to(genomes.device)

    def chemotaxis(self, colony: Colony, steps: int) -> None:
        """Exactly what `foraging.chemotaxis` does with this cost, with a thread to each run."""
        require_compilable(self._layout)
        settings, genes = colony.settings, self._genes
        # With many rows and few runs, sharing out each batch of genomes keeps more threads busy.
        idle = self._threads(settings.population) >= 2 * settings.runs
        if idle or not reference.fusable(colony, self._genes):
            foraging.chemotaxis(colony, steps)
            return
        on_host = {name: tensor.cpu() for name, tensor in colony.tensors.items()}
        state = State(**{name: tensor.numpy() for name, tensor in on_host.items()})
        # Copies start on a cache line, which views need not.
        box = (bound.to("cpu", copy=True).numpy() for bound in (colony.lower, colony.upper))
        counts = settings.evaluations, settings.swims, settings.local_search, settings.jumps
        rates = tuple(map(np.float32, Rates.of(settings.local_search or 1)))
        rules = Rules._make([*box, np.float32(settings.step), *map(int, counts), rates])

        def work(start: int, stop: int) -> None:
            scratch = Scratch.of(self._problem, genes, settings)
            _chemotaxis(state, start, stop, steps, rules, self._problem, scratch)

        share_out(work, settings.runs, self._threads(steps * colony.cost.numel()))
        for name, tensor in colony.tensors.items():
            tensor.copy_(on_host[name])  # which does nothing for a colony on the CPU

    def _threads(self, genomes: int) -> int:
        work = self._problem.rows * self._genes * genomes
        return min(torch.get_num_threads(), work // THREAD_WORK)


@kernel
def _costs(
    genomes: Floats, problem: Problem, values: Floats, costs: Floats, _: int = SOURCES
) -> None:
    for i in range(len(genomes)):
        costs[i] = mean_squared_error(genomes[i], problem, values)


@kernel
def _chemotaxis(
    state: State,
    start: int,
    stop: int,
    steps: int,
    rules: Rules,
    problem: Problem,
    scratch: Scratch,
    _: int = SOURCES,
) -> None:
    for run in range(start, stop):
        for _step in range(steps):
            swim(state, run, rules, problem, scratch)
            if rules.pairs:
                local_search(state, run, rules, problem, scratch)
