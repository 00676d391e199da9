import pytest
import torch

from polytorch.dma.surface.committee import DESIGNS
from polytorch.dma.surface.covariance import Kernel
from polytorch.dma.surface.likelihood import surprise, tune


def points(rows):
    return 2 * torch.rand(rows, 2, dtype=torch.float64, generator=torch.manual_seed(0)) - 1


@pytest.mark.parametrize("design", DESIGNS)
def test_the_gradient_by_hand_agrees_with_finite_differences(design):
    x = points(30)
    kernel, y = Kernel(design, 2, x.new_tensor([100, 3]), x.new_tensor(0.1)), x.sum(dim=1).sin()
    flat = torch.nn.utils.parameters_to_vector(kernel.parameters())
    direction = torch.randn_like(flat)

    def value(step):
        torch.nn.utils.vector_to_parameters(step * direction, kernel.parameters())
        return surprise(kernel, kernel.features(x)[0], y)

    gradient = torch.cat(
        [g.flatten() for g in torch.autograd.grad(value(0.1), kernel.parameters())]
    )
    numerical = (value(0.1001) - value(0.0999)).item() / 2e-4
    assert (gradient @ direction).item() == pytest.approx(numerical, rel=1e-4)


def test_the_shift_and_the_noise_of_a_superposable_surface_are_recovered():
    x = points(200)
    reduced = x[:, 1:] - 3 * x[:, :1]
    noise = x.new_tensor([0.01, 0.05])
    y = torch.cat([reduced.tanh(), (2 * reduced).cos()], dim=1) + noise * torch.randn_like(x)
    kernel = Kernel(DESIGNS[0], 2, x.new_tensor([100, 3]), x.new_tensor(0.04))
    tune(kernel, x, y, iterations=40)

    storage, loss = kernel.features(x.new_tensor([[0, 0], [0.3, 0.9], [0, 0.9]]))
    origin, along, across = storage.points[0, :, 1].tolist()
    assert abs(along - origin) < 0.05 * abs(across - origin)
    found = torch.stack([storage.noise[0], loss.noise[0]]).sqrt()
    torch.testing.assert_close(found, noise, rtol=0.25, atol=0)
