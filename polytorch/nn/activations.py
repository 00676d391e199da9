"""The 13 activations of Epure et al. (2021), each a function of x and a parameter α, and a user's.

The paper gives only their names. These are the usual meanings, under which two pairs coincide.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType

import torch
from torch import Tensor

from polytorch.errors import InputError

Activation = Callable[[Tensor, Tensor], Tensor]

# The textbook's soft exponential overflows for α > 0 and has a pole for α < 0. Ours levels off
# where its slope would pass some thousands, which these limits on expm1's and log1p's argument set.
SOFT_MOST, SOFT_LEAST = 8.0, 2.0**-12 - 1
SOFT_FLAT = 1e-9  # a smaller |α| counts as 0, or its gradient would be all rounding errors


def soft_exponential(x: Tensor, alpha: Tensor) -> Tensor:
    """A logarithm for α < 0, x for α = 0 and an exponential for α > 0; finite for any finite x."""
    rising, falling = alpha > SOFT_FLAT, alpha < -SOFT_FLAT
    # The branch not taken gets harmless arguments, or its 0 · inf would spoil the gradient.
    a = torch.where(rising | falling, alpha, 1)
    exponential = torch.expm1(torch.where(rising, a * x, 0).clamp(max=SOFT_MOST)) / a + a
    logarithm = -torch.log1p(torch.where(falling, -a * (x + a), 0).clamp(min=SOFT_LEAST)) / a
    return torch.where(rising, exponential, torch.where(falling, logarithm, x))


# Networks hold positions in this table, so the order of these 13 is part of the file format.
ACTIVATIONS: dict[str, Activation] = {
    "sigmoid": lambda x, alpha: torch.sigmoid(alpha * x),
    "bipolar_sigmoid": lambda x, alpha: torch.tanh(alpha * x / 2),  # = 2σ(αx) - 1
    "logarithmic_sigmoid": lambda x, _: torch.sigmoid(x),
    "tangent_sigmoid": lambda x, _: torch.tanh(x),
    "sinus": lambda x, _: torch.sin(x),
    "radial_basis": lambda x, _: torch.exp(-x * x),
    "logistic": lambda x, _: torch.sigmoid(x),
    "tanh": lambda x, _: torch.tanh(x),
    "bent_identity": lambda x, _: (torch.sqrt(x * x + 1) - 1) / 2 + x,
    "soft_exponential": soft_exponential,
    "linear": lambda x, _: x,
    "leaky_relu": lambda x, _: torch.where(x < 0, x / 100, x),  # ONNX Runtime's is float32 only
    "relu": lambda x, _: torch.relu(x),
}
BUILT_IN: Mapping[str, Activation] = MappingProxyType(dict(ACTIVATIONS))
OFF = -1  # the position of a masked neuron


def register_activation(name: str, function: Callable[..., Tensor]) -> None:
    """Add an activation that modules, genomes and searches can then use by its name.

    Args:
        name: A Python identifier, other than a built-in activation's. To register a name again
            replaces its function.
        function: An elementwise `f(x)`, such as `torch.nn.functional.silu`, or `f(x, alpha)`,
            where α is a parameter of each neuron.
    """
    if not name.isidentifier() or name in BUILT_IN:
        raise InputError(f"{name!r} must be an identifier, and not a built-in activation's name.")
    # The copy protects x from a function that works in place.
    activation = function if _takes_alpha(function) else lambda x, _: function(x.clone())
    x = torch.linspace(-1, 1, 6).view(2, 3)
    if getattr(activation(x, torch.full((2, 1), 0.5)), "shape", None) != x.shape:
        raise InputError(f"The activation {name} must return a tensor with the shape of x.")
    ACTIVATIONS[name] = activation


def activation_positions(names: Iterable[str]) -> list[int]:
    """The position of each name in `ACTIVATIONS`. An unknown name raises `InputError`."""
    table, names = list(ACTIVATIONS), list(names)
    if unknown := [name for name in names if name not in table]:
        raise InputError(
            f"No activation is named {unknown[0]!r}. Choose from {', '.join(table)}, "
            "or add it with polytorch.nn.register_activation."
        )
    return [table.index(name) for name in names]


def activate(x: Tensor, choice: Tensor, alpha: Tensor) -> Tensor:
    """Apply to each element the activation of its choice.

    An activation sees only the elements that chose it, so its overflow elsewhere reaches neither
    values nor gradients.

    Args:
        x: The neurons' weighted sums.
        choice: Positions in `ACTIVATIONS`, or -1 for a masked neuron; broadcasts against x.
        alpha: The activations' parameter; broadcasts against x.

    Returns:
        The shape of x, with 0 for a masked neuron and NaN for a position that the table lacks.
    """
    result = torch.where(choice == OFF, torch.zeros_like(x), torch.nan)
    for position, activation in enumerate(ACTIVATIONS.values()):
        chosen = choice == position
        value = activation(torch.where(chosen, x, 0), torch.where(chosen, alpha, 0))
        result = torch.where(chosen, value, result)
    return result


def activate_by_neuron(x: Tensor, choice: Tensor, alpha: Tensor) -> Tensor:
    """`activate` for x, [..., rows, neurons], and one choice and α a neuron, [..., 1, neurons].

    Sorting the neurons by activation computes each element once instead of 13 times. Its shapes
    depend on the choices, so `torch.export` cannot follow it.
    """
    positions, order = choice.flatten().sort(stable=True)
    counts = (positions - OFF).bincount(minlength=len(ACTIVATIONS) + 1).tolist()
    if len(counts) > len(ACTIVATIONS) + 1:
        raise InputError("This network has an activation of its maker's. Register it first.")
    totals = x.mT.flatten(end_dim=-2).index_select(0, order).split(counts)
    alphas = alpha.flatten()[order, None].split(counts)
    groups = zip(ACTIVATIONS.values(), totals[1:], alphas[1:], strict=True)
    # The empty sum gives a gradient to parameters that no neuron uses, which DDP insists on.
    masked = torch.zeros_like(totals[0]) + (x[..., :0] + alpha[..., :0]).sum()
    values = [masked, *(f(total, a) for f, total, a in groups if len(total))]
    return torch.cat(values).index_select(0, order.argsort()).view(x.mT.shape).mT


def _takes_alpha(function: Callable[..., Tensor]) -> bool:
    """Whether it has a second argument without a default."""
    try:
        second = list(inspect.signature(function).parameters.values())[1]
    except (ValueError, IndexError):  # torch's compiled functions have no signature
        return False
    return second.default is second.empty and second.kind <= second.POSITIONAL_OR_KEYWORD
