"""A fitted DMA model: a surface, and what is read off it."""

import pandas as pd

from polytorch.dma.surface.surface import Surface


class DmaModel(Surface):
    """What `fit_dma` returns, and `polytorch.load` for a DMA model file."""

    def transitions(self) -> pd.DataFrame:
        """Each relaxation's temperatures at each measured frequency, and its activation energy.

        Returns:
            A row for each relaxation and frequency. `attrs["definitions"]` explains the columns.
        """
        from polytorch.dma.analysis.stored import transitions_of  # it loads SciPy

        return transitions_of(self)
