"""A batch of networks with one hidden layer, trained by the Levenberg-Marquardt method."""

import math
from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from polytorch.nn.activations import activate_by_neuron, activation_positions


class SmallNetworks:
    """Random networks whose neurons each have one of the named activations."""

    def __init__(self, count: int, inputs: int, neurons: int, names: list[str]) -> None:
        self.inputs, self.neurons = inputs, neurons
        self.choices = torch.tensor(activation_positions(names))
        self.activation = self.choices[torch.randint(len(names), (count, 1, neurons))]
        first = torch.randn(count, neurons * (inputs + 1)) / math.sqrt(inputs)
        head = torch.randn(count, neurons) / neurons
        self.weights = torch.cat([first, head, torch.zeros(count, 1)], dim=1)

    def __call__(self, x: Tensor) -> Tensor:
        """[rows, inputs] -> [networks, rows]"""
        return self._outputs(x, self.weights)

    def descend(self, x: Tensor, y: Tensor, steps: int) -> Iterator[Self]:
        """Pause after each of the first steps, which overfit fastest, and then every fifth."""
        damping = torch.full((len(self.weights), 1), 10.0)
        for step in range(steps):
            outputs, jacobian = self._linearised(x)
            residual, curvature = y - outputs, jacobian.mT @ jacobian
            curvature.diagonal(dim1=1, dim2=2).add_(damping)
            factor = torch.linalg.cholesky_ex(curvature).L
            moved = (
                self.weights + (jacobian.mT @ residual[..., None]).cholesky_solve(factor)[..., 0]
            )
            better = ((y - self._outputs(x, moved)).norm(dim=1) < residual.norm(dim=1))[:, None]
            self.weights = torch.where(better, moved, self.weights)
            damping = torch.where(better, damping / 3, damping * 4).clamp(1e-5, 1e6)
            if step < 10 or step % 5 == 0:
                yield self

    def keep(self, networks: Tensor) -> None:
        self.weights, self.activation = self.weights[networks], self.activation[networks]

    def replace_a_neuron(self, network: int) -> None:
        """By a random one, which the output does not read yet."""
        (first, head, _), neuron = self._layers(self.weights), torch.randint(self.neurons, ())
        first[network, neuron] = 2 * torch.randn(self.inputs + 1) / math.sqrt(self.inputs)
        head[network, 0, neuron] = 0
        self.activation[network, 0, neuron] = self.choices[torch.randint(len(self.choices), ())]

    def _layers(self, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Views of the hidden weights with their biases last, the head, and the output's bias."""
        first, head, bias = weights.split([self.neurons * (self.inputs + 1), self.neurons, 1], 1)
        return first.unflatten(1, (self.neurons, -1)), head[:, None], bias

    def _activate(self, sums: Tensor) -> Tensor:
        return activate_by_neuron(sums, self.activation, torch.zeros(self.activation.shape))

    def _outputs(self, x: Tensor, weights: Tensor) -> Tensor:
        first, head, bias = self._layers(weights)
        return (self._activate(pad(x, (0, 1), value=1) @ first.mT) @ head.mT)[..., 0] + bias

    def _linearised(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and their derivatives by the weights, [networks, rows, weights]."""
        (first, head, bias), x = self._layers(self.weights), pad(x, (0, 1), value=1)
        sums = (x @ first.mT).requires_grad_()
        hidden = self._activate(sums)
        (slopes,), hidden = torch.autograd.grad(hidden.sum(), sums), hidden.detach()
        by_first = ((slopes * head)[..., None] * x[:, None]).flatten(2)
        jacobian = torch.cat([by_first, pad(hidden, (0, 1), value=1)], dim=2)
        return (hidden @ head.mT)[..., 0] + bias, jacobian
