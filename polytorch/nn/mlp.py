"""A perceptron of one or two hidden layers, with an activation per neuron and masks for its size.

Every network of a population has tensors of the same shape, whatever its architecture, so the
population is one batch.
"""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polytorch.errors import InputError
from polytorch.nn.activations import OFF, activate, activate_by_neuron, activation_positions
from polytorch.nn.rows import checked_rows, column_scales


class MLPTensors(NamedTuple):
    """One network, or a batch of them along `...`. H1 and H2 are the caps on the layers' sizes.

    The last three tensors hold the first layer's neurons, the second's, then the output neuron.
    With several outputs, `head` is [..., outputs, H1 + H2] and they end in that many neurons.
    """

    layers: Tensor  # [...], 1 or 2
    sizes: Tensor  # [..., 2]: the first so many neurons of each layer are live
    first: Tensor  # [..., H1, inputs]
    second: Tensor  # [..., H2, H1]
    head: Tensor  # [..., H1 + H2]: the output neuron has weights of its own for either layer
    bias: Tensor  # [..., H1 + H2 + 1]
    activation: Tensor  # [..., H1 + H2 + 1], positions in ACTIVATIONS
    alpha: Tensor  # [..., H1 + H2 + 1]


def masked_mlp(
    x: Tensor, network: MLPTensors, activate: Callable[[Tensor, Tensor, Tensor], Tensor] = activate
) -> Tensor:
    """The output of each network for each row.

    Args:
        x: Inputs, [rows, inputs].
        network: Networks along `...`.
        activate: `activate`, or the faster `activate_by_neuron` where no graph is recorded.

    Returns:
        [..., rows], or [..., rows, outputs] if the head has an axis for the outputs.
    """
    cap2, cap1 = network.second.shape[-2:]
    deep = network.layers[..., None] == 2
    live1 = torch.arange(cap1, device=x.device) < network.sizes[..., :1]
    live2 = (torch.arange(cap2, device=x.device) < network.sizes[..., 1:]) & deep

    def layer(inputs: Tensor, weight: Tensor, neurons: slice, live: Tensor) -> Tensor:
        choice = torch.where(live, network.activation[..., neurons], OFF)
        total = inputs @ torch.where(live[..., None], weight, 0).mT
        total = total + network.bias[..., None, neurons]
        return activate(total, choice[..., None, :], network.alpha[..., None, neurons])

    hidden1 = layer(x, network.first, slice(cap1), live1)
    last = torch.where(deep[..., None], 0, hidden1)
    if cap2 or not torch.compiler.is_exporting():  # ONNX Runtime stumbles over an empty layer
        hidden2 = layer(hidden1, network.second, slice(cap1, cap1 + cap2), live2)
        last = torch.cat([last, hidden2], dim=-1)
    single = network.head.ndim < network.first.ndim
    head = network.head[..., None, :] if single else network.head
    outputs = layer(last, head, slice(cap1 + cap2, None), torch.ones_like(deep))
    return outputs[..., 0] if single else outputs


class MaskedMLP(nn.Module):
    """`masked_mlp` as a module. Weights, biases and α train by gradient; the rest are buffers.

    `from_sizes` and `from_data` make a new network.

    Args:
        network: One network or a batch, as from `GenomeLayout.decode`. It is copied.
    """

    def __init__(self, network: MLPTensors) -> None:
        super().__init__()
        for name, tensor in network._asdict().items():
            copy = tensor.detach().clone()
            if copy.is_floating_point():
                self.register_parameter(name, nn.Parameter(copy))
            else:
                self.register_buffer(name, copy)

    @staticmethod
    def from_sizes(
        inputs: int,
        hidden: int | Sequence[int] = 16,
        outputs: int = 1,
        activations: str | Sequence[str] = "tanh",
    ) -> "MaskedMLP":
        """A new network for inputs of about unit size, with weights from torch's generator.

        Args:
            inputs: The number of inputs.
            hidden: The size of the hidden layer, or the sizes of two.
            outputs: The number of outputs, which are linear.
            activations: A name in `ACTIVATIONS`, or several that the hidden neurons take in turn.

        Returns:
            A module from [rows, inputs] to [rows, outputs].
        """
        return MaskedMLP(_initial(inputs, hidden, (outputs,), activations))

    @staticmethod
    def from_data(
        x: Tensor,
        y: Tensor,
        hidden: int | Sequence[int] = 16,
        activations: str | Sequence[str] = "tanh",
    ) -> "MaskedMLP":
        """A new network that standardises its inputs and targets, so they may be in any units.

        Args:
            x: Inputs, [rows, inputs]. The network takes their dtype and device.
            y: Targets, [rows] or [rows, outputs].
            hidden: The size of the hidden layer, or the sizes of two.
            activations: A name in `ACTIVATIONS`, or several that the hidden neurons take in turn.

        Returns:
            An untrained module from rows like x to rows like y.
        """
        x, y = checked_rows(x, y)
        network = _initial(x.shape[1], hidden, y.shape[1:], activations)
        return StandardizedMLP(network, x, y).to(x)

    @property
    def tensors(self) -> MLPTensors:
        """The network, in the form that `masked_mlp` takes."""
        return MLPTensors(*(getattr(self, name) for name in MLPTensors._fields))

    def forward(self, x: Tensor) -> Tensor:
        """[rows, inputs] -> [..., rows], or [..., rows, outputs] for a head with that axis."""
        network = self.tensors
        if x.shape[-1] != network.first.shape[-1]:
            raise InputError(f"Expected {network.first.shape[-1]} inputs, got {x.shape[-1]}.")
        # Sorting by activation reads values on the host, which suits neither a GPU nor a graph.
        eager = x.is_cpu and x.ndim == 2 and not torch.compiler.is_compiling()
        return masked_mlp(x, network, activate_by_neuron if eager else activate)

    def architectures(self) -> list[str]:
        """Each network's live neurons from inputs to outputs, such as `21:7:1`."""
        network = self.tensors
        shapes = zip(network.layers.flatten(), network.sizes.reshape(-1, 2).tolist(), strict=True)
        inputs, outputs = network.first.shape[-1], network.bias.shape[-1] - network.head.shape[-1]
        return [":".join(map(str, [inputs, *sizes[:layers], outputs])) for layers, sizes in shapes]


class StandardizedMLP(MaskedMLP):
    """Its parameters act on standardised inputs and targets, and its `tensors` on the raw ones.

    A learning rate thus means the same in any units.
    """

    x_mean: Tensor
    x_scale: Tensor
    y_mean: Tensor
    y_scale: Tensor

    def __init__(self, network: MLPTensors, x: Tensor, y: Tensor) -> None:
        super().__init__(network)
        for name, columns in (("x", x), ("y", y)):
            self.register_buffer(f"{name}_mean", columns.mean(dim=0))
            self.register_buffer(f"{name}_scale", column_scales(columns))

    @property
    def tensors(self) -> MLPTensors:
        network = super().tensors
        first, hidden = network.first / self.x_scale, network.head.shape[-1]
        biases = (
            network.bias[: len(first)] - first @ self.x_mean,
            network.bias[len(first) : hidden],
            network.bias[hidden:] * self.y_scale + self.y_mean,
        )
        head = network.head * self.y_scale[..., None]
        return network._replace(first=first, head=head, bias=torch.cat(biases))


def _initial(
    inputs: int,
    hidden: int | Sequence[int],
    outputs: Sequence[int],
    activations: str | Sequence[str],
) -> MLPTensors:
    """LeCun's normal weights, which keep each layer's sums at about unit size."""
    sizes = [hidden] if isinstance(hidden, int) else list(hidden)
    names = [activations] if isinstance(activations, str) else activations
    if len(sizes) not in (1, 2) or min(inputs, *sizes, *outputs, len(names)) < 1:
        raise InputError("A network needs inputs, outputs, an activation and 1 or 2 hidden layers.")
    first, second = sizes[0], sum(sizes[1:])
    positions = [*islice(cycle(activation_positions(names)), first + second)]
    positions += activation_positions(["linear"]) * math.prod(outputs)
    activation = torch.tensor(positions)
    # α is a sigmoid's slope, but a soft exponential's distance from a straight line.
    soft = activation == activation_positions(["soft_exponential"])[0]
    return MLPTensors(
        layers=torch.tensor(len(sizes)),
        sizes=torch.tensor([first, second]),
        first=torch.randn(first, inputs) / math.sqrt(inputs),
        second=torch.randn(second, first) / math.sqrt(first),
        head=torch.randn(*outputs, first + second) / math.sqrt(sizes[-1]),
        bias=torch.zeros(len(activation)),
        activation=activation,
        alpha=torch.where(soft, 0.1, 1.0),
    )
