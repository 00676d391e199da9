"""What the layers need to know of the rows that they are built from."""

import torch
from torch import Tensor

from polytorch.errors import InputError


def floating(values: Tensor) -> Tensor:
    """As a tensor outside any graph. Integers take torch's default floating-point dtype."""
    tensor = torch.as_tensor(values).detach()
    return tensor if tensor.is_floating_point() else tensor.to(torch.get_default_dtype())


def checked_rows(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Inputs and targets as finite floating-point tensors of one dtype, outside any graph."""
    x = floating(x)
    y = torch.as_tensor(y).detach().to(x)
    if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y) or not (x.numel() and y.numel()):
        raise InputError(
            "x must be [rows, inputs] and y [rows] or [rows, outputs], "
            f"not {list(x.shape)} and {list(y.shape)}."
        )
    if not (x.isfinite().all() and y.isfinite().all()):
        raise InputError("x and y must be finite. Drop or fill the rows with a missing value.")
    return x, y


def column_scales(columns: Tensor) -> Tensor:
    """Each column's standard deviation, or 1 where it is constant."""
    varies = (columns != columns[0]).any(dim=0)
    return torch.where(varies, columns.std(dim=0, correction=0), 1)
