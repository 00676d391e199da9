"""Tumble and swim of `optim.foraging`, in Triton, fused with the cost.

A stride is never stored: each move makes its random numbers again. A barrier stands wherever one
thread reads what another of its program writes.
"""

import triton
import triton.language as tl

from polytorch.kernels.cuda.network import mean_squared_error
from polytorch.kernels.cuda.state import State, confine, copy, next_draw, number
from polytorch.optim import foraging

TUMBLE_BITS = tl.constexpr(foraging.TUMBLE_BITS)


@triton.jit(do_not_specialize=["rows", "evaluations"])
def swim(
    state: State,
    table: tl.tensor,
    rows: tl.tensor,
    evaluations: tl.tensor,
    step: tl.tensor,
    S: tl.constexpr,
    R: tl.constexpr,
) -> None:
    """A program for each bacterium. It notes a point that beats its run's best for `tally`."""
    index = tl.program_id(0).to(tl.int64)
    run, i = index // R.population, (index % R.population).to(tl.int32)
    x, slot = state.x + index * S.genes, run * R.slots + i
    draw, spare = next_draw(tl.load(state.streams + run)), evaluations - tl.load(state.used + run)

    squares = tl.full([S.block], 0, tl.int64)
    for start in range(0, S.genes, S.block):
        gene = start + tl.arange(0, S.block)
        delta = number(draw, i * S.genes + gene, TUMBLE_BITS) | 1
        squares += tl.where(gene < S.genes, delta * delta, 0)
    scale = tl.div_rn(1.0, tl.sqrt_rn(tl.sum(squares, axis=0).to(tl.float32))) * step

    cost, best = tl.load(state.cost + index), tl.load(state.best_cost + run)
    moves, best_move, moving = 0, 0, i < spare
    while moving:
        tl.debug_barrier()
        for start in range(0, S.genes, S.block):
            gene = start + tl.arange(0, S.block)
            real = gene < S.genes
            lower, upper = tl.load(state.lower + gene, real), tl.load(state.upper + gene, real)
            delta = number(draw, i * S.genes + gene, TUMBLE_BITS) | 1
            stride = delta.to(tl.float32) * scale * ((upper - lower) * 0.5)
            tl.store(x + gene, confine(tl.load(x + gene, real) + stride, lower, upper), real)
        tl.debug_barrier()
        before, cost = cost, mean_squared_error(x, table, rows, S)
        if cost < best:
            best, best_move = cost, moves
            copy(x, state.points + slot * S.genes, S)
        moves += 1
        moving = (cost < before) & (moves <= R.swims) & (moves * R.population + i < spare)

    tl.store(state.cost + index, cost)
    tl.store(state.health + index, tl.load(state.health + index) + cost)
    tl.store(state.costs + slot, best)
    tl.store(state.counts + 2 * slot, moves)
    tl.store(state.counts + 2 * slot + 1, best_move)


@triton.jit
def tally(state: State, S: tl.constexpr, R: tl.constexpr) -> None:
    """A program for each run, which counts its moves and keeps its best point."""
    run = tl.program_id(0).to(tl.int64)
    best, best_move, winner = tl.load(state.best_cost + run), 0, -1
    moves, tumbles = 0, 0
    for i in range(R.population):
        slot = run * R.slots + i
        cost, made = tl.load(state.costs + slot), tl.load(state.counts + 2 * slot)
        move = tl.load(state.counts + 2 * slot + 1)
        moves, tumbles = moves + made, tumbles + tl.minimum(made, 1)
        if (cost < best) | ((cost == best) & (move < best_move)):
            best, best_move, winner = cost, move, i
    if winner >= 0:
        copy(state.points + (run * R.slots + winner) * S.genes, state.best_x + run * S.genes, S)

    tl.debug_barrier()
    tl.store(state.best_cost + run, best)
    tl.store(state.used + run, tl.load(state.used + run) + moves)
    tl.store(state.moves + run, tl.load(state.moves + run) + moves)
    tl.store(state.tumbles + run, tl.load(state.tumbles + run) + tumbles)
    tl.store(state.streams + run, next_draw(tl.load(state.streams + run)))
