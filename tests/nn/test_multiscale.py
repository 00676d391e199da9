import torch

from polytorch.nn.multiscale import matern, matern_and_slope, squared_distances, ten_gaussians


def test_the_gaussians_add_up_to_a_matern_kernel():
    x = torch.rand(40, 3, dtype=torch.float64, generator=torch.manual_seed(0)) * 3
    r = 5**0.5 * (x[:, None] - x[:9]).norm(dim=2)
    exact, squared = (1 + r + r * r / 3) * torch.exp(-r), squared_distances(x, x[:9])
    torch.testing.assert_close(matern(squared), exact)
    torch.testing.assert_close(ten_gaussians(squared), exact, atol=0.015, rtol=0)


def test_the_slope_is_the_derivative_and_the_gradient_is_finite_at_a_centre():
    squared = torch.tensor([0, 1e-4, 1, 9], dtype=torch.float64, requires_grad=True)
    value, slope = matern_and_slope(squared)
    (gradient,) = torch.autograd.grad(value.sum(), squared)
    torch.testing.assert_close(slope[1:], gradient[1:])
    assert gradient.isfinite().all()
