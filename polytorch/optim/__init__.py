"""Optimisers on plain tensors. They know nothing of networks or polymers."""

from polytorch.optim.colony import Colony, Foraging
from polytorch.optim.foraging import Result, forage, minimize
from polytorch.optim.selection import ForwardSelection
from polytorch.optim.torch_optimizer import MBFO

__all__ = ["MBFO", "Colony", "Foraging", "ForwardSelection", "Result", "forage", "minimize"]
