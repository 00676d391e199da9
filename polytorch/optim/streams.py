"""Random numbers for a batch of independent runs.

A number is a hash of its run's state and of its place in the draw. So one tensor operation serves
all runs, and a compiled kernel can make the very same numbers where it needs them.
"""

import hashlib
import math
from collections.abc import Iterable

import torch
from torch import Tensor

# All arithmetic wraps around. The state advances as Knuth's MMIX generator does.
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407
SPACING = 0x61C88647  # 2³² / φ², which sets neighbouring places far apart
MIXERS = 0x21F0AAAD, 0x735A2D97  # found with Wellons's hash prospector


class Streams:
    """One stream a run, which depends on the seed and the run's index alone."""

    def __init__(self, seed: int, runs: Iterable[int], like: Tensor) -> None:
        self._dtype = like.dtype
        self.state = torch.tensor([_mix(seed, run) for run in runs], device=like.device)

    def odd(self, bits: int, *shape: int) -> Tensor:
        """[runs, *shape] of signed odd integers of so many bits: symmetric, and never zero."""
        return self._draw(bits, shape).bitwise_or_(1)

    def below(self, limit: int, *shape: int) -> Tensor:
        """[runs, *shape] of integers in [0, limit)."""
        return (self._draw(24, shape) + 2**23).long() * limit >> 24

    def uniform(self, *shape: int) -> Tensor:
        """[runs, *shape] in [0, 1)."""
        return ((self._draw(24, shape) + 2**23) / 2**24).to(self._dtype)

    def _draw(self, bits: int, shape: tuple[int, ...]) -> Tensor:
        """The hash's top bits, which are its best, as signed integers."""
        state = self.state.mul_(MULTIPLIER).add_(INCREMENT)[:, None]
        places = torch.arange(math.prod(shape), dtype=torch.int32, device=state.device)
        x = places * SPACING + (state >> 32).int()
        x ^= (x >> 16).bitwise_and_(2**16 - 1)  # the masks make the shifts unsigned
        x *= MIXERS[0]
        x ^= state.int()
        x ^= (x >> 15).bitwise_and_(2**17 - 1)
        x *= MIXERS[1]
        x >>= 32 - bits
        return x.view(-1, *shape)


def _mix(seed: int, run: int) -> int:
    """A hash, since `seed + run` would share runs between neighbouring seeds."""
    digest = hashlib.blake2b(f"{seed} {run}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
