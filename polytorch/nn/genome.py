"""A masked MLP as a flat vector of real genes, for an optimiser that knows only vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from polytorch.errors import InputError
from polytorch.nn.activations import ACTIVATIONS, activation_positions
from polytorch.nn.mlp import MLPTensors


@dataclass(frozen=True)
class GenomeLayout:
    """The genome [layers, n1, n2, weights, biases, activation choices, activation parameters].

    A discrete gene means the integer k anywhere in [k, k + 1).

    Args:
        inputs: The number of inputs.
        first_cap: The most neurons in the first hidden layer.
        second_cap: The most neurons in the second; 0 allows one hidden layer only.
        linear_output: Whether the output neuron is linear. Otherwise its activation evolves too.
        weight_bound: Weights and biases lie within plus and minus this.
        activations: The names in `ACTIVATIONS` that a neuron may choose from; by default all.
    """

    inputs: int
    first_cap: int = 20
    second_cap: int = 10
    linear_output: bool = False
    weight_bound: float = 1.0
    activations: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.inputs < 1 or self.first_cap < 1 or self.second_cap < 0:
            raise InputError("A network needs at least one input and one first-layer neuron.")
        if not 0 < self.weight_bound < math.inf:
            raise InputError(f"weight_bound must be a positive number, not {self.weight_bound}.")
        names = [self.activations] if isinstance(self.activations, str) else self.activations
        object.__setattr__(self, "activations", tuple(dict.fromkeys(names or ACTIVATIONS)))
        activation_positions(self.activations)  # refuses an unknown name

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each field of `MLPTensors`, in the genome's order."""
        hidden = self.first_cap + self.second_cap
        return {
            "layers": (),
            "sizes": (2,),
            "first": (self.first_cap, self.inputs),
            "second": (self.second_cap, self.first_cap),
            "head": (hidden,),
            "bias": (hidden + 1,),
            "activation": (hidden + 1,),
            "alpha": (hidden + 1,),
        }

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return sum(map(math.prod, self.shapes.values()))

    def bounds(self) -> tuple[Tensor, Tensor]:
        """The box to search.

        Returns:
            The lower and the upper bounds, [genes] each, in float32 on the CPU.
        """
        box = torch.full((2, self.genes), self.weight_bound, dtype=torch.float32)
        box[0] *= -1
        part = self.split(box)
        part.layers[:] = torch.tensor([1, 3 if self.second_cap else 1])
        part.sizes[:] = torch.tensor([[1, 1], [self.first_cap + 1, self.second_cap + 1]])
        part.activation[:] = torch.tensor([[0], [len(self.activations)]])
        part.alpha[:] = torch.tensor([[-1], [1]])
        if self.linear_output:
            part.activation[:, -1] = 0
        return box[0], box[1]

    def decode(self, genomes: Tensor) -> MLPTensors:
        """The networks that genomes stand for.

        Args:
            genomes: [..., genes].

        Returns:
            Networks along `...`, for `MaskedMLP` or `masked_mlp`. Their weights are views of the
            genomes.
        """
        part = self.split(genomes)
        caps = torch.tensor([self.first_cap, self.second_cap], device=genomes.device)
        positions = torch.tensor(activation_positions(self.activations), device=genomes.device)
        activation = positions[part.activation.nan_to_num().clamp(0, len(positions) - 1).long()]
        if self.linear_output:
            activation[..., -1] = activation_positions(["linear"])[0]
        return part._replace(
            layers=part.layers.clamp(1, 2 if self.second_cap else 1).long(),
            sizes=part.sizes.clamp(min=1).minimum(caps).long(),
            activation=activation,
        )

    def encode(self, network: MLPTensors) -> Tensor:
        """The genomes of networks that fit this layout.

        Args:
            network: Networks along `...`, such as `MaskedMLP.tensors`.

        Returns:
            [..., genes], which decode to exactly the same networks.
        """
        positions = network.activation.new_tensor(activation_positions(self.activations))
        choices = (network.activation[..., None] == positions).long().argmax(dim=-1)
        if self.linear_output:
            choices[..., -1] = 0
        batch, fields = network.layers.shape, network._replace(activation=choices)
        genomes = torch.cat([part.reshape(*batch, -1).to(network.first) for part in fields], dim=-1)
        if genomes.shape[-1] != self.genes or not torch.equal(
            self.decode(genomes).activation, network.activation
        ):
            raise InputError("This network has other sizes or activations than the layout.")
        return genomes

    def split(self, genomes: Tensor) -> MLPTensors:
        """Name the parts of genomes, without rounding the discrete genes as `decode` does.

        Args:
            genomes: [..., genes].

        Returns:
            Views of the genes of each field. Writing to them changes the genomes.
        """
        if genomes.shape[-1:] != (self.genes,):
            raise InputError(f"Genomes must be [..., {self.genes}], not {list(genomes.shape)}.")
        shapes = self.shapes.values()
        parts = genomes.split([math.prod(shape) for shape in shapes], dim=-1)
        batch = genomes.shape[:-1]
        return MLPTensors(*(p.view(batch + s) for p, s in zip(parts, shapes, strict=True)))
