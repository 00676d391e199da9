"""Which of a layout's activations the compiled kernels have, and how they are told."""

from polytorch.errors import InputError
from polytorch.nn import ACTIVATIONS, GenomeLayout
from polytorch.nn.activations import BUILT_IN

BITS = 4  # of one activation in a palette


def compilable(layout: GenomeLayout) -> bool:
    """Whether the layout's activations are all built in, and none has been replaced."""
    names = [*layout.activations, *["linear"] * layout.linear_output]
    return all(ACTIVATIONS[name] is BUILT_IN.get(name) for name in names)


def palette(layout: GenomeLayout) -> int:
    """The layout's activations as positions in `BUILT_IN`, packed with the first lowest."""
    return sum(list(BUILT_IN).index(name) << BITS * k for k, name in enumerate(layout.activations))


def require_compilable(layout: GenomeLayout) -> None:
    """`ACTIVATIONS` is a plain dictionary, so it may change after a cost has been made."""
    if not compilable(layout):
        raise InputError("An activation was replaced after this cost was made. Make it again.")
