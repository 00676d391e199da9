"""The most probable hyperparameters, by Newton steps on the marginal likelihood.

The curvature is the average information (Gilmour, Thompson and Cullis 1995). With C the covariance
of the rows, w = C⁻¹y, and uᵢ = ∂C/∂θᵢ w, it is uᵢᵀC⁻¹uⱼ / 2. It needs only products of matrices
with vectors, and a step with it does the work of about six of L-BFGS. No value is read on the host.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from polytorch.dma.surface.covariance import Features
from polytorch.dma.surface.network import Rows
from polytorch.dma.surface.prior import Prior
from polytorch.nn import gaussian_process
from polytorch.nn.multiscale import matern_and_slope, squared_distances

NUDGE = 1e-6  # of a free parameter, for the finite differences of the features
MAX_STEP = 1.0  # of any free parameter in one iteration
DAMPINGS = 12  # powers of 4 that are tried on each step
IGNORED = 1e4  # noise that takes a row out of the fit


class Trial(NamedTuple):
    """Free parameters, with the cost there and its derivatives."""

    free: Tensor
    cost: Tensor  # the negative log likelihood up to a constant, plus the prior's penalty
    gradient: Tensor
    curvature: Tensor


class Likelihood:
    """Of scaled log moduli, whose units are `scale`, [moduli], without the `outliers`."""

    def __init__(self, prior: Prior, rows: Rows, scale: Tensor, outliers: Tensor) -> None:
        self.prior, self.rows = prior, rows
        self.unit, self.extra_noise = scale[0] / scale[1], IGNORED * outliers.to(scale)

    def __call__(self, free: Tensor) -> Trial:
        nudged, identity = with_nudges(free), torch.eye(len(free), device=free.device).to(free)
        features = self.prior.hyperparameters(nudged).features(self.rows.x)
        changes = Features(*map(derivatives, features))
        storage, loss = self.rows.y.T
        coupling = self.unit * self.prior.coupling(nudged)
        targets = storage, loss - coupling[0] * storage
        by_coupling = torch.outer(derivatives(coupling), -storage)
        target_changes = torch.zeros_like(by_coupling), by_coupling

        cost, gradient, curvature = free @ free / 2, free, identity
        for i, (y, y_changes) in enumerate(zip(targets, target_changes, strict=True)):
            own = Features(*(part[:, i] for part in changes))
            terms = _terms(
                features.at(0, i), own, y, y_changes, self.extra_noise[i], self.prior.of_groups[i]
            )
            cost, gradient, curvature = cost + terms[0], gradient + terms[1], curvature + terms[2]
        return Trial(free, cost, gradient, curvature)


def descend(likelihood: Likelihood, free: Tensor, iterations: int) -> tuple[Trial, Tensor]:
    """Take trust-region steps from `free`. Returns the best trial, and the cost after each step."""
    best, radius, costs = likelihood(free), free.new_full((), MAX_STEP), []
    for _ in range(iterations):
        step = _step_within(radius, best)
        trial = likelihood(best.free + step)
        expected = -step @ (best.gradient + best.curvature @ step / 2)
        gain, length = best.cost - trial.cost, step.abs().amax()  # NaN fails both tests below
        shorter = length / torch.where(gain > 0, 2, 3)
        radius = torch.where(gain > 0.3 * expected, (2 * radius).clamp(max=MAX_STEP), shorter)
        best = Trial(*(new.where(gain > 0, old) for new, old in zip(trial, best, strict=True)))
        costs.append(best.cost)
    return best, torch.stack(costs)


def with_nudges(free: Tensor) -> Tensor:
    """The free parameters as they are, and then with each one nudged: [1 + free, free]."""
    nudges = NUDGE * torch.eye(len(free), device=free.device).to(free)
    return torch.cat([free[None], free + nudges])


def derivatives(values: Tensor) -> Tensor:
    """From values at `with_nudges(free)`, their derivatives by each free parameter."""
    return (values[1:] - values[0]) / NUDGE


def _step_within(radius: Tensor, trial: Trial) -> Tensor:
    """The least damped Newton step that moves no parameter by more than `radius`."""
    powers = torch.arange(DAMPINGS, device=radius.device).to(radius)
    dampings = (4**powers - 1)[:, None].expand(-1, len(trial.free)) / 12
    factors = gaussian_process.cholesky(trial.curvature + dampings.diag_embed())
    steps = gaussian_process.weights(factors, -trial.gradient.expand(DAMPINGS, -1))
    too_long = ~(steps[:-1].abs().amax(dim=1) <= radius)
    step = steps.index_select(0, too_long.cumprod(dim=0).sum()[None])[0]
    return step * (radius / step.abs().amax()).clamp(max=1)


def _terms(
    features: Features,
    changes: Features,
    y: Tensor,
    y_changes: Tensor,
    extra_noise: Tensor,
    of_groups: list[Tensor],
) -> tuple[Tensor, Tensor, Tensor]:
    """One modulus's cost, gradient and curvature, given the derivatives of its features and of y.

    The gradient of the cost is (tr(C⁻¹ ∂C) - wᵀ ∂C w) / 2 + wᵀ ∂y. A group adds gₐ S(r²) gᵦ to C.
    """
    profiles = [matern_and_slope(squared_distances(z.T, z.T)) for z in features.points]
    covariance = torch.diag(features.noise + extra_noise) + 1
    for gain, (shape, _) in zip(features.gains, profiles, strict=True):
        covariance.addcmul_(shape * gain[:, None], gain)
    factor = gaussian_process.cholesky(covariance)
    precision = torch.cholesky_inverse(factor.nan_to_num(1)).mT  # symmetric; this is contiguous
    weight = precision @ y

    pulls, trace = changes.noise * weight, changes.noise @ precision.diagonal()
    for i, (own, gain, (shape, slope)) in enumerate(
        zip(of_groups, features.gains, profiles, strict=True)
    ):
        # Each pair is a matrix M and changes c, which give ∂C = diag(c) M diag(g) + its transpose.
        pairs = [(shape, changes.gains[own, i])]
        for j, z in enumerate(features.points[i]):
            pairs.append(((z[:, None] - z).mul_(slope), 2 * gain * changes.points[own, i, j]))
        for matrix, change in pairs:
            pulls[own] += change * (matrix @ (gain * weight)) + (change * weight) @ matrix * gain
            trace[own] += 2 * change @ (matrix.mul_(precision) @ gain)

    cost = weight @ y / 2 + factor.diagonal().log().sum()
    gradient = (trace - pulls @ weight) / 2 + y_changes @ weight
    both = pulls - y_changes
    return cost, gradient, (both @ precision @ both.T + y_changes @ precision @ y_changes.T) / 2
