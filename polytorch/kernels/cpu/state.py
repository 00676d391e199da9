"""What the CPU kernel's steps work on, and the small operations that they share."""

from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir  # type: ignore[import-untyped]
from numba import int32, int64
from numba.extending import intrinsic
from numpy.typing import NDArray

from polytorch.kernels.cpu.compiling import compiled, inlined
from polytorch.kernels.cpu.lanes import LENGTH
from polytorch.kernels.cpu.network import Floats, Problem
from polytorch.optim import Foraging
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
    delta: NDArray[np.int32]  # of a tumble or of each pair, [pairs or 1, padded genes]
    sums: NDArray[np.int32]  # [2, padded genes]
    costs: Floats  # of the trials, then the sum within each pair

    @classmethod
    def of(cls, problem: Problem, genes: int, settings: Foraging) -> "Scratch":
        """Every row starts on a cache line, so that no vector straddles two."""
        pairs, padded = settings.local_search, genes + -genes % LENGTH
        return cls(
            problem.workspace(),
            torch.empty(genes, dtype=torch.float32).numpy(),
            torch.empty(pairs or 1, padded, dtype=torch.int32).numpy(),
            torch.empty(2, padded, dtype=torch.int32).numpy(),
            np.empty(settings.trials + pairs, np.float32),
        )


@inlined
def next_draw(streams: Integers, run: int) -> int:
    streams[run] = streams[run] * MULTIPLIER + INCREMENT
    return streams[run]


@intrinsic
def number(_: Any, draw: Any, place: Any, bits: Any) -> Any:
    """The signed integer that `optim.streams` gives at this place of a draw.

    Numba would compute it in 64 bits, which halves the numbers in a vector and is much slower.
    """
    word = ir.IntType(32)

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        low, place, bits = (builder.trunc(value, word) for value in values)
        high = builder.trunc(builder.lshr(values[0], values[0].type(32)), word)
        x = builder.add(builder.mul(place, word(SPACING)), high)
        x = builder.mul(builder.xor(x, builder.lshr(x, word(16))), word(MIXERS[0]))
        x = builder.xor(x, low)
        x = builder.mul(builder.xor(x, builder.lshr(x, word(15))), word(MIXERS[1]))
        return builder.ashr(x, builder.sub(word(32), bits))

    return int32(int64, int64, int64), lower


@compiled
def draw_odd(delta: NDArray[np.int32], draw: int, place: int, bits: int) -> None:
    """Fill a vector as `Streams.odd` does, from this place of a draw on."""
    for at in range(place, place + len(delta)):
        delta[np.uintp(at - place)] = number(draw, at, bits) | 1


@inlined
def confine(x: float, lower: float, upper: float) -> float:
    x = lower if x < lower else x
    return upper if x > upper else x


@compiled
def copy(source: Floats, target: Floats) -> None:
    for gene in range(len(source)):
        target[gene] = source[gene]
