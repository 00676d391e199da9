"""Does evolution pay in networks of 8 hidden neurons? Test errors beside Adam's, at equal time.

Each method trains 8 networks at once, and the one best on the validation rows at any moment counts.
The tables of polymers are in the folder that `POLYTORCH_DATA` names.
"""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn import datasets
from torch import Tensor

import polytorch
from polytorch.kernels import population_cost
from polytorch.nn import GenomeLayout, MaskedMLP
from polytorch.optim import Colony, Foraging, forage
from speed.levenberg_marquardt import SmallNetworks
from speed.measuring import heading, row

NEURONS, NETWORKS, SECONDS, SPLITS = 8, 8, 1.0, 5
Networks = Callable[[Tensor], Tensor]  # [rows, inputs] -> [networks, rows]
Method = Callable[[Tensor, Tensor], Iterator[Networks]]


def adam(x: Tensor, y: Tensor) -> Iterator[Networks]:
    """Half the restarts have ReLU, and half tanh."""
    first = torch.randn(NETWORKS, x.shape[1], NEURONS) / math.sqrt(x.shape[1])
    head = torch.randn(NETWORKS, NEURONS, 1) / math.sqrt(NEURONS)
    bias, offset = torch.zeros(NETWORKS, 1, NEURONS), torch.zeros(NETWORKS, 1)

    def networks(rows: Tensor) -> Tensor:
        some, others = (rows @ first + bias).chunk(2)
        return (torch.cat([some.relu(), others.tanh()]) @ head)[..., 0] + offset

    parameters = [p.requires_grad_() for p in (first, head, bias, offset)]
    optimizer = torch.optim.Adam(parameters, lr=0.02, fused=True)
    while True:
        for _ in range(10):
            optimizer.zero_grad()
            (networks(x) - y).square().mean(dim=1).sum().backward()
            optimizer.step()
        yield networks


def mbfo(x: Tensor, y: Tensor) -> Iterator[MaskedMLP]:
    layout = GenomeLayout(x.shape[1], NEURONS, 0, True, weight_bound=4 / math.sqrt(x.shape[1]))
    settings = Foraging(evaluations=10**12, runs=NETWORKS, population=2, swims=0)
    colony = Colony(population_cost(layout, x, y), *layout.bounds(), settings)
    while True:
        forage(colony, 20)
        yield MaskedMLP(layout.decode(colony.best_x))


def levenberg_marquardt(x: Tensor, y: Tensor) -> Iterator[Networks]:
    """Restarts with tanh, which show what `evolution` owes to its gradient steps alone."""
    while True:
        yield from SmallNetworks(NETWORKS, x.shape[1], NEURONS, ["tanh"]).descend(x, y, 200)


def evolution(x: Tensor, y: Tensor) -> Iterator[Networks]:
    """Between gradient steps, mutants of the fitter half take the places of the other half."""
    names = ["tanh", "sinus", "radial_basis", "relu", "bent_identity"]
    networks, half = SmallNetworks(NETWORKS, x.shape[1], NEURONS, names), NETWORKS // 2
    while True:
        yield from networks.descend(x, y, 25)
        networks.keep((networks(x) - y).square().mean(dim=1).argsort()[:half].repeat(2))
        for mutant in range(half, NETWORKS):
            networks.replace_a_neuron(mutant)


def held_out_error(method: Method, table: Tensor, seed: int) -> float:
    """The root mean squared error on a fifth of the rows. The last column is the target."""
    torch.manual_seed(seed)
    test, validation, *rest = table[torch.randperm(len(table))].tensor_split(5)
    training = torch.cat(rest)
    mean, scale = training.mean(dim=0), training.std(dim=0)
    training, validation, test = (
        ((rows - mean) / scale)[:, scale > 0].float() for rows in (training, validation, test)
    )

    @torch.no_grad()
    def errors(networks: Networks, rows: Tensor) -> Tensor:
        return (networks(rows[:, :-1]) - rows[:, -1]).square().mean(dim=1).sqrt()

    least, result, end = math.inf, math.inf, time.process_time() + SECONDS
    for networks in method(training[:, :-1].contiguous(), training[:, -1].contiguous()):
        error, best = errors(networks, validation).min(dim=0)
        if error < least:
            least, result = float(error), float(errors(networks, test)[best])
        if time.process_time() > end:
            break
    return result


def tables(data: Path) -> Iterator[tuple[str, np.ndarray]]:
    yield "Diabetes", np.column_stack(datasets.load_diabetes(return_X_y=True))
    yield "Wine, alcohol", datasets.load_wine().data[:, ::-1].copy()
    tg = pd.read_csv(data / "tg" / "bicerano.csv")
    descriptors = polytorch.describe(list(tg["smiles"])).select_dtypes("number")
    yield "Bicerano, Tg", descriptors.assign(tg_K=tg["tg_K"]).dropna().to_numpy(float)
    for name in ("eplexor", "trios", "polyurethane"):
        dma = pd.read_csv(data / "dma" / f"{name}.csv")
        logs = np.log(dma[["frequency_Hz", "loss_Pa"]])
        yield f"DMA {name}, log loss", np.column_stack([dma["temperature_K"], logs])


def main() -> None:
    if "POLYTORCH_DATA" not in os.environ:
        print("POLYTORCH_DATA does not point to the reference measurements.")
        return
    torch.set_num_threads(1)
    methods: list[Method] = [adam, mbfo, evolution, levenberg_marquardt]
    for method in methods:  # loads the kernel and torch's optimisers
        next(method(torch.rand(9, 2), torch.rand(9)))
    heading("Table", "Adam", "mBFO", "Evolution with LM", "LM alone")
    for name, table in tables(Path(os.environ["POLYTORCH_DATA"])):
        errors = (
            statistics.mean(held_out_error(m, torch.tensor(table), seed) for seed in range(SPLITS))
            for m in methods
        )
        row(name, *(f"{error:.3g}" for error in errors))
