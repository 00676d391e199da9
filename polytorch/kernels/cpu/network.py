"""One genome's mean squared error, compiled for the CPU.

Rows fill the vector lanes, masked neurons are skipped, and each neuron branches on its activation
once for a block of rows. Arrays of rows are laid out as [vectors, columns, lanes].
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polytorch.kernels.cpu.activations import LINEAR, activate
from polytorch.kernels.cpu.compiling import compiled, inlined
from polytorch.kernels.cpu.lanes import WIDTH, Lanes, fma, load, repeat, store
from polytorch.kernels.palette import BITS, palette
from polytorch.nn import GenomeLayout

Floats = NDArray[np.float32]

BLOCK = 8  # vectors at a time, so that a network's values stay in the first-level cache


class Problem(NamedTuple):
    x: Floats
    y: Floats  # the target, and 1 for a true row or 0 for padding
    rows: int
    caps: tuple[int, int]
    starts: tuple[int, ...]  # of the genome's fields after the first
    palette: int
    choices: int  # activations in the palette
    linear_output: bool

    @classmethod
    def of(cls, layout: GenomeLayout, x: Tensor, y: Tensor) -> "Problem":
        # Padding repeats true rows, so it overflows only if they do.
        index = torch.arange(WIDTH * math.ceil(len(x) / WIDTH))
        targets = torch.stack([y[index % len(x)], index < len(x)], dim=1)
        x_lanes, y_lanes = (
            table.detach().float().view(-1, WIDTH, table.shape[1]).mT.contiguous().numpy()
            for table in (x[index % len(x)], targets)
        )
        starts = tuple(accumulate(map(math.prod, layout.shapes.values())))[:-1]
        caps = layout.first_cap, layout.second_cap
        activations = palette(layout), len(layout.activations), bool(layout.linear_output)
        return cls(x_lanes, y_lanes, len(x), caps, starts, *activations)

    def workspace(self) -> Floats:
        """Room for the neurons' values. torch aligns it to a cache line, and NumPy would not."""
        return torch.empty(BLOCK, sum(self.caps) + 1, WIDTH, dtype=torch.float32).numpy()


@inlined
def _integer(gene: float, least: int, most: int) -> int:
    return least if not gene >= least else most if gene >= most else int(gene)


@inlined
def _add(sums: tuple[Lanes, ...], weights: tuple[float, ...], x: Lanes) -> tuple[Lanes, ...]:
    (p, q, r, s), (a, b, c, d) = sums, weights
    return fma(a, x, p), fma(b, x, q), fma(c, x, r), fma(d, x, s)


@inlined
def _keep(values: Floats, v: int, neurons: tuple[int, ...], sums: tuple[Lanes, ...]) -> None:
    for k in range(len(neurons)):
        store(values, v, neurons[k], sums[k])


@inlined
def _weigh(
    values: Floats,
    neurons: tuple[int, int],
    inputs: Floats,
    columns: tuple[int, int],
    weights: Floats,
    pitch: int,
    bias: Floats,
) -> None:
    """Fill a range of neurons with their weighted sums over a range of the columns of `inputs`.

    Neurons' weights lie `pitch` apart. Four neurons and two vectors go together, since it takes
    eight independent sums to keep a processor's multipliers busy. A last group of two or three
    neurons repeats its last one.
    """
    (first, end), (column, count) = neurons, (columns[0], columns[1] - columns[0])
    for a in range(first, end - 1, 4):
        b, c, d = a + 1, min(a + 2, end - 1), min(a + 3, end - 1)
        wa, wb = weights[(a - first) * pitch :], weights[(b - first) * pitch :]
        wc, wd = weights[(c - first) * pitch :], weights[(d - first) * pitch :]
        biases = repeat(bias[a]), repeat(bias[b]), repeat(bias[c]), repeat(bias[d])
        for v in range(0, len(inputs), 2):
            sums = more = biases
            if v + 1 < len(inputs):
                for i in range(count):
                    four = wa[i], wb[i], wc[i], wd[i]
                    sums = _add(sums, four, load(inputs, v, column + i))
                    more = _add(more, four, load(inputs, v + 1, column + i))
                _keep(values, v + 1, (a, b, c, d), more)
            else:
                for i in range(count):
                    sums = _add(sums, (wa[i], wb[i], wc[i], wd[i]), load(inputs, v, column + i))
            _keep(values, v, (a, b, c, d), sums)
    if (end - first) % 4 == 1:
        wa = weights[(end - 1 - first) * pitch :]
        for v in range(len(inputs)):
            p = repeat(bias[end - 1])
            for i in range(count):
                p = fma(wa[i], load(inputs, v, column + i), p)
            store(values, v, end - 1, p)


@compiled
def mean_squared_error(genome: Floats, problem: Problem, values: Floats) -> np.float32:
    """Infinite where it is not finite. `values` is the problem's workspace."""
    (cap1, cap2), output = problem.caps, values.shape[1] - 1
    sizes, first, second, head, bias, activation, alpha = problem.starts
    size1 = _integer(genome[sizes], 1, cap1)
    size2 = _integer(genome[sizes + 1], 1, cap2) if cap2 and genome[0] >= 2 else 0
    layer1, layer2, width = (0, size1), (cap1, cap1 + size2), problem.x.shape[1]
    last = layer2 if size2 else layer1

    total = 0.0
    for start in range(0, len(problem.x), BLOCK):
        x = problem.x[start : start + BLOCK]
        hidden = values[: len(x)]
        for layer in range(3):
            if layer == 0:
                neurons, inputs, columns, weights, pitch = layer1, x, (0, width), first, width
            elif layer == 1:
                neurons, inputs, columns, weights, pitch = layer2, hidden, layer1, second, cap1
            else:
                neurons, columns, weights = (output, output + 1), last, head + last[0]
            _weigh(values, neurons, inputs, columns, genome[weights:], pitch, genome[bias:])
            for neuron in range(neurons[0], neurons[1]):
                choice = _integer(genome[activation + neuron], 0, problem.choices - 1)
                choice = problem.palette >> BITS * choice & 2**BITS - 1
                choice = LINEAR if layer == 2 and problem.linear_output else choice
                activate(values, len(x), neuron, choice, genome[alpha + neuron])

        squares = repeat(0)
        for v in range(len(x)):
            error = load(values, v, output) - load(problem.y, start + v, 0)
            squares = fma(error * load(problem.y, start + v, 1), error, squares)
        store(values, 0, output, squares)
        for lane in range(WIDTH):
            total += values[0, output, lane]
    return np.float32(total / problem.rows if total < math.inf else math.inf)
