"""Work on a long table a block of rows at a time."""

from collections.abc import Callable

from torch import Tensor


def by_blocks(function: Callable[[slice], Tensor], rows: int, block_rows: int) -> Tensor:
    """The function's results for each block, [..., block rows], joined to [..., rows].

    They go straight into one tensor. Kept in a list, each would pin the memory that its block
    worked in, and the allocator could then need gigabytes.
    """
    first = function(slice(block_rows))
    result = first.new_empty(*first.shape[:-1], rows)
    result[..., :block_rows] = first
    for start in range(block_rows, rows, block_rows):
        result[..., start : start + block_rows] = function(slice(start, start + block_rows))
    return result
