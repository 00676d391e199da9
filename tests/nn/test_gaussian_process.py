import math

import pytest
import torch

from polytorch.nn import gaussian_process as gp

X = torch.linspace(0, 3, 12, dtype=torch.float64)
Y = X.sin() + X.mul(40).cos() / 9


def covariance(width=1.0):
    return torch.exp(-((X[:, None] - X) / width).square()) + 0.01 * torch.eye(len(X))


def test_the_likelihood_and_its_gradient_are_those_of_a_multivariate_normal():
    width = torch.tensor(0.8, dtype=torch.float64, requires_grad=True)
    ours = gp.negative_log_likelihood(covariance(width), Y) + len(Y) * math.log(math.tau) / 2
    plain = -torch.distributions.MultivariateNormal(0 * Y, covariance(width)).log_prob(Y)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(value, width) for value in (ours, plain)))


def test_leaving_a_row_out_is_a_fit_to_the_others():
    whole = covariance()
    errors, variances = gp.leave_one_out(gp.cholesky(whole), Y)
    factor, hidden = gp.cholesky(whole[1:, 1:]), whole[:1, 1:]
    assert errors[0] == pytest.approx(Y[0] - hidden[0] @ gp.weights(factor, Y[1:]))
    assert variances[0] == pytest.approx(whole[0, 0] - gp.whiten(factor, hidden).square().sum())


def test_an_impossible_covariance_has_no_likelihood():
    assert gp.negative_log_likelihood(-covariance(), Y).isnan()
