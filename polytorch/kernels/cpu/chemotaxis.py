"""Tumble and swim for one run of networks, compiled for the CPU.

A bacterium stays in the cache for all its moves, and random numbers are made where they are used.
The arithmetic repeats that of `optim.foraging` operation by operation, and tests hold the two to
the same bits.
"""

import numpy as np
from numba import float32
from numpy.typing import NDArray

from polytorch.kernels.cpu.compiling import compiled, inlined
from polytorch.kernels.cpu.network import Floats, Problem, mean_squared_error
from polytorch.kernels.cpu.state import Rules, Scratch, State, confine, copy, draw_odd, next_draw
from polytorch.optim.foraging import TUMBLE_BITS


@compiled
def _tumble(
    stride: Floats, delta: NDArray[np.int32], lower: Floats, upper: Floats, step: float
) -> None:
    squared = 0
    for gene in range(len(stride)):
        squared += delta[gene] * delta[gene]
    scale = float32(1) / np.sqrt(float32(squared)) * step
    for gene in range(len(stride)):
        stride[gene] = float32(delta[gene]) * scale * ((upper[gene] - lower[gene]) * float32(0.5))


@compiled
def _move(x: Floats, stride: Floats, lower: Floats, upper: Floats) -> None:
    for gene in range(len(x)):
        x[gene] = confine(x[gene] + stride[gene], lower[gene], upper[gene])


@inlined
def swim(state: State, run: int, rules: Rules, problem: Problem, scratch: Scratch) -> None:
    x, cost, stride, delta = state.x[run], state.cost[run], scratch.point, scratch.delta[0]
    draw, spare = next_draw(state.streams, run), rules.evaluations - state.used[run]
    best_move = 0  # of equal costs the earliest move wins, as it does when all move at once
    for i in range(len(x)):
        if i < spare:
            draw_odd(delta, draw, i * len(stride), TUMBLE_BITS)
            _tumble(stride, delta, rules.lower, rules.upper, rules.step)
            state.tumbles[run] += 1
        for move in range(1 + rules.swims):
            if move * len(x) + i >= spare:
                break
            _move(x[i], stride, rules.lower, rules.upper)
            before, cost[i] = cost[i], mean_squared_error(x[i], problem, scratch.values)
            state.used[run] += 1
            state.moves[run] += 1
            best = state.best_cost[run]
            if cost[i] < best or (cost[i] == best and move < best_move):
                state.best_cost[run], best_move = cost[i], move
                copy(x[i], state.best_x[run])
            if not cost[i] < before:
                break
        state.health[run, i] += cost[i]
