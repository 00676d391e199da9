"""The settings and state of bacterial foraging, and the only place where the cost is called."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral

import torch
from torch import Tensor

from polytorch.errors import InputError, require
from polytorch.optim.memory import require_memory
from polytorch.optim.streams import Streams

Cost = Callable[[Tensor], Tensor]  # [n, genes] -> [n]

# The local search starts this share of the way from the middle of the box to the fittest bacterium,
# where a network's weights are small, and with a reach of this share of each gene's range.
FIRST_OFFSET, FIRST_REACH = 0.25, 0.03
COPIES = 8  # of its points that a step holds at once, at most


@dataclass(frozen=True)
class Foraging:
    """Settings of mBFO. The symbols are Passino's, and the defaults are his usual values.

    With `adaptive_dispersal=False, local_search=0` this is his BFO.

    Args:
        evaluations: The budget of each run. It takes the place of Ned.
        runs: The number of independent runs.
        first_run: The index of the first run, to spread one set of runs over several jobs.
        population: S, the bacteria in a run.
        lifetime: Nc, the chemotactic steps between reproductions.
        swims: Ns, the most further strides after a tumble.
        generations: Nre, the reproductions between dispersals.
        dispersal: ped, a bacterium's chance of being put somewhere new.
        step: C, the length of a stride, where each gene's bounds are taken as [-1, 1].
        swarming: Whether bacteria attract each other.
        adaptive_dispersal: Whether fitter bacteria are dispersed less often.
        local_search: The pairs of a perturbation and its opposite after each chemotactic step.
    """

    evaluations: int = 100_000
    runs: int = 1
    first_run: int = 0
    population: int = 20
    lifetime: int = 100
    swims: int = 4
    generations: int = 4
    dispersal: float = 0.25
    step: float = 0.1
    swarming: bool = False
    adaptive_dispersal: bool = True
    local_search: int = 10

    def __post_init__(self) -> None:
        require(self.evaluations >= 1, "evaluations", self.evaluations, "at least 1")
        counts = {"runs": 1, "population": 1, "lifetime": 1, "generations": 1}
        for name, least in (counts | {"first_run": 0, "swims": 0, "local_search": 0}).items():
            count = getattr(self, name)
            require(isinstance(count, Integral), name, count, "an integer")
            require(count >= least, name, count, f"at least {least}")
        require(0 <= self.dispersal <= 1, "dispersal", self.dispersal, "between 0 and 1")
        require(0 < self.step < math.inf, "step", self.step, "a positive number")

    @property
    def jumps(self) -> int:
        """Blind jumps of a single gene in each local search."""
        return (self.local_search + 3) // 4

    @property
    def trials(self) -> int:
        """Evaluations in each local search: its centre, its pairs and its jumps."""
        return self.local_search and 1 + 2 * self.local_search + self.jumps

    def memory(self, genes: int, itemsize: int) -> int:
        """Estimate the memory of a search with these settings.

        Args:
            genes: The length of a point.
            itemsize: The bytes of a gene.

        Returns:
            The most bytes that it takes, apart from its cost function's.
        """
        points = COPIES * (self.population + self.trials) + 2 * self.swarming * self.population**2
        return self.runs * (points * (genes + 1) * max(itemsize, 4) + 5 * self.trials**2)


class Colony:
    """A batch of independent populations, scattered over the box and evaluated.

    Its tensors change in place and keep their shapes, so a compiled kernel can share their memory.

    Args:
        cost: From points, [n, genes], to costs, [n]. It must leave its argument unchanged.
        lower: Each gene's least value, [genes]. It sets the dtype and the device.
        upper: Each gene's greatest value, [genes].
        settings: The budget, the runs and mBFO's parameters.
        seed: With a run's index, it decides all of that run's random numbers.

    Attributes:
        x: The bacteria, [runs, population, genes].
        cost: Their costs, [runs, population].
        best_x: The best point that each run has evaluated, [runs, genes].
        best_cost: Its cost, [runs].
        used: The evaluations that each run has spent, [runs].
    """

    def __init__(
        self,
        cost: Cost,
        lower: Tensor | Sequence[float],
        upper: Tensor | Sequence[float],
        settings: Foraging,
        seed: int = 0,
    ) -> None:
        lower = torch.as_tensor(lower)
        lower = lower if lower.is_floating_point() else lower.to(torch.get_default_dtype())
        upper = torch.as_tensor(upper, dtype=lower.dtype, device=lower.device)
        if lower.ndim != 1 or lower.shape != upper.shape or not len(lower):
            raise InputError("lower and upper must be vectors with one bound for each gene.")
        if not bool(((upper - lower).isfinite() & (lower <= upper)).all()):
            raise InputError("Bounds must be finite, with lower <= upper for every gene.")
        require_memory(
            settings.memory(len(lower), lower.element_size()),
            lower.device,
            f"A search of {settings.runs:,} × {settings.population:,} bacteria (runs × population) "
            f"with {len(lower):,} genes",
            "Lower the population, the runs or local_search.",
        )
        self.objective, self.settings = cost, settings
        self.lower, self.upper = lower.detach().contiguous(), upper.detach().contiguous()
        runs = range(settings.first_run, settings.first_run + settings.runs)
        self.streams = Streams(seed, runs, like=lower)

        self.age = 0  # chemotactic steps so far
        self.x = self.scatter()
        self.cost = lower.new_full(self.x.shape[:2], math.inf)
        self.health = torch.zeros_like(self.cost)  # cost summed over a lifetime: lower is better
        self.best_x = self.x[:, 0].clone()
        self.best_cost = self.cost[:, 0].clone()

        # Tallies, [runs] each
        self.used = torch.zeros_like(self.best_cost, dtype=torch.long)  # evaluations
        self.tumbles = torch.zeros_like(self.used)
        self.moves = torch.zeros_like(self.used)  # strides taken, in tumbles and swims
        self.dispersals = torch.zeros_like(self.used)  # bacteria dispersed
        self.gain = torch.zeros_like(self.best_cost)  # what local search took off the best cost
        self.place(self.x, torch.ones_like(self.cost, dtype=torch.bool))

        # What the local search has learnt, [runs, genes] each, and its centre's last cost
        ranges = self.upper - self.lower
        middle = self.lower + ranges / 2
        self.centre = middle + (self.best_x - middle) * FIRST_OFFSET
        self.reach = (ranges * FIRST_REACH).repeat(settings.runs, 1)
        self.momentum = torch.zeros_like(self.centre)
        self.centre_cost = torch.full_like(self.best_cost, math.inf)

    @property
    def finished(self) -> bool:
        """Whether every run has spent its budget."""
        return bool((self.used >= self.settings.evaluations).all())

    def scatter(self) -> Tensor:
        """A population of random points in the box for each run."""
        fractions = self.streams.uniform(self.settings.population, len(self.lower))
        return self.confine(self.lower + fractions * (self.upper - self.lower))

    def confine(self, x: Tensor) -> Tensor:
        """Clamp points to the box, in place."""
        return x.clamp_(self.lower, self.upper)

    def afford(self, wanted: Tensor) -> Tensor:
        """Of the points marked in `wanted`, [runs, n], the first that each run's budget covers."""
        return wanted & (self.used[:, None] + wanted.cumsum(dim=1) <= self.settings.evaluations)

    def evaluate(self, points: Tensor, wanted: Tensor) -> Tensor:
        """Spend budget on the `wanted` ones of `points`, [runs, n, genes], and keep the best.

        Returns costs, [runs, n]: infinite where a point was not wanted or its cost was not finite,
        so that such points rank last.
        """
        costs = self._costs(wanted.flatten(), points.flatten(end_dim=1)).view_as(wanted)
        self.used += wanted.sum(dim=1)

        least, index = costs.min(dim=1, keepdim=True)
        fittest = points.gather(1, index[..., None].expand(-1, 1, points.shape[2]))[:, 0]
        torch.where(least < self.best_cost[:, None], fittest, self.best_x, out=self.best_x)
        self.best_cost.clamp_(max=least[:, 0])
        return costs

    def place(self, x: Tensor, wanted: Tensor) -> Tensor:
        """Put the wanted bacteria at their places in x, and return those the budget allowed."""
        placed = self.afford(wanted)
        torch.where(placed, self.evaluate(x, placed), self.cost, out=self.cost)
        torch.where(placed[..., None], x, self.x, out=self.x)
        return placed

    def _costs(self, wanted: Tensor, points: Tensor) -> Tensor:
        """The cost function is shown the wanted points only."""
        costs, index = self.cost.new_full(wanted.shape, math.inf), wanted.nonzero()[:, 0]
        if not len(index):
            return costs
        values = torch.as_tensor(self.objective(points.index_select(0, index))).detach().to(costs)
        if values.shape != index.shape:
            raise InputError(f"The cost must map [n, genes] to [n], not to {list(values.shape)}.")
        return costs.index_copy_(0, index, values.nan_to_num(math.inf, math.inf, math.inf))

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The tensors that a step changes, not copies of them."""
        names = ["x", "cost", "health", "best_x", "best_cost"]
        names += ["centre", "reach", "momentum", "centre_cost"]
        names += ["used", "tumbles", "moves", "dispersals", "gain"]
        return {name: getattr(self, name) for name in names} | {"streams": self.streams.state}

    def state_dict(self) -> dict[str, Tensor]:
        """Save the search.

        Returns:
            A copy of all that is needed to continue exactly, as tensors only.
        """
        copies = {name: tensor.clone() for name, tensor in self.tensors.items()}
        return copies | {"age": torch.tensor(self.age)}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        """Continue a saved search.

        Args:
            state: The `state_dict` of a colony with the same arguments, on any device.
        """
        if not state.keys() >= self.tensors.keys():
            raise InputError(
                "This state is from an earlier version of polytorch, whose search was different. "
                "Finish it with that version, or start afresh."
            )
        if any(state[name].shape != tensor.shape for name, tensor in self.tensors.items()):
            raise InputError("This state is of a colony with other runs, population or genes.")
        for name, tensor in self.tensors.items():
            tensor.copy_(state[name])
        self.age = int(state["age"])
