"""What the Triton kernels of a step work on, and the small operations that they share."""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from polytorch.optim import streams

MULTIPLIER, INCREMENT, SPACING = map(
    tl.constexpr, (streams.MULTIPLIER, streams.INCREMENT, streams.SPACING)
)
FIRST_MIXER, SECOND_MIXER = map(tl.constexpr, streams.MIXERS)


class State(NamedTuple):
    """`Colony.tensors`, its bounds, and what one kernel of a step hands to the next."""

    x: Tensor
    cost: Tensor
    health: Tensor
    best_x: Tensor
    best_cost: Tensor
    centre: Tensor
    reach: Tensor
    momentum: Tensor
    centre_cost: Tensor
    used: Tensor
    tumbles: Tensor
    moves: Tensor
    dispersals: Tensor
    gain: Tensor
    streams: Tensor
    lower: Tensor
    upper: Tensor
    # Each bacterium's best point in its swim, then each trial of the local search
    points: Tensor  # [runs, the greater of population and trials, genes]
    costs: Tensor  # their costs
    counts: Tensor  # two integers for each: moves and best move, then ranks of slope and curvature


class Rules(NamedTuple):
    """The settings that a step is compiled for."""

    population: int
    swims: int
    pairs: int
    trials: int
    slots: int  # the points of a run in `State.points`
    padded_pairs: int  # the next power of two


@triton.jit
def next_draw(state: tl.tensor) -> tl.tensor:
    return state * MULTIPLIER + INCREMENT


@triton.jit
def number(draw: tl.tensor, place: tl.tensor, bits: tl.constexpr) -> tl.tensor:
    """The signed integer that `optim.streams` gives at this place of a draw."""
    x = place.to(tl.uint32) * SPACING + (draw >> 32).to(tl.uint32)
    x = (x ^ x >> 16) * FIRST_MIXER ^ draw.to(tl.uint32)
    return ((x ^ x >> 15) * SECOND_MIXER).to(tl.int32, bitcast=True) >> 32 - bits


@triton.jit
def confine(x: tl.tensor, lower: tl.tensor, upper: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(x, lower), upper)


@triton.jit
def copy(source: tl.tensor, target: tl.tensor, S: tl.constexpr) -> None:
    """One genome."""
    for start in range(0, S.genes, S.block):
        gene = start + tl.arange(0, S.block)
        tl.store(target + gene, tl.load(source + gene, gene < S.genes), gene < S.genes)
