"""A chemotactic step as a CUDA graph: one launch in place of some two hundred."""

import gc
import logging
from collections.abc import Callable

import torch

from polytorch.optim import Colony
from polytorch.optim.foraging import chemotaxis


class Replay:
    """Records one step of a colony whose cost is a `MaskedCost`, and leaves the colony as it was.

    The graph is used only if it repeats an ordinary step exactly. It writes to the colony's memory,
    so it serves that colony alone.
    """

    def __init__(self, colony: Colony) -> None:
        self.settings = colony.settings
        self.graph: Callable[[], None] | None = None
        start = colony.state_dict()
        chemotaxis(colony, 1)  # also loads every kernel, which must not happen while recording
        expected = colony.state_dict()
        try:
            graph = record(colony)
            colony.load_state_dict(start)
            graph()
            torch.testing.assert_close(colony.state_dict(), expected, rtol=0, atol=0)
            self.graph = graph
        except (RuntimeError, AssertionError) as error:
            logging.getLogger(__name__).warning(
                f"A CUDA graph cannot replay the search's step ({error}), so it runs without one."
            )
        colony.load_state_dict(start)

    def __call__(self, colony: Colony, steps: int) -> None:
        if self.graph is None:
            chemotaxis(colony, steps)
            return
        for _ in range(steps):
            self.graph()


def record(colony: Colony) -> Callable[[], None]:
    gc.collect()  # an earlier search's graph, if freed while recording, would spoil this one
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(colony.x.device)
    # The outer context restores the current stream even if the recording fails.
    with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
        chemotaxis(colony, 1)
    return graph.replay
