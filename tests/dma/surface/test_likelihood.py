import pytest
import torch
from torch.overrides import TorchFunctionMode

from polytorch.dma.surface.centres import spread_out
from polytorch.dma.surface.covariance import covariance
from polytorch.dma.surface.likelihood import Likelihood, descend
from polytorch.dma.surface.network import Rows
from polytorch.dma.surface.prior import Prior
from polytorch.dma.surface.solving import solve

SPAN, SCALE = [100, 3], torch.tensor([2.0, 1.0]).double()


def points(rows, inputs=2):
    return 2 * torch.rand(rows, inputs, dtype=torch.float64, generator=torch.manual_seed(0)) - 1


def problem(x, y):
    prior = Prior(x.shape[1], SPAN, 0.04, x.device)
    return prior, Likelihood(prior, Rows(x, y), SCALE, torch.zeros(2, len(x), dtype=torch.bool))


def test_the_cost_and_its_gradient_by_hand_agree_with_torchs_normal_distribution():
    x = points(30, inputs=3)
    y = torch.stack([x.sum(dim=1).sin(), x[:, 0].cos()], dim=1)
    prior, likelihood = problem(x, y)
    free = (prior.start() + 0.3 * torch.randn_like(prior.start())).requires_grad_()

    features, cost = prior.hyperparameters(free).features(x), free @ free / 2
    for i, target in enumerate([y[:, 0], y[:, 1] - 2 * prior.coupling(free) * y[:, 0]]):
        matrix = covariance(features.at(i), features.at(i)) + features.noise[i].diag()
        cost = cost - torch.distributions.MultivariateNormal(0 * x[:, 0], matrix).log_prob(target)
    trial = likelihood(free.detach())
    assert trial.cost.item() == pytest.approx(cost.item() - 30 * 1.8378770664)  # ln 2π
    (gradient,) = torch.autograd.grad(cost, free)
    torch.testing.assert_close(trial.gradient, gradient, rtol=1e-3, atol=1e-3)


def test_the_shift_the_coupling_and_the_noise_of_a_superposable_surface_are_recovered():
    x = points(150)
    reduced, noise = x[:, 1] - 3 * x[:, 0], x.new_tensor([0.03, 0.01]) * torch.randn_like(x)
    storage = reduced.tanh() + noise[:, 0]
    loss = 2 * 0.9 * storage + (2 * reduced).cos() + noise[:, 1]
    prior, likelihood = problem(x, torch.stack([storage, loss], dim=1))
    best, costs = descend(likelihood, prior.start(), iterations=15)
    assert (costs.diff() <= 0).all()

    found = prior.hyperparameters(best.free).features(x.new_tensor([[0, 0], [0.3, 0.9], [0, 0.9]]))
    origin, along, across = found.points[0, 0, 1].tolist()
    assert abs(along - origin) < 0.05 * abs(across - origin)
    assert prior.coupling(best.free).item() == pytest.approx(0.9, abs=0.05)
    assert found.noise[:, 0].sqrt().tolist() == pytest.approx([0.03, 0.01], rel=0.25)


@torch.no_grad()
def test_the_intervals_carry_what_solving_again_with_another_shift_would_change():
    x = points(40)
    y = torch.stack([(x[:, 1] - 3 * x[:, 0]).tanh(), (x[:, 1] - 3 * x[:, 0]).cos()], dim=1)
    prior, new = problem(x, y)[0], 0.9 * x[:5]
    fitted, change = prior.hyperparameters(prior.start()), 1e-5 * torch.randn(8).double()

    def network(slopes):
        cells, coupling = spread_out(x, 40, torch.Generator()), x.new_tensor(0.5)
        return solve(Rows(x, y), cells, fitted._replace(slopes=slopes), coupling, SPAN, SCALE / 10)[
            0
        ]

    one, other = network(fitted.slopes), network(fitted.slopes + change)
    one.slope_covariance.copy_(torch.outer(change, change))
    variance = one.shift_variance(*one.hidden_and_response(new, *one.process.features(new)))
    torch.testing.assert_close(one.estimate(new).values, one(new), rtol=0, atol=1e-10)
    torch.testing.assert_close(variance.sqrt(), (other(new) - one(new)).abs(), rtol=0.01, atol=0)


class Calls(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.add(function.__name__)
        return function(*args, **(kwargs or {}))


def test_no_loop_of_the_fit_waits_for_a_value_on_the_host():
    x = points(60)
    prior, likelihood = problem(x, x.sin())
    with Calls() as calls:
        best, _ = descend(likelihood, prior.start(), iterations=2)
        cells, fitted = spread_out(x, 30, torch.Generator()), prior.hyperparameters(best.free)
        solve(likelihood.rows, cells, fitted, prior.coupling(best.free), SPAN, SCALE)
    assert "linalg_cholesky_ex" in calls.names
    assert not calls.names & {"item", "tolist", "__bool__", "__int__", "__float__", "nonzero"}
