"""Gaussian radial basis functions with a linear head, as in Kopal et al. (2019)."""

import math

import torch
from torch import Tensor, nn

from polytorch.errors import InputError
from polytorch.nn.rows import checked_rows, column_scales, floating

FAR = 200  # squared widths, beyond which a neuron gives exactly zero
OVERLAP = 2.0  # a new neuron's width, in typical distances from a centre to the nearest other
RIDGE = 1e-4  # keeps a new head's weights small enough for gradient descent to go on from them


def gaussian_rbf(x: Tensor, centres: Tensor, widths: Tensor | float) -> Tensor:
    """2^(-|(x - centre) / width|²), so a neuron gives one half at one width from its centre.

    Args:
        x: Points, [..., inputs].
        centres: [neurons, inputs].
        widths: Broadcast against the centres.

    Returns:
        Each neuron's value, [..., neurons].
    """
    if x.shape[-1] != centres.shape[1]:
        raise InputError(f"Expected {centres.shape[1]} inputs, got {x.shape[-1]}.")
    if not isinstance(widths, Tensor):
        widths = floating(centres).new_full((), widths)
    widths = widths.expand_as(centres)
    # Differences keep the digits that `cdist` loses; one input at a time keeps the memory small.
    squared = x.new_zeros(())
    for i in range(centres.shape[1]):
        squared = squared + ((x[..., i, None] - centres[:, i]) / widths[:, i]).square()
    # Products with subnormal numbers are many times slower, so the far tail is cut to zero.
    return torch.exp2(-squared).masked_fill(squared >= FAR, 0)


class RBFLayer(nn.Module):
    """Gaussian neurons with a width for each neuron and input. Centres and widths both train.

    Args:
        centres: [neurons, inputs]. They are copied, and set the dtype and the device.
        widths: Positive, and broadcast against the centres.
    """

    def __init__(self, centres: Tensor, widths: Tensor | float = 1.0) -> None:
        super().__init__()
        centres = floating(centres)
        widths = torch.as_tensor(widths, dtype=centres.dtype, device=centres.device)
        if centres.ndim != 2 or not bool((widths > 0).all()):
            raise InputError("Centres must have the shape [neurons, inputs], and widths be > 0.")
        self.centres = nn.Parameter(centres.clone())
        self.log_widths = nn.Parameter(widths.detach().log().expand_as(centres).contiguous())

    def forward(self, x: Tensor) -> Tensor:
        """Evaluate every neuron.

        Args:
            x: Points, [..., inputs].

        Returns:
            Values from 0 to 1, [..., neurons].
        """
        return gaussian_rbf(x, self.centres, self.log_widths.exp())

    def extra_repr(self) -> str:
        """The sizes, for `print`."""
        return f"inputs={self.centres.shape[1]}, neurons={len(self.centres)}"


class RBFNetwork(nn.Module):
    """An `RBFLayer` and a linear head, which starts at zero.

    `from_sizes` and `from_data` choose the centres, the widths and a head.

    Args:
        centres: [neurons, inputs]. They are copied, and set the dtype and the device.
        widths: Positive, and broadcast against the centres.
        outputs: The number of outputs, or None for one without an axis of its own.
    """

    def __init__(
        self, centres: Tensor, widths: Tensor | float = 1.0, outputs: int | None = 1
    ) -> None:
        super().__init__()
        self.hidden = RBFLayer(centres, widths)
        shape = () if outputs is None else (outputs,)
        self.weight = nn.Parameter(self.hidden.centres.new_zeros((len(centres), *shape)))
        self.bias = nn.Parameter(self.hidden.centres.new_zeros(shape))

    @staticmethod
    def from_sizes(inputs: int, neurons: int = 32, outputs: int | None = 1) -> "RBFNetwork":
        """A new network for inputs of about unit size, with weights from torch's generator.

        Args:
            inputs: The number of inputs.
            neurons: The number of Gaussian neurons.
            outputs: The number of outputs, or None for one without an axis of its own.

        Returns:
            A module from [..., inputs] to [..., outputs].
        """
        if min(inputs, neurons, 1 if outputs is None else outputs) < 1:
            raise InputError("A network needs at least one input, one neuron and one output.")
        network = RBFNetwork(torch.randn(neurons, inputs), math.sqrt(inputs), outputs)
        nn.init.normal_(network.weight, std=1 / math.sqrt(neurons))
        return network

    @staticmethod
    def from_data(x: Tensor, y: Tensor, neurons: int = 32) -> "RBFNetwork":
        """A network with centres spread over the rows, and a head fitted by ridge regression.

        Args:
            x: Inputs in any units, [rows, inputs]. The network takes their dtype and device.
            y: Targets, [rows] or [rows, outputs].
            neurons: The number of Gaussian neurons, or of distinct rows if those are fewer.

        Returns:
            A module from rows like x to rows like y.
        """
        x, y = checked_rows(x, y)
        if neurons < 1:
            raise InputError("A network needs at least one neuron.")
        scales = column_scales(x)
        chosen, spacing = _spread_out((x - x.mean(dim=0)) / scales, neurons)
        network = RBFNetwork(x[chosen], OVERLAP * spacing * scales)
        hidden = network.hidden(x).detach().double()
        mean = hidden.mean(dim=0)
        centred = hidden - mean
        gram = centred.T @ centred
        gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-12)
        weight = torch.linalg.solve(gram, centred.T @ y.double())
        network.weight = nn.Parameter(weight.to(x).contiguous())
        network.bias = nn.Parameter(y.mean(dim=0) - (mean @ weight).to(x))
        return network

    def forward(self, x: Tensor) -> Tensor:
        """Predict.

        Args:
            x: Points, [..., inputs].

        Returns:
            [..., outputs], or [...] if the output has no axis.
        """
        return self.hidden(x) @ self.weight + self.bias


def _spread_out(x: Tensor, count: int) -> tuple[list[int], float]:
    """Up to so many rows, each the farthest from those before it, and the last such distance."""
    chosen, spacing = [int(x.norm(dim=1).argmin())], 1.0
    distances = (x - x[chosen[0]]).norm(dim=1)
    while len(chosen) < count and distances.max() > 0:
        spacing = float(distances.max())
        chosen.append(int(distances.argmax()))
        distances = distances.minimum((x - x[chosen[-1]]).norm(dim=1))
    # With a centre on nearly every row, the last distance is that of the closest pair.
    return chosen, max(spacing, 1 / len(chosen) ** (1 / x.shape[1]))
