"""Whether the rows of a table may be fitted together."""

from polytorch.dma.reading.passes import CHOICES, chosen_rows

__all__ = ["CHOICES", "chosen_rows"]
