"""`optim.foraging.chemotaxis` for one run of networks, compiled for the CPU.

A run's population stays in the cache for many steps, and random numbers are made where they are
used. Each function repeats the arithmetic of its namesake in `optim` operation by operation, and
tests hold the two to the same bits.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64, uint32
from numpy.typing import NDArray

from polytorch.kernels.cpu.compiling import compiled, inlined
from polytorch.kernels.cpu.network import Floats, Problem, mean_squared_error
from polytorch.optim.foraging import OCTAVES, PERTURBATION_BITS, TUMBLE_BITS
from polytorch.optim.streams import INCREMENT, MIXERS, MULTIPLIER, SPACING

Integers = NDArray[np.int64]


class State(NamedTuple):
    """`Colony.tensors`, sharing their memory."""

    x: Floats
    cost: Floats
    health: Floats
    best_x: Floats
    best_cost: Floats
    used: Integers
    tumbles: Integers
    moves: Integers
    dispersals: Integers
    gain: Floats
    streams: Integers


class Rules(NamedTuple):
    lower: Floats
    upper: Floats
    step: np.float32
    evaluations: int
    swims: int
    trials: int
    narrowings: int


class Scratch(NamedTuple):
    """One thread's working memory."""

    values: Floats  # the problem's workspace
    points: Floats  # strides or trials, [the greater of population and 2·trials, genes]
    span: Floats  # [2, genes]
    delta: NDArray[np.int32]  # [genes]
    moving: NDArray[np.bool_]  # [population]


@inlined
def _next_draw(streams: Integers, run: int) -> int:
    streams[run] = streams[run] * MULTIPLIER + INCREMENT
    return streams[run]


@inlined
def _number(draw: int, place: int, bits: int) -> int:
    """Numba widens each result to 64 bits; narrowing it again keeps 16 numbers in a vector."""
    x = uint32(place * SPACING + (draw >> 32))
    x = uint32((x ^ uint32(x >> 16)) * MIXERS[0] ^ draw)
    return int32(int32((x ^ uint32(x >> 15)) * MIXERS[1]) >> (32 - bits))


@inlined
def _confine(x: float, lower: float, upper: float) -> float:
    x = lower if x < lower else x
    return upper if x > upper else x


@compiled
def _copy(source: Floats, target: Floats) -> None:
    for gene in range(len(source)):
        target[gene] = source[gene]


@compiled
def _tumble(strides: Floats, draw: int, lower: Floats, upper: Floats, step: float) -> None:
    genes = len(lower)
    for i in range(len(strides)):
        stride, squared = strides[i], 0
        for gene in range(genes):
            delta = int32(_number(draw, i * genes + gene, TUMBLE_BITS) | 1)
            squared += uint32(delta * delta)
            stride[gene] = float32(delta)
        scale = float32(1) / np.sqrt(float32(squared)) * step
        for gene in range(genes):
            stride[gene] = stride[gene] * scale * ((upper[gene] - lower[gene]) * float32(0.5))


@compiled
def _move(x: Floats, stride: Floats, lower: Floats, upper: Floats) -> None:
    for gene in range(len(x)):
        x[gene] = _confine(x[gene] + stride[gene], lower[gene], upper[gene])


@compiled
def _span(x: Floats, span: Floats, most: Floats) -> None:
    """Each gene's least plus its greatest value in the population."""
    _copy(x[0], span)
    _copy(x[0], most)
    for i in range(1, len(x)):
        for gene in range(len(span)):
            value = x[i, gene]
            span[gene] = value if value < span[gene] else span[gene]
            most[gene] = value if value > most[gene] else most[gene]
    for gene in range(len(span)):
        span[gene] += most[gene]


@compiled
def _trials(best: Floats, draws: tuple[int, int, int], rules: Rules, scratch: Scratch) -> None:
    """Fill `scratch.points` with the perturbations of the best point, then their opposites."""
    lower, upper, delta, span = rules.lower, rules.upper, scratch.delta, scratch.span[0]
    for trial in range(rules.trials):
        narrowing = (_number(draws[0], trial, 16) + 2**15) * rules.narrowings >> 16
        shortening = (_number(draws[1], trial, 16) + 2**15) * OCTAVES >> 16
        least = int32(2**PERTURBATION_BITS)
        for gene in range(len(best)):
            delta[gene] = _number(draws[2], trial * len(best) + gene, PERTURBATION_BITS) | 1
            least = min(least, int32(abs(delta[gene])))
        limit = max(least, int32(2 ** (PERTURBATION_BITS - 1) >> narrowing))
        scale = float32(1) / float32(int64(limit) << shortening)

        near, opposite = scratch.points[trial], scratch.points[rules.trials + trial]
        for gene in range(len(best)):
            low, high, origin = lower[gene], upper[gene], best[gene]
            shifted = _confine(origin + float32(delta[gene]) * scale * (high - low), low, high)
            mirrored = _confine(span[gene] - shifted, low, high)
            moved = int32(abs(delta[gene])) <= limit
            near[gene] = shifted if moved else origin
            opposite[gene] = mirrored if moved else origin


@inlined
def _evaluate(
    point: Floats, state: State, run: int, problem: Problem, values: Floats
) -> np.float32:
    cost = mean_squared_error(point, problem, values)
    state.used[run] += 1
    if cost < state.best_cost[run]:
        state.best_cost[run] = cost
        _copy(point, state.best_x[run])
    return cost


@inlined
def chemotaxis(state: State, run: int, rules: Rules, problem: Problem, scratch: Scratch) -> None:
    """One step: tumble, swim and local search."""
    x, cost, streams, moving = state.x[run], state.cost[run], state.streams, scratch.moving
    draw = _next_draw(streams, run)
    if state.used[run] < rules.evaluations:
        _tumble(scratch.points[: len(x)], draw, rules.lower, rules.upper, rules.step)
        state.tumbles[run] += min(len(x), rules.evaluations - state.used[run])
    for move in range(1 + rules.swims):
        for i in range(len(x)):
            if (move == 0 or moving[i]) and state.used[run] < rules.evaluations:
                _move(x[i], scratch.points[i], rules.lower, rules.upper)
                before, cost[i] = cost[i], _evaluate(x[i], state, run, problem, scratch.values)
                moving[i] = cost[i] < before
                state.moves[run] += 1
    fittest = 0
    for i in range(len(x)):
        state.health[run, i] += cost[i]
        fittest = i if cost[i] < cost[fittest] else fittest

    if not rules.trials:
        return
    draws = _next_draw(streams, run), _next_draw(streams, run), _next_draw(streams, run)
    affordable, before = rules.evaluations - state.used[run], state.best_cost[run]
    if affordable > 0:
        _span(x, scratch.span[0], scratch.span[1])
        _trials(state.best_x[run], draws, rules, scratch)
    for trial in range(min(2 * rules.trials, affordable)):
        _evaluate(scratch.points[trial], state, run, problem, scratch.values)
    if state.best_cost[run] < before:
        if before < math.inf:
            state.gain[run] += before - state.best_cost[run]
        _copy(state.best_x[run], x[fittest])
        cost[fittest] = state.best_cost[run]
