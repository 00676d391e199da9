"""`optim.local_search` in Triton, fused with the cost."""

import triton
import triton.language as tl

from polytorch.kernels.cuda.network import INFINITY, mean_squared_error
from polytorch.kernels.cuda.state import State, confine, copy, next_draw, number
from polytorch.optim import local_search as reference

PERTURBATION_BITS, UNIT = tl.constexpr(reference.PERTURBATION_BITS), tl.constexpr(reference.UNIT)
JUMP_BITS, JUMP_OCTAVES = tl.constexpr(reference.JUMP_BITS), tl.constexpr(reference.JUMP_OCTAVES)
LEAST_REACH, MOST_REACH = tl.constexpr(reference.LEAST_REACH), tl.constexpr(reference.MOST_REACH)
INERTIA, PUSH = tl.constexpr(reference.INERTIA), tl.constexpr(reference.PUSH)
GROWTH, SUCCESS = tl.constexpr(reference.GROWTH), tl.constexpr(reference.SUCCESS)
PATIENCE = tl.constexpr(reference.PATIENCE)


@triton.jit(do_not_specialize=["rows", "evaluations"])
def try_points(
    state: State,
    table: tl.tensor,
    rows: tl.tensor,
    evaluations: tl.tensor,
    S: tl.constexpr,
    R: tl.constexpr,
) -> None:
    """A program for each trial: the centre, a perturbation, an opposite or a jump."""
    index = tl.program_id(0).to(tl.int64)
    run, trial = index // R.trials, (index % R.trials).to(tl.int32)
    slot, origin = run * R.slots + trial, run * S.genes
    point, draw = state.points + slot * S.genes, next_draw(tl.load(state.streams + run))

    pair = (trial + R.pairs - 1) % R.pairs
    unit = tl.where(trial == 0, 0.0, tl.where(trial <= R.pairs, UNIT, -UNIT))
    jump = trial - 1 - 2 * R.pairs
    jumping = (number(next_draw(draw), jump, 24) + 2**23).to(tl.int64) * S.genes >> 24
    size = number(next_draw(next_draw(draw)), jump, JUMP_BITS) | 1
    octave = (size >> 1) & (JUMP_OCTAVES - 1)
    share = tl.div_rn(
        size.to(tl.float32), (tl.full([], 1, tl.int32) << octave + JUMP_BITS - 1).to(tl.float32)
    )

    cost = INFINITY
    if tl.load(state.used + run) + trial < evaluations:
        for start in range(0, S.genes, S.block):
            gene = start + tl.arange(0, S.block)
            real = gene < S.genes
            lower, upper = tl.load(state.lower + gene, real), tl.load(state.upper + gene, real)
            if jump < 0:
                delta = number(draw, pair * S.genes + gene, PERTURBATION_BITS) | 1
                shift = delta.to(tl.float32) * unit * tl.load(state.reach + origin + gene, real)
                shifted = tl.load(state.centre + origin + gene, real) + shift
            else:
                shift = tl.where(gene == jumping, share * (upper - lower), 0.0)
                shifted = tl.load(state.best_x + origin + gene, real) + shift
            tl.store(point + gene, confine(shifted, lower, upper), real)
        tl.debug_barrier()
        cost = mean_squared_error(point, table, rows, S)
    tl.store(state.costs + slot, cost)


@triton.jit
def _least(costs: tl.tensor, count: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The least cost and the first place that has it."""
    least, place = tl.load(costs), 0
    for i in range(1, count):
        cost = tl.load(costs + i)
        least, place = tl.minimum(least, cost), tl.where(cost < least, i, place)
    return least, place


@triton.jit
def _rank(cost: tl.tensor, others: tl.tensor, real: tl.tensor) -> tl.tensor:
    return tl.sum((real & (cost > others)).to(tl.int32) - (real & (cost < others)).to(tl.int32), 0)


@triton.jit(do_not_specialize=["evaluations"])
def learn(
    state: State,
    evaluations: tl.tensor,
    to_direction: tl.tensor,
    to_curvature: tl.tensor,
    to_success: tl.tensor,
    S: tl.constexpr,
    R: tl.constexpr,
) -> None:
    """A program for each run, which keeps its best trial and updates centre, momentum and reach."""
    run = tl.program_id(0).to(tl.int64)
    costs, ranks = state.costs + run * R.slots, state.counts + 2 * run * R.slots
    origin, draw = run * S.genes, next_draw(tl.load(state.streams + run))

    pairs = tl.arange(0, R.padded_pairs)
    paired, here = pairs < R.pairs, tl.load(costs)
    ahead, behind = tl.load(costs + 1 + pairs, paired), tl.load(costs + 1 + R.pairs + pairs, paired)
    for pair in range(R.pairs):
        a, b = tl.load(costs + 1 + pair), tl.load(costs + 1 + R.pairs + pair)
        slope = _rank(b, ahead, paired) + _rank(b, behind, paired)
        slope -= _rank(a, ahead, paired) + _rank(a, behind, paired)
        tl.store(ranks + 2 * pair, slope)
        tl.store(ranks + 2 * pair + 1, _rank(a + b, ahead + behind, paired))
    wins = tl.sum(tl.where(paired, (ahead <= here).to(tl.int32) + (behind <= here), 0), 0)
    wins += tl.where(here <= tl.load(state.centre_cost + run), 2 * R.pairs, 0)
    growth = (wins.to(tl.float32) * to_success - SUCCESS) * GROWTH + 1
    spread = tl.max(tl.where(paired, tl.maximum(ahead, behind), -INFINITY), 0)
    spread -= tl.min(tl.where(paired, tl.minimum(ahead, behind), INFINITY), 0)

    before = tl.load(state.best_cost + run)
    least, winner = _least(costs, R.trials)
    heir = run * R.population + _least(state.cost + run * R.population, R.population)[1]
    hopeful = here - tl.minimum(least, before) <= spread * PATIENCE
    tl.debug_barrier()
    if least < before:
        point = state.points + (run * R.slots + winner) * S.genes
        copy(point, state.best_x + origin, S)
        copy(point, state.x + heir * S.genes, S)
        tl.store(state.cost + heir, least)
        tl.store(state.best_cost + run, least)
        tl.store(state.gain + run, tl.load(state.gain + run) + (before - least), before < INFINITY)
    tl.store(state.centre_cost + run, here)
    tl.store(state.used + run, tl.minimum(tl.load(state.used + run) + R.trials, evaluations))
    tl.store(state.streams + run, next_draw(next_draw(draw)))
    tl.debug_barrier()

    for start in range(0, S.genes, S.block):
        gene = start + tl.arange(0, S.block)
        real, at = gene < S.genes, origin + gene
        slopes, curvatures = tl.full([S.block], 0, tl.int32), tl.full([S.block], 0, tl.int32)
        for pair in range(R.pairs):
            delta = number(draw, pair * S.genes + gene, PERTURBATION_BITS) | 1
            slopes += tl.load(ranks + 2 * pair) * delta
            curvatures += tl.load(ranks + 2 * pair + 1) * delta * delta

        lower, upper = tl.load(state.lower + gene, real), tl.load(state.upper + gene, real)
        reach, direction = tl.load(state.reach + at, real), slopes.to(tl.float32) * to_direction
        momentum = tl.load(state.momentum + at, real) * INERTIA + direction * PUSH
        centre = tl.load(state.centre + at, real) + reach * (direction + momentum)
        centre = tl.where(hopeful, confine(centre, lower, upper), tl.load(state.best_x + at, real))
        reach *= tl.maximum(growth - curvatures.to(tl.float32) * to_curvature, 0.5)
        tl.store(state.momentum + at, momentum, real)
        tl.store(state.centre + at, centre, real)
        tl.store(state.reach + at, confine(reach, LEAST_REACH, (upper - lower) * MOST_REACH), real)
