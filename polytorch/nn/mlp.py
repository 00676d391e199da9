"""A perceptron of one or two hidden layers, with an activation per neuron and masks for its size.

Every network of a population has tensors of the same shape, whatever its architecture, so the
population is one batch.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from polytorch.errors import InputError
from polytorch.nn.activations import (
    ACTIVATIONS,
    OFF,
    activate,
    activate_by_neuron,
    activation_positions,
)
from polytorch.nn.rows import checked_rows, column_scales


class MLPTensors(NamedTuple):
    """One network, or a batch of them along `...`. H1 and H2 are the caps on the layers' sizes.

    `bias`, `activation` and `alpha` hold the first layer's neurons, the second's, then the output
    neuron. With several outputs they end in that many, and `head` is [..., outputs, H1 + H2].

    Attributes:
        layers: The number of hidden layers, 1 or 2, [...].
        sizes: How many of the first neurons of each hidden layer are live, [..., 2].
        first: The first layer's weights, [..., H1, inputs].
        second: The second layer's weights, [..., H2, H1].
        head: The output neuron's weights, [..., H1 + H2]. Only those for the last live layer count.
        bias: [..., H1 + H2 + 1].
        activation: Positions in `ACTIVATIONS`, [..., H1 + H2 + 1].
        alpha: The activations' parameter, [..., H1 + H2 + 1].
    """

    layers: Tensor
    sizes: Tensor
    first: Tensor
    second: Tensor
    head: Tensor
    bias: Tensor
    activation: Tensor
    alpha: Tensor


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
        self.register_state_dict_post_hook(_note_activations)
        self.register_load_state_dict_pre_hook(_match_activations)

    @staticmethod
    def from_sizes(
        inputs: int,
        hidden: int | Sequence[int] = 16,
        outputs: int | None = 1,
        activations: str | Sequence[str] = "tanh",
    ) -> "MaskedMLP":
        """A new network for inputs of about unit size, with weights from torch's generator.

        Args:
            inputs: The number of inputs.
            hidden: The size of the hidden layer, or the sizes of two.
            outputs: The number of outputs, which are linear, or None for one without an axis.
            activations: A name in `ACTIVATIONS`, or several that the hidden neurons take in turn.

        Returns:
            A module from [..., inputs] to [..., outputs]. It can load the `state_dict` of one that
            `from_data` made with the same sizes.
        """
        shape = () if outputs is None else (outputs,)
        network = _initial(inputs, hidden, shape, activations)
        return StandardizedMLP(network, torch.zeros(1, inputs), torch.zeros(1, *shape))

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
        """Predict.

        Args:
            x: [..., inputs] for one network, and [rows, inputs] for a batch of networks.

        Returns:
            [..., outputs], or [...] if the output has no axis, as that of an evolved network. A
            batch of networks gives [networks, rows].
        """
        network = self.tensors
        if x.shape[-1] != network.first.shape[-1]:
            raise InputError(f"Expected {network.first.shape[-1]} inputs, got {x.shape[-1]}.")
        if x.ndim == 1:
            return self.forward(x[None]).select(network.layers.ndim, 0)
        # Sorting reads the activations on the host, which suits no GPU, graph or `vmap` over them.
        sort = x.is_cpu and x.ndim == 2 and not torch.compiler.is_compiling()
        sort = sort and torch.func.debug_unwrap(network.activation) is network.activation
        return masked_mlp(x, network, activate_by_neuron if sort else activate)

    def architectures(self) -> list[str]:
        """Count the live neurons.

        Returns:
            For each network, the sizes from its inputs to its outputs, such as `21:7:1`.
        """
        network = self.tensors
        shapes = zip(network.layers.flatten(), network.sizes.reshape(-1, 2).tolist(), strict=True)
        inputs, outputs = network.first.shape[-1], network.bias.shape[-1] - network.head.shape[-1]
        return [":".join(map(str, [inputs, *sizes[:layers], outputs])) for layers, sizes in shapes]

    def extra_repr(self) -> str:
        """The architecture, or the number of networks in a batch, for `print`."""
        architectures = self.architectures()
        return architectures[0] if len(architectures) == 1 else f"{len(architectures)} networks"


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


def _note_activations(_module: nn.Module, _state: Any, _prefix: str, metadata: Any) -> None:
    """Record what the positions mean, as another process may register in another order."""
    metadata["activations"] = list(ACTIVATIONS)


def _match_activations(_module: nn.Module, state: Any, prefix: str, metadata: Any, *_: Any) -> None:
    """Turn the positions of a state that is being loaded into those of this process."""
    names, key = metadata.get("activations"), f"{prefix}activation"
    if names and key in state:
        used, index = state[key].unique(return_inverse=True)
        state[key] = used.new_tensor(activation_positions(names[i] for i in used.tolist()))[index]


def _initial(
    inputs: int,
    hidden: int | Sequence[int],
    outputs: Sequence[int],
    activations: str | Sequence[str],
) -> MLPTensors:
    """LeCun's normal weights, which keep each layer's sums at about unit size."""
    sizes = list(hidden) if isinstance(hidden, Iterable) else [hidden]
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
