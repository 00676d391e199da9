"""A kernel's shift, widths, gains and noise, by marginal likelihood."""

import math

import torch
from torch import Tensor

from polytorch.dma.surface.covariance import Features, Kernel
from polytorch.nn.multiscale import decay, gaussian, squared_distances

MAX_ROWS = 350  # the likelihood costs rows³, and each network of a committee draws its own rows


def tune(kernel: Kernel, x: Tensor, y: Tensor, iterations: int) -> None:
    """Move the kernel towards the likeliest for log moduli y, [rows, 2], at x."""
    optimiser = torch.optim.LBFGS(
        kernel.parameters(), max_iter=iterations, history_size=30, line_search_fn="strong_wolfe"
    )

    def cost() -> Tensor:
        optimiser.zero_grad()
        value = torch.cat([free.flatten() for free in kernel.parameters()]).square().sum() / 2
        for features, targets in zip(kernel.features(x), y.T, strict=True):
            value = value + surprise(kernel, features, targets)
        value = value / len(x)
        value.backward()
        return value

    optimiser.step(cost)


def surprise(kernel: Kernel, features: Features, y: Tensor) -> Tensor:
    """Minus the log likelihood of y, up to a constant.

    Its derivative by the covariance C is (C⁻¹ - wwᵀ) / 2 with w = C⁻¹y. That is carried back to the
    features by hand, which is three times as fast as autograd through rows × rows matrices.
    """
    points, gains, noise = (part.detach() for part in features)
    shapes = [
        _with_slope(squared_distances(z, z), profile is gaussian)
        for z, profile in zip(points, kernel.profiles, strict=True)
    ]
    covariance = torch.diag(noise) + 1
    for gain, (shape, _) in zip(gains, shapes, strict=True):
        covariance.addcmul_(shape * gain[:, None], gain)
    factor, failed = torch.linalg.cholesky_ex(covariance)
    if failed or not factor.diagonal().isfinite().all():  # a trial step went too far
        return y.new_tensor(1e3 * len(y))
    precision = torch.cholesky_inverse(factor).T  # symmetric, and now in rows like the rest
    weight = precision @ y
    value = weight @ y / 2 + factor.diagonal().log().sum()

    pull = precision.addr_(weight, weight, alpha=-1)
    linear = pull.diagonal() @ features.noise / 2
    for i, (z, gain, (shape, slope)) in enumerate(zip(points, gains, shapes, strict=True)):
        springs = slope.mul_(pull).mul_(gain).mul_(gain[:, None])
        by_points = 2 * (springs.sum(dim=1, keepdim=True) * z - springs @ z)
        linear = linear + (by_points * features.points[i]).sum()
        linear = linear + shape.mul_(pull) @ gain @ features.gains[i]
    return value + (linear - linear.detach())


def _with_slope(squared: Tensor, single: bool) -> tuple[Tensor, Tensor]:
    """A profile and its derivative by r². Several Gaussians are taken as the Matérn they add to."""
    if single:
        shape = gaussian(squared)
        return shape, shape / -2
    r = squared.sqrt()
    tail = decay(r, math.sqrt(5))
    first = torch.addcmul(tail, r, tail, value=math.sqrt(5))
    return torch.addcmul(first, squared, tail, value=5 / 3), first.mul_(-5 / 6)
