"""A fitted DMA model: a surface, and what is read off it."""

import pandas as pd
from torch import Tensor

from polytorch.dma.surface.network import NORMAL_90
from polytorch.dma.surface.surface import CONDITIONS, OUTPUTS, Surface, conditions_of, log_frequency

__all__ = ["CONDITIONS", "NORMAL_90", "OUTPUTS", "DmaModel", "conditions_of", "log_frequency"]


class DmaModel(Surface):
    """What `fit_dma` returns, and `polytorch.load` for a DMA model file."""

    @property
    def half_width(self) -> Tensor:
        return getattr(self.network, "half_width", self.region.box[0])

    def transitions(self) -> pd.DataFrame:
        """Each relaxation's temperatures at each measured frequency, and its activation energy.

        Returns:
            A row for each relaxation and frequency. `attrs["definitions"]` explains the columns.
        """
        from polytorch.dma.analysis.transitions import transitions  # it loads SciPy

        return transitions(self)
