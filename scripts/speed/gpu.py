"""Evaluations a second of 1,000 batched runs on a GPU: Triton beside eager torch."""

from functools import partial

import torch
from torch import Tensor

from polytorch.kernels import population_cost, reference
from polytorch.optim import Colony, Foraging, forage
from polytorch.optim.colony import Cost
from speed.measuring import heading, row, timed
from speed.problems import network_data

RUNS, STEPS = 1000, 100


def rate(cost: Cost, lower: Tensor, upper: Tensor) -> float:
    colony = Colony(cost, lower, upper, Foraging(evaluations=10**9, runs=RUNS))

    def used_after(steps: int) -> int:
        forage(colony, steps)
        return int(colony.used.sum())  # waits for the device

    before = used_after(3)  # compiles
    after, seconds = timed(lambda: used_after(STEPS))
    return (after - before) / seconds


def main() -> None:
    if not torch.cuda.is_available():
        print("No CUDA device.")
        return
    layout, x, y = network_data()
    x, y, lower, upper = (tensor.cuda() for tensor in (x, y, *layout.bounds()))
    eager = partial(reference.cost, layout, x, y)
    costs: dict[str, Cost] = {
        "`population_cost`": population_cost(layout, x, y),
        "Eager torch": eager,
    }
    heading(torch.cuda.get_device_name(), "Evaluations a second")
    for name, cost in costs.items():
        row(name, f"{round(rate(cost, lower, upper), -3):,.0f}")
