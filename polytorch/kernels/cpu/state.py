"""What the CPU kernel's steps work on, and the small operations that they share."""

from typing import NamedTuple

import numpy as np
from numba import int32, uint32
from numpy.typing import NDArray

from polytorch.kernels.cpu.compiling import compiled, inlined
from polytorch.kernels.cpu.network import Floats
from polytorch.optim.streams import INCREMENT, MIXERS, MULTIPLIER, SPACING

Integers = NDArray[np.int64]


class State(NamedTuple):
    """`Colony.tensors`, sharing their memory."""

    x: Floats
    cost: Floats
    health: Floats
    best_x: Floats
    best_cost: Floats
    centre: Floats
    reach: Floats
    momentum: Floats
    centre_cost: Floats
    used: Integers
    tumbles: Integers
    moves: Integers
    dispersals: Integers
    gain: Floats
    streams: Integers


class Rules(NamedTuple):
    """The bounds and the settings."""

    lower: Floats
    upper: Floats
    step: np.float32
    evaluations: int
    swims: int
    pairs: int
    jumps: int
    rates: tuple[np.float32, ...]  # the local search's `Rates`


class Scratch(NamedTuple):
    """One thread's working memory."""

    values: Floats  # the problem's workspace
    point: Floats  # a stride or a trial, [genes]
    delta: NDArray[np.int32]  # [pairs, genes]
    sums: NDArray[np.int32]  # [2, genes]
    costs: Floats  # of the trials, then the sum within each pair


@inlined
def next_draw(streams: Integers, run: int) -> int:
    streams[run] = streams[run] * MULTIPLIER + INCREMENT
    return streams[run]


@inlined
def number(draw: int, place: int, bits: int) -> int:
    """Numba widens each result to 64 bits; narrowing it again keeps 16 numbers in a vector."""
    x = uint32(place * SPACING + (draw >> 32))
    x = uint32((x ^ uint32(x >> 16)) * MIXERS[0] ^ draw)
    return int32(int32((x ^ uint32(x >> 15)) * MIXERS[1]) >> (32 - bits))


@inlined
def confine(x: float, lower: float, upper: float) -> float:
    x = lower if x < lower else x
    return upper if x > upper else x


@compiled
def copy(source: Floats, target: Floats) -> None:
    for gene in range(len(source)):
        target[gene] = source[gene]
