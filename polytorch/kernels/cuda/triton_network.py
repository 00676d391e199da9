"""The population's cost in one Triton kernel.

A program computes one genome, with a thread to each row. All its threads see the same genes, so
they skip masked neurons and branch on an activation together. No hidden value goes to memory.
Only functions that Triton's interpreter also has are used, which rules out libdevice.
"""

import triton
import triton.language as tl

from polytorch.nn.activations import BUILT_IN, SOFT_LEAST, SOFT_MOST

LEAST, MOST = tl.constexpr(SOFT_LEAST), tl.constexpr(SOFT_MOST)
SIGMOID, BIPOLAR, LOGSIG, TANSIG, SINUS, RADIAL, LOGISTIC, TANH, BENT, SOFT, _, LEAKY, RELU = map(
    tl.constexpr, range(len(BUILT_IN))
)
GROUP = tl.constexpr(16)  # second-layer sums held in registers; more repeat the first layer
INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _expm1(x: tl.tensor) -> tl.tensor:
    series = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    return tl.where(tl.abs(x) < 0.25, series, tl.exp(x) - 1)


@triton.jit
def _log1p(x: tl.tensor) -> tl.tensor:
    """The quotient undoes the rounding of 1 + x."""
    whole = 1 + x
    return tl.where((whole == 1) | (x == INFINITY), x, tl.log(whole) * (x / (whole - 1)))


@triton.jit
def _integer(gene: tl.tensor, least: tl.constexpr, most: tl.constexpr) -> tl.tensor:
    value = tl.load(gene)
    return tl.where(value >= least, tl.minimum(value, most * 1.0), least * 1.0).to(tl.int32)


@triton.jit
def _activate(
    x: tl.tensor,
    activation: tl.tensor,
    parameter: tl.tensor,
    PALETTE: tl.constexpr,
    CHOICES: tl.constexpr,
) -> tl.tensor:
    choice, alpha = _integer(activation, 0, CHOICES - 1), tl.load(parameter)
    choice = ((tl.full([], PALETTE, tl.int64) >> (4 * choice)) & 15).to(tl.int32)
    if (choice == SIGMOID) | (choice == LOGSIG) | (choice == LOGISTIC):
        x = 1 / (1 + tl.exp(-tl.where(choice == SIGMOID, alpha, 1.0) * x))
    elif (choice == BIPOLAR) | (choice == TANSIG) | (choice == TANH):
        x *= tl.where(choice == BIPOLAR, alpha, 2.0)
        rise = _expm1(tl.where(x > 40, 40.0, x))
        x = rise / (rise + 2)
    elif choice == SINUS:
        x = tl.sin(x)
    elif choice == RADIAL:
        x = tl.exp(-x * x)
    elif choice == BENT:
        x += (tl.where(tl.abs(x) > 1e18, tl.abs(x), tl.sqrt(x * x + 1)) - 1) / 2
    elif (choice == SOFT) & (alpha > 0):
        x = _expm1(tl.where(alpha * x > MOST, MOST, alpha * x)) / alpha + alpha
    elif (choice == SOFT) & (alpha < 0):
        x = -alpha * (x + alpha)
        x = -_log1p(tl.where(x < LEAST, LEAST, x)) / alpha
    elif choice == LEAKY:
        x = tl.where(x < 0, 0.01 * x, x)
    elif choice == RELU:
        x = tl.where(x < 0, 0.0, x)
    return x


@triton.jit(do_not_specialize=["rows"])
def mean_squared_errors(
    genomes: tl.tensor,  # [n, genes]
    wanted: tl.tensor,  # [n] bytes
    costs: tl.tensor,  # [n]
    x: tl.tensor,  # [INPUTS, rows]
    y: tl.tensor,  # [rows]
    rows: tl.tensor,
    INPUTS: tl.constexpr,
    CAP1: tl.constexpr,
    CAP2: tl.constexpr,
    PALETTE: tl.constexpr,
    CHOICES: tl.constexpr,
    LINEAR_OUTPUT: tl.constexpr,
    BLOCK: tl.constexpr,  # rows at a time
) -> None:
    neurons: tl.constexpr = CAP1 + CAP2 + 1
    weights: tl.constexpr = CAP1 * INPUTS + CAP2 * CAP1 + CAP1 + CAP2
    index = tl.program_id(0).to(tl.int64)
    genome = genomes + index * (3 + weights + 3 * neurons)
    first, second = genome + 3, genome + 3 + CAP1 * INPUTS
    head, bias = second + CAP2 * CAP1, first + weights
    activation, alpha = bias + neurons, bias + 2 * neurons

    if tl.load(wanted + index) != 0:
        size1 = _integer(genome + 1, 1, CAP1)
        size2 = tl.where(tl.load(genome) >= 2, tl.minimum(_integer(genome + 2, 1, CAP2), CAP2), 0)
        squares = tl.zeros([BLOCK], tl.float32)
        for start in range(0, rows, BLOCK):
            row = start + tl.arange(0, BLOCK)
            present = row < rows
            output = tl.zeros([BLOCK], tl.float32) + tl.load(bias + neurons - 1)
            for group in range(0, tl.maximum(size2, 1), GROUP):
                members = group + tl.arange(0, GROUP)
                sums = tl.zeros([GROUP, BLOCK], tl.float32)
                for j in range(size1):
                    value = tl.zeros([BLOCK], tl.float32) + tl.load(bias + j)
                    for i in range(INPUTS):
                        column = tl.load(x + i * rows + row, present, 0.0)
                        value += tl.load(first + j * INPUTS + i) * column
                    value = _activate(value, activation + j, alpha + j, PALETTE, CHOICES)
                    if size2 > 0:
                        onward = tl.load(second + members * CAP1 + j, members < size2, 0.0)
                        sums += onward[:, None] * value[None, :]
                    else:
                        output += tl.load(head + j) * value
                for k in range(group, tl.minimum(group + GROUP, size2)):
                    total = tl.sum(tl.where(members[:, None] == k, sums, 0.0), axis=0)
                    total += tl.load(bias + CAP1 + k)
                    total = _activate(
                        total, activation + CAP1 + k, alpha + CAP1 + k, PALETTE, CHOICES
                    )
                    output += tl.load(head + CAP1 + k) * total
            if not LINEAR_OUTPUT:
                output = _activate(
                    output, activation + neurons - 1, alpha + neurons - 1, PALETTE, CHOICES
                )
            error = output - tl.load(y + row, present, 0.0)
            squares += tl.where(present, error * error, 0.0)
        cost = tl.sum(squares, axis=0) / rows
        tl.store(costs + index, tl.where(cost < INFINITY, cost, INFINITY))
