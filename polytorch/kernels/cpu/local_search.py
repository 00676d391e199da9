"""`optim.local_search` for one run of networks, compiled for the CPU, with the same bits."""

import math

from numba import float32, int32, int64

from polytorch.kernels.cpu.compiling import compiled, inlined
from polytorch.kernels.cpu.network import Floats, Problem, mean_squared_error
from polytorch.kernels.cpu.state import (
    Rules,
    Scratch,
    State,
    confine,
    copy,
    draw_odd,
    next_draw,
    number,
)
from polytorch.optim.local_search import (
    GROWTH,
    INERTIA,
    JUMP_BITS,
    JUMP_OCTAVES,
    LEAST_REACH,
    MOST_REACH,
    PATIENCE,
    PERTURBATION_BITS,
    PUSH,
    SUCCESS,
    UNIT,
)


@inlined
def local_search(state: State, run: int, rules: Rules, problem: Problem, scratch: Scratch) -> None:
    streams, trials = state.streams, 1 + 2 * rules.pairs + rules.jumps
    draws = next_draw(streams, run), next_draw(streams, run), next_draw(streams, run)
    for pair in range(rules.pairs):
        draw_odd(scratch.delta[pair], draws[0], pair * len(scratch.point), PERTURBATION_BITS)

    costs, before, winner = scratch.costs, state.best_cost[run], -1
    for trial in range(trials):
        costs[trial] = math.inf
        if state.used[run] < rules.evaluations:
            _place(trial, state, run, draws, rules, scratch)
            costs[trial] = mean_squared_error(scratch.point, problem, scratch.values)
            state.used[run] += 1
        if costs[trial] < state.best_cost[run]:
            state.best_cost[run], winner = costs[trial], trial

    if winner >= 0:
        cost, heir = state.cost[run], 0
        for i in range(len(cost)):
            heir = i if cost[i] < cost[heir] else heir
        _place(winner, state, run, draws, rules, scratch)
        copy(scratch.point, state.best_x[run])
        copy(scratch.point, state.x[run, heir])
        cost[heir] = state.best_cost[run]
        if before < math.inf:
            state.gain[run] += before - state.best_cost[run]
    _learn(state, run, rules, scratch)


@compiled
def _place(
    trial: int, state: State, run: int, draws: tuple[int, int, int], rules: Rules, scratch: Scratch
) -> None:
    """Fill `scratch.point` with the centre, a perturbation, an opposite or a jump."""
    point, lower, upper, pairs = scratch.point, rules.lower, rules.upper, rules.pairs
    if trial <= 2 * pairs:
        centre, reach = state.centre[run], state.reach[run]
        delta = scratch.delta[(trial - 1) % pairs]
        unit = float32(0 if trial == 0 else UNIT if trial <= pairs else -UNIT)
        for gene in range(len(point)):
            shifted = centre[gene] + float32(delta[gene]) * unit * reach[gene]
            point[gene] = confine(shifted, lower[gene], upper[gene])
    else:
        jump = trial - 1 - 2 * pairs
        gene = (number(draws[1], jump, 24) + 2**23) * len(point) >> 24
        size = number(draws[2], jump, JUMP_BITS) | 1
        share = float32(size) / float32(int64(2 ** (JUMP_BITS - 1)) << (size >> 1) % JUMP_OCTAVES)
        copy(state.best_x[run], point)
        shifted = point[gene] + share * (upper[gene] - lower[gene])
        point[gene] = confine(shifted, lower[gene], upper[gene])


@inlined
def _rank(costs: Floats, i: int) -> int:
    rank = 0
    for j in range(len(costs)):
        rank += int32(costs[i] > costs[j]) - int32(costs[i] < costs[j])
    return rank


@compiled
def _learn(state: State, run: int, rules: Rules, scratch: Scratch) -> None:
    pairs, (to_direction, to_curvature, to_success) = rules.pairs, rules.rates
    here, around = scratch.costs[0], scratch.costs[1 : 1 + 2 * pairs]
    sums, slopes, curvatures = scratch.costs[-pairs:], scratch.sums[0], scratch.sums[1]
    for pair in range(pairs):
        sums[pair] = around[pair] + around[pairs + pair]
    for gene in range(len(slopes)):
        slopes[gene] = curvatures[gene] = 0
    for pair in range(pairs):
        slope = int32(_rank(around, pairs + pair) - _rank(around, pair))
        curvature, delta = int32(_rank(sums, pair)), scratch.delta[pair]
        for gene in range(len(delta)):
            slopes[gene] += slope * delta[gene]
            curvatures[gene] += curvature * delta[gene] * delta[gene]

    wins, least, most = 2 * pairs * (here <= state.centre_cost[run]), around[0], around[0]
    for cost in around:
        wins, least, most = wins + (cost <= here), min(least, cost), max(most, cost)
    growth = (float32(wins) * to_success - float32(SUCCESS)) * float32(GROWTH) + float32(1)
    state.centre_cost[run] = here

    centre, reach, momentum = state.centre[run], state.reach[run], state.momentum[run]
    lower, upper = rules.lower, rules.upper
    for gene in range(len(centre)):
        direction = float32(slopes[gene]) * to_direction
        momentum[gene] = momentum[gene] * float32(INERTIA) + direction * float32(PUSH)
        moved = centre[gene] + reach[gene] * (direction + momentum[gene])
        centre[gene] = confine(moved, lower[gene], upper[gene])
    for gene in range(len(centre)):
        factor = max(growth - float32(curvatures[gene]) * to_curvature, float32(0.5))
        longest = (upper[gene] - lower[gene]) * float32(MOST_REACH)
        reach[gene] = confine(reach[gene] * factor, float32(LEAST_REACH), longest)
    if not here - state.best_cost[run] <= (most - least) * float32(PATIENCE):
        copy(state.best_x[run], centre)
